import keras
import numpy as np
import pytest
import tensorflow as tf

from fsvqa_tf.layers.hashed_dynamic_dense import HashedDynamicDense

IN_DIM, UNITS = 7, 5


def arguments(count, rows=3, slots=2):
    random = np.random.default_rng(0)
    shapes = (rows, IN_DIM), (rows, slots, count)
    return [tf.constant(random.normal(size=shape), tf.float32) for shape in shapes]


def functional(count, **kwargs):
    inputs = [keras.Input((IN_DIM,)), keras.Input((None, count))]
    layer = HashedDynamicDense(UNITS, **kwargs)
    model = keras.Model(inputs, layer(*inputs))
    layer.bias.assign(np.arange(UNITS))
    return model, layer


def explicit(layer, inputs, candidates):
    """The layer's equation in float64, with the matrix built."""
    cells = np.add.outer(layer.output_hash.numpy(), layer.input_hash.numpy())
    signs = np.outer(layer.output_sign.numpy(), layer.input_sign.numpy())
    candidates = tf.cast(candidates, tf.float64)
    matrices = tf.gather(candidates, cells % candidates.shape[-1], axis=2) * signs
    product = tf.einsum("rsmn,rn->rsm", matrices, tf.cast(inputs, tf.float64))
    return tf.cast(product, tf.float32) + layer.bias


@pytest.mark.parametrize("count", [7, 16, 45, 250])
def test_equals_the_explicit_matrix_in_values_and_gradients(count):
    model, layer = functional(count)
    given = arguments(count)

    def results(forward):
        with tf.GradientTape() as tape:
            tape.watch(given)
            outputs = forward()
            loss = tf.reduce_sum(tf.sin(outputs))
        gradients = tape.gradient(loss, [*given, layer.bias])
        return [outputs, *map(tf.convert_to_tensor, gradients)]

    ours, expected = results(lambda: model(given)), results(lambda: explicit(layer, *given))
    for got, wanted in zip(ours, expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=2e-5)


def test_hashes_are_one_to_one_untrained_and_follow_the_seed():
    first, same, other = (functional(8, seed=seed)[1] for seed in (0, 0, 1))
    assert len(set(first.input_hash.numpy())) == IN_DIM
    assert len(set(first.output_hash.numpy())) == UNITS
    assert [weight.name for weight in first.trainable_weights] == ["bias"]
    assert first.input_hash.numpy().tolist() == same.input_hash.numpy().tolist()
    assert first.input_hash.numpy().tolist() != other.input_hash.numpy().tolist()


def test_too_few_candidates_are_refused():
    with pytest.raises(ValueError, match="there are 6"):
        functional(6)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_rounds_only_the_result(policy):
    model, layer = functional(5_000, dtype=policy)  # more positions than half precision counts
    given = arguments(5_000)
    outputs = model(given)
    assert outputs.dtype == layer.compute_dtype
    expected = tf.cast(explicit(layer, *given), outputs.dtype)
    np.testing.assert_allclose(*(tf.cast(x, tf.float32) for x in (outputs, expected)), atol=1e-5)


def test_a_keras_file_keeps_the_hash_tables_themselves(tmp_path):
    model, layer = functional(16, seed=3)
    layer.input_hash.assign(layer.input_hash.numpy()[::-1])  # no longer what the seed gives
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(arguments(16)), model(arguments(16)))


def test_one_saved_graph_serves_any_rows_and_slots(tmp_path):
    model, layer = functional(16)
    model.export(tmp_path, verbose=False)
    loaded = tf.saved_model.load(tmp_path)
    for rows, slots in [(1, 1), (4, 3)]:
        given = arguments(16, rows, slots)
        np.testing.assert_allclose(loaded.serve(given), explicit(layer, *given), atol=2e-5)
