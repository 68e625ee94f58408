import keras
import numpy as np
import pytest

import fsvqa_tf
from tests.conftest import TINY


def test_fit_evaluate_predict_and_saving_are_plain_keras(records, tmp_path):
    model = fsvqa_tf.build_model(records, epochs=2, **TINY)
    val, file = records.dataset("val"), tmp_path / "last.keras"
    callbacks = [keras.callbacks.ModelCheckpoint(file)]
    fitted = model.fit(
        records.dataset("train"), validation_data=val, epochs=2, callbacks=callbacks, verbose=0
    )
    assert {"loss", "L_a", "L_b", "L_ab", "accuracy", "val_accuracy"} <= set(fitted.history)
    assert fitted.history["loss"][1] < fitted.history["loss"][0]

    predicted = model.predict(val, verbose=0)
    labels, base = records.labels("val"), records.answers.base
    assert sorted(predicted["question_id"]) == [
        i for i, a in enumerate(labels) if set(a) & set(base)
    ]
    pairs = zip(predicted["question_id"], predicted["answers"].argmax(1), strict=True)
    accuracy = np.mean([labels[index].get(base[best], 0) for index, best in pairs])
    loaded = keras.saving.load_model(file)
    assert loaded.evaluate(val, return_dict=True, verbose=0)["accuracy"] == pytest.approx(accuracy)
    assert loaded.optimizer.iterations.numpy() == model.optimizer.iterations.numpy() > 0


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_half_precision_trains_and_is_served_in_float32(records, precision):
    model = fsvqa_tf.build_model(records, precision=precision, **TINY)
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer) == (
        precision == "float16"
    )
    batch = records.dataset("val").take(1).cache()
    losses = model.fit(batch.repeat(), steps_per_epoch=15, epochs=2, verbose=0).history["loss"]
    assert losses[1] < losses[0]
    inputs = next(iter(batch))[0]
    half, full = model(inputs)["answers"], model.in_float32()(inputs)["answers"]
    assert (half.dtype, full.dtype) == (precision, "float32")
    np.testing.assert_allclose(np.asarray(half, "float32"), full, atol=0.2)
