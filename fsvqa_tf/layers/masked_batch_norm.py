"""Batch normalisation over the real questions only."""

from typing import Any

import keras

from fsvqa_tf.layers.common import register
from fsvqa_tf.tensors import Shape, Tensor


@register
class MaskedBatchNorm(keras.Layer):
    """Takes (rows, slots, dim) and `question_mask`. The statistics span all replicas."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.norm = keras.layers.BatchNormalization(
            momentum=0.9, synchronized=True, dtype=self.dtype_policy
        )

    def build(self, inputs_shape: Shape) -> None:
        self.norm.build(inputs_shape)

    def call(self, inputs: Tensor, question_mask: Tensor, training: bool = False) -> Tensor:
        # A fresh tensor, so that Keras passes no implicit mask on to later layers.
        return self.norm(inputs, mask=question_mask, training=training) * 1

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape
