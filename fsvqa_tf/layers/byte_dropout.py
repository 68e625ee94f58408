"""Dropout that spends one random byte on a unit, where Keras's spends four."""

import keras
from keras import ops

from fsvqa_tf.layers.common import register
from fsvqa_tf.tensors import Tensor

LEVELS = 256


@register
class ByteDropout(keras.layers.Dropout):
    """The rate is rounded to 256ths, and the kept units are scaled by the rounded rate."""

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        dropped = min(round(self.rate * LEVELS), LEVELS - 1)
        if not (training and dropped):
            return inputs
        units = inputs.shape[-1]
        shape = (*ops.shape(inputs)[:-1], -(-units // 4))
        draws = keras.random.randint(shape, -(2**31), 2**31 - 1, seed=self.seed_generator)
        kept = ops.view(draws, "uint8")[..., :units] >= dropped
        return ops.where(kept, inputs * (LEVELS / (LEVELS - dropped)), 0)
