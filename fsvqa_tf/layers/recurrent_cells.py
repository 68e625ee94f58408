"""One step of an LSTM and of a GRU, each with its derivative."""

from typing import Any

import keras
from keras import ops

from fsvqa_tf.layers.common import uniform
from fsvqa_tf.tensors import Tensor

Parts = tuple[Tensor, ...]
"""Each is (rows, width)."""


class Cell(keras.Layer):
    """Holds the matrix that gives the previous output's share of the gates."""

    gates: int
    states: int
    """How many it carries from word to word. The first is its output."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel = self.add_weight((width, self.gates * width), uniform(width), name="kernel")
        self.built = True

    def forward(
        self, from_word: Tensor, from_state: Tensor, previous: Parts
    ) -> tuple[Parts, Parts]:
        """From both shares of the gates, the new states and the `gates + 1` values to keep."""
        raise NotImplementedError

    def backward(
        self, previous: Parts, values: Parts, upstream: Parts
    ) -> tuple[Tensor, Tensor, Parts]:
        """The gradients of `forward`'s three arguments, given those of the new states."""
        raise NotImplementedError


class LSTMCell(Cell):
    """Its states are the output and the memory."""

    gates, states = 4, 2

    def forward(
        self, from_word: Tensor, from_state: Tensor, previous: Parts
    ) -> tuple[Parts, Parts]:
        enter, forget, candidate, show = ops.split(from_word + from_state, 4, axis=-1)
        enter, forget, show = map(ops.sigmoid, (enter, forget, show))
        candidate = ops.tanh(candidate)
        memory = forget * previous[1] + enter * candidate
        squashed = ops.tanh(memory)
        return (show * squashed, memory), (enter, forget, candidate, show, squashed)

    def backward(
        self, previous: Parts, values: Parts, upstream: Parts
    ) -> tuple[Tensor, Tensor, Parts]:
        enter, forget, candidate, show, squashed = values
        shown = upstream[0] * show
        of_memory = upstream[1] + shown * (1 - squashed * squashed)
        entered, kept = of_memory * enter, of_memory * forget
        of_gates = (
            entered * candidate * (1 - enter),
            kept * previous[1] * (1 - forget),
            entered * (1 - candidate * candidate),
            shown * squashed * (1 - show),
        )
        of_shares = ops.concatenate(of_gates, axis=-1)
        return of_shares, of_shares, (0.0, kept)


class GRUCell(Cell):
    """Its one state is the output."""

    gates, states = 3, 1

    def forward(
        self, from_word: Tensor, from_state: Tensor, previous: Parts
    ) -> tuple[Parts, Parts]:
        word, state = ops.split(from_word, 3, axis=-1), ops.split(from_state, 3, axis=-1)
        keep, reset = ops.sigmoid(word[0] + state[0]), ops.sigmoid(word[1] + state[1])
        recalled = reset * state[2]
        candidate = ops.tanh(word[2] + recalled)
        return (keep * previous[0] + (1 - keep) * candidate,), (keep, reset, recalled, candidate)

    def backward(
        self, previous: Parts, values: Parts, upstream: Parts
    ) -> tuple[Tensor, Tensor, Parts]:
        keep, reset, recalled, candidate = values
        kept = upstream[0] * keep
        of_candidate = (upstream[0] - kept) * (1 - candidate * candidate)
        of_keep = kept * (previous[0] - candidate) * (1 - keep)
        of_reset = of_candidate * recalled * (1 - reset)
        of_word, of_state = (
            ops.concatenate([of_keep, of_reset, last], axis=-1)
            for last in (of_candidate, of_candidate * reset)
        )
        return of_word, of_state, (kept,)


CELLS: dict[str, type[Cell]] = {"lstm": LSTMCell, "gru": GRUCell}
