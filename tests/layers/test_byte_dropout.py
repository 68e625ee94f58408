import numpy as np
import pytest

from fsvqa_tf.layers.byte_dropout import ByteDropout


@pytest.mark.parametrize(("rate", "units"), [(0.2, 64), (0.5, 7), (0.9, 1)])
def test_units_drop_independently_at_the_rate_and_the_mean_is_kept(rate, units):
    layer, ones = ByteDropout(rate, seed=0), np.ones((400, 100, units), "float32")
    first, second = (layer(ones, training=True).numpy().reshape(-1, units) for _ in range(2))
    assert (first == 0).mean(0) == pytest.approx(rate, abs=0.012)
    assert first.max() == pytest.approx(256 / (256 - round(256 * rate)))
    assert first.mean() == pytest.approx(1, abs=0.04)
    related = np.corrcoef(np.hstack([first, second]).T) - np.eye(2 * units)
    assert abs(related).max() < 0.025


def test_nothing_drops_outside_training():
    values = np.arange(12, dtype="float32").reshape(3, 4)
    assert ByteDropout(0.5)(values).numpy().tolist() == values.tolist()
