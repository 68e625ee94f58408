from copy import copy
from dataclasses import replace

import keras
import numpy as np
import pytest

import fsvqa_tf
from fsvqa_tf.models.settings import MODELS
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
    keras.utils.set_random_seed(0)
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
    np.testing.assert_allclose(np.asarray(half, "float32"), full, atol=0.3)
    assert abs(np.asarray(half, "float32") - full.numpy()).mean() < 0.03


@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"an", "bgn", "lcr", "sum", "dppnet"}))
def test_each_row_of_the_dppnet_table_learns(records, name):
    model = fsvqa_tf.build_model(records, name, **TINY)
    batch = records.dataset("train").take(1).cache()
    losses = model.fit(batch.repeat(), steps_per_epoch=20, epochs=3, verbose=0).history["L_b"]
    assert losses[2] < 0.9 * losses[0]


def test_an_encoders_features_of_few_photos_are_dropped_in_training_only(records):
    photos = copy(records)
    photos.encoder = replace(records.encoder, kind="preset")
    inputs = next(iter(records.dataset("val")))[0]

    def varies(records, training, **changes):
        model = fsvqa_tf.build_model(records, dropout=0, **TINY, **changes)
        first, second = (model(inputs, training=training)["answers"] for _ in range(2))
        return not np.array_equal(first, second)

    assert varies(photos, True)
    assert not varies(photos, False)
    assert not varies(photos, True, region_dropout=0)
    assert not varies(records, True)
