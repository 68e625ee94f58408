"""What every layer file needs."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from fsvqa_tf.tensors import Tensor

register = keras.saving.register_keras_serializable("fsvqa_tf")
Gradients = Callable[[Tensor], tuple[Tensor, ...]]
"""From the gradient of a function's result to those of its arguments."""


def uniform(fan_in: int) -> keras.Initializer:
    """The initial weights that the papers' code had from PyTorch."""
    return keras.initializers.RandomUniform(-(fan_in**-0.5), fan_in**-0.5)


def on_device(slots: Tensor) -> Tensor:
    """Slot numbers as floats. TensorFlow computes with int32 on the host, even beside a GPU."""
    return ops.cast(slots, "float32")


def with_own_gradient(
    function: Callable[..., tuple[Tensor, Gradients]], arguments: Sequence[Tensor], training: bool
) -> Tensor:
    """The result of a function that also gives its derivative, which is used in training only.

    A SavedModel cannot hold such a derivative.
    """

    def wrapped(*arguments: Tensor) -> tuple[Tensor, Any]:
        result, gradients = function(*arguments)
        # PyTorch gives the upstream gradient by name, after the arguments.
        return result, lambda *given, upstream=None: gradients(
            given[0] if upstream is None else upstream
        )

    return ops.custom_gradient(wrapped)(*arguments) if training else function(*arguments)[0]
