"""What every layer file needs."""

from typing import Any

import keras
from keras import ops

Tensor = Any
Shape = tuple[Any, ...]
register = keras.saving.register_keras_serializable("fsvqa_tf")


def project(x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """x @ kernel + bias as one flat product, however many leading dimensions x has."""
    flat = ops.matmul(ops.reshape(x, (-1, x.shape[-1])), kernel)
    # Added before the reshape, the bias would be fused into a oneDNN kernel that is slower.
    return ops.reshape(flat, (*ops.shape(x)[:-1], kernel.shape[-1])) + bias


def uniform(fan_in: int) -> keras.Initializer:
    """The initial weights that the papers' code had from PyTorch."""
    return keras.initializers.RandomUniform(-(fan_in**-0.5), fan_in**-0.5)
