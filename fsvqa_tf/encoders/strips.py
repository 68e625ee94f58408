"""Tokens lie in one flat list, so dense layers meet no padding. Attention needs them in rows."""

from typing import NamedTuple

import tensorflow as tf
from keras import ops

from fsvqa_tf.hardware import on_host
from fsvqa_tf.tensors import Tensor

HIDDEN = -1e9  # A logit with this added gets a weight of exactly zero.


class Strips(NamedTuple):
    """A padded row of tokens for each owner, such as a sentence or a photo."""

    members: Tensor
    """(owners, longest): each slot's token. Padding repeats the first token of all."""
    mask: Tensor
    """(owners, longest): which slots hold a token."""
    slots: Tensor
    """(tokens,): each token's slot, counted through all the rows."""

    @classmethod
    @on_host()
    def of(cls, owners: tf.Tensor, count: tf.Tensor) -> "Strips":
        """The strips of `count` owners, given each token's owner in any order."""
        owners = tf.cast(owners, tf.int32)
        lengths = tf.math.unsorted_segment_sum(tf.ones_like(owners), owners, count)
        longest = tf.maximum(tf.reduce_max(lengths), 1 - count)  # 1 if there is no owner
        # Sorted by owner, ties in their own order, the tokens are the rows without their padding.
        ranks = tf.math.invert_permutation(tf.argsort(owners, stable=True))
        slots = owners * longest + ranks - tf.gather(tf.cumsum(lengths, exclusive=True), owners)
        members = tf.math.unsorted_segment_sum(tf.range(tf.size(owners)), slots, count * longest)
        # As int64, which can stay on a GPU.
        members, slots = tf.cast(members, tf.int64), tf.cast(slots, tf.int64)
        return cls(tf.reshape(members, [count, longest]), tf.sequence_mask(lengths, longest), slots)

    def spread(self, x: Tensor) -> Tensor:
        """(tokens, width) to (owners, longest, width)."""
        return ops.take(x, self.members, axis=0)

    def collect(self, x: Tensor) -> Tensor:
        """(owners * longest, width) back to (tokens, width)."""
        return ops.take(x, self.slots, axis=0)


def attention_bias(mask: Tensor) -> Tensor:
    """What hides the keys outside a (batch, keys) mask, when added to attention's logits."""
    return ops.where(mask, 0.0, HIDDEN)[:, None, None]


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """The mean of each row's tokens, (rows, longest, width) to (rows, width)."""
    weights = ops.cast(mask, x.dtype)[..., None]
    return ops.sum(x * weights, axis=1) / ops.sum(weights, axis=1)
