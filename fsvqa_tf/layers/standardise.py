"""Centres and scales image features."""

import keras
import numpy as np

from fsvqa_tf.layers.common import register
from fsvqa_tf.tensors import Shape, Tensor


@register
class Standardise(keras.Layer):
    """Per channel, with statistics set by `adapt` and saved as weights."""

    def build(self, input_shape: Shape) -> None:
        self.mean = self.add_weight(input_shape[-1:], "zeros", trainable=False, name="mean")
        self.scale = self.add_weight(input_shape[-1:], "ones", trainable=False, name="scale")

    def adapt(self, sample: np.ndarray) -> None:
        spread = sample.std(0, dtype="float32")
        self.mean.assign(sample.mean(0, dtype="float32"))
        # A channel that hardly varies in the sample must not blow up when it does.
        self.scale.assign(1 / np.maximum(spread, 0.5 * spread.mean() or 1))

    def call(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.scale

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
