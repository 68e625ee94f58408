"""Gives each question of a row its image's vector."""

import keras
from keras import ops

from fsvqa_tf.layers.common import register
from fsvqa_tf.tensors import Tensor


@register
class PerQuestion(keras.Layer):
    """(rows, dim) to (rows, slots, dim), with zeros in the empty slots."""

    def call(self, vectors: Tensor, question_mask: Tensor) -> Tensor:
        return vectors[:, None] * ops.cast(question_mask, vectors.dtype)[..., None]

    def compute_output_spec(self, vectors: Tensor, question_mask: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor((*question_mask.shape, vectors.shape[-1]), self.compute_dtype)
