"""The linear map of the paper's section IV-B."""

from typing import Any

import keras
from keras import ops

from fsvqa_tf.layers.byte_dropout import ByteDropout
from fsvqa_tf.layers.common import Gradients, register, uniform, with_own_gradient
from fsvqa_tf.tensors import Shape, Tensor, project


@register
class WeightNormDense(keras.Layer):
    """A dense layer with one scalar gain over its normalised matrix, then ReLU and dropout."""

    def __init__(
        self, units: int, relu: bool = False, dropout: float = 0, bias: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units, self.relu, self.initial_bias = units, relu, bias
        self.dropout = ByteDropout(dropout, dtype=self.dtype_policy)

    def build(self, input_shape: Shape) -> None:
        fan_in = input_shape[-1]
        constant = keras.initializers.Constant
        self.direction = self.add_weight(
            (fan_in, self.units), uniform(fan_in), autocast=False, name="direction"
        )
        # The expected norm of `direction`, so that training starts from plain uniform weights.
        self.gain = self.add_weight(
            (), constant((self.units / 3) ** 0.5), autocast=False, name="gain"
        )
        self.bias = self.add_weight((self.units,), constant(self.initial_bias), name="bias")

    @property
    def kernel(self) -> Tensor:
        """(inputs, units), in float32, for the losses."""
        return self._kernel(1.0, training=True)

    def _kernel(self, boost: float, training: bool) -> Tensor:
        weights = ops.copy(self.direction), self.gain * boost  # Tensors, not variables.
        return with_own_gradient(_scaled, weights, training)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        boost = self.dropout.boost(training)  # It commutes with ReLU, and costs nothing here.
        kernel, bias = ops.cast(self._kernel(boost, training), inputs.dtype), self.bias * boost
        activate = ops.relu if self.relu else keras.activations.linear
        if self.compute_dtype == "bfloat16":  # Only there is oneDNN's fused kernel the faster.
            flat = ops.matmul(ops.reshape(inputs, (-1, inputs.shape[-1])), kernel)
            shape = (*ops.shape(inputs)[:-1], self.units)
            outputs = ops.reshape(activate(ops.add(flat, bias)), shape)
        else:
            outputs = activate(project(inputs, kernel, bias))
        return self.dropout(outputs, training=training, boosted=True)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        own = {"units": self.units, "relu": self.relu, "bias": self.initial_bias}
        return {**super().get_config(), **own, "dropout": self.dropout.rate}


def _scaled(direction: Tensor, norm: Tensor) -> tuple[Tensor, Gradients]:
    """The matrix at this norm. Its derivative takes half the passes of the automatic one."""
    inverse = ops.rsqrt(ops.sum(ops.square(direction)))
    scale = norm * inverse

    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
        along = ops.sum(upstream * direction) * inverse
        return (upstream - direction * (along * inverse)) * scale, along

    return direction * scale, gradients
