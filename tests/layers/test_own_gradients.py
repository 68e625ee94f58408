"""The derivatives that training uses, against differences of the equations in NumPy."""

import numpy as np
import pytest
import tensorflow as tf

from fsvqa_tf.layers.strip_recurrence import StripRecurrence
from fsvqa_tf.layers.weight_norm_dense import WeightNormDense
from tests.models import reference

WORD_SLOT = np.array([[0, 0, 0, 1, 2, 2], [0, 0, 0, 0, 0, 0], [0, 1, 1, -1, -1, -1]], "int32")
STEP = 2**-10


def check_gradients(layer, equations, *others):
    """Along a random direction of the input, and of each weight."""
    rng = np.random.default_rng(0)
    inputs = tf.Variable(rng.normal(size=(*WORD_SLOT.shape, 4)).astype("float32"))
    mixture = rng.normal(size=layer(inputs.value(), *others).shape) * (WORD_SLOT >= 0)[..., None]
    for weight in layer.trainable_weights:
        weight.assign(rng.normal(0.5, 0.7, weight.shape))
    variables = [inputs, *layer.trainable_weights]

    @tf.function(input_signature=[tf.TensorSpec([None, None, 4])])
    def gradients(values):
        with tf.GradientTape() as tape:
            tape.watch(values)
            total = tf.reduce_sum(layer(values, *others, training=True) * mixture)
        return tape.gradient(total, [values, *layer.trainable_weights])

    for variable, gradient in zip(variables, gradients(inputs), strict=True):
        start, direction, totals = variable.numpy(), rng.normal(size=variable.shape), []
        for shift in (STEP, -STEP, 0):
            variable.assign(np.float32(start + shift * direction))
            totals.append(np.sum(equations(inputs.numpy().astype("float64")) * mixture))
        slope = (totals[0] - totals[1]) / (2 * STEP)
        assert np.sum(gradient * direction) == pytest.approx(slope, rel=2e-3, abs=1e-3)


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_the_recurrence_has_the_gradients_of_each_question_read_alone(kind):
    layer = StripRecurrence(5, kind)

    def alone(vectors):
        outputs = np.zeros((*WORD_SLOT.shape, 5))
        for row, slots in enumerate(WORD_SLOT):
            for own in (slots == slot for slot in set(slots)):
                outputs[row, own] = reference.recurrence(layer, vectors[row, own])
        return outputs

    check_gradients(layer, alone, tf.constant(WORD_SLOT))


def test_the_normalised_matrix_has_the_gradients_of_its_equation():
    layer = WeightNormDense(5)
    check_gradients(layer, lambda inputs: reference.linear(layer, inputs))
