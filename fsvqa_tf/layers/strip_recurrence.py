"""An LSTM or GRU over a strip of several questions."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from fsvqa_tf.layers.common import Gradients, on_device, register, uniform, with_own_gradient
from fsvqa_tf.layers.recurrent_cells import CELLS, Cell, Parts
from fsvqa_tf.tensors import Shape, Tensor, project


class Steps(keras.Layer):
    """Runs a cell along the words, which are the first dimension here.

    Takes the words' shares of the gates, and `carry`: 0 where the states start afresh, else 1.
    Automatic differentiation would build and add up a gradient of the cell's whole matrix at every
    word. In training that gradient is one product, after the loop.
    """

    def __init__(self, cell: Cell, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cell, self.built = cell, True

    def call(self, from_words: Tensor, carry: Tensor, training: bool = False) -> Tensor:
        def run(from_words: Tensor, kernel: Tensor, carry: Tensor) -> tuple[Tensor, Gradients]:
            states, values = self._forward(from_words, kernel, carry)
            return states[0], lambda given: self._backward(kernel, carry, states, values, given)

        inputs = from_words, ops.cast(self.cell.kernel, from_words.dtype), carry
        return with_own_gradient(run, inputs, training)

    def _forward(self, from_words: Tensor, kernel: Tensor, carry: Tensor) -> tuple[Parts, Parts]:
        """What the cell gives at every word."""

        def step(before: Any, from_word: Tensor, carried: Tensor) -> tuple[Parts, Parts]:
            previous = tuple(state * carried for state in before[0])
            return self.cell.forward(from_word, ops.matmul(previous[0], kernel), previous)

        zeros = (ops.zeros_like(from_words[0, :, : kernel.shape[0]]),)
        first = zeros * self.cell.states, zeros * (self.cell.gates + 1)
        return _scan(step, first, (from_words, carry))

    def _backward(
        self, kernel: Tensor, carry: Tensor, states: Parts, values: Parts, upstream: Tensor
    ) -> tuple[Tensor, ...]:
        """The gradients of `_forward`'s arguments, given that of the outputs."""
        previous = tuple(ops.pad(one[:-1], [[1, 0], [0, 0], [0, 0]]) * carry for one in states)
        transposed = ops.transpose(kernel)

        def step(after: Any, given: Tensor, carried: Tensor, previous: Parts, values: Parts) -> Any:
            of_output, *of_others = after[0]
            of_word, of_state, (of_output, *of_others) = self.cell.backward(
                previous, values, (of_output + given, *of_others)
            )
            of_previous = of_output + ops.matmul(of_state, transposed), *of_others
            return tuple(one * carried for one in of_previous), of_word, of_state

        zeros = ops.zeros_like(upstream[0])
        shares = ops.concatenate([zeros] * self.cell.gates, axis=-1)
        last = (zeros,) * self.cell.states, shares, shares
        _, of_words, of_states = _scan(step, last, (upstream, carry, previous, values), True)
        outputs, of_states = (ops.reshape(x, (-1, x.shape[-1])) for x in (previous[0], of_states))
        return of_words, ops.matmul(ops.transpose(outputs), of_states), ops.zeros_like(carry)


def _scan(step: Callable[..., Any], first: Any, inputs: Any, reverse: bool = False) -> Any:
    """Every word's `step(the last result, *that word's inputs)`, stacked."""

    def indexed(last: Any, word: Tensor) -> tuple[Any, Any]:
        word = ops.cast(word, "int32")  # So one number goes to the host, not each slice's bounds.
        result = step(last, *keras.tree.map_structure(lambda x: x[word], inputs))
        return result, result

    # On TensorFlow, Keras cannot scan several tensors of unknown length.
    words = ops.arange(ops.shape(inputs[0])[0], dtype="int64")
    return ops.scan(indexed, first, words, reverse=reverse)[1]


@register
class StripRecurrence(keras.Layer):
    """Runs along each row's words, starting afresh at each question, so no step is padding.

    Takes word vectors (rows, words, dim) and `word_slot`; returns (rows, words, width).
    It never uses cuDNN, so it compiles under XLA and exports the same from any machine.
    """

    def __init__(self, width: int, kind: str = "lstm", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.kind = width, kind
        self.steps = Steps(CELLS[kind](width, dtype=self.dtype_policy), dtype=self.dtype_policy)

    def build(self, vectors_shape: Shape) -> None:
        gates = self.steps.cell.gates * self.width
        self.kernel = self.add_weight(
            (vectors_shape[-1], gates), uniform(self.width), name="kernel"
        )
        self.bias = self.add_weight((gates,), "zeros", name="bias")

    def call(self, vectors: Tensor, word_slot: Tensor, training: bool = False) -> Tensor:
        word_slot = ops.transpose(on_device(word_slot))
        before = ops.pad(word_slot[:-1], [[1, 0], [0, 0]], constant_values=-1)
        carry = ops.cast(ops.equal(word_slot, before), vectors.dtype)[..., None]
        from_words = project(ops.swapaxes(vectors, 0, 1), self.kernel, self.bias)
        return ops.swapaxes(self.steps(from_words, carry, training=training), 0, 1)

    def compute_output_shape(self, vectors_shape: Shape) -> Shape:
        return (*vectors_shape[:-1], self.width)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "width": self.width, "kind": self.kind}
