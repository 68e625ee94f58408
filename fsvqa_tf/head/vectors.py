"""The vectors by which the head compares a question about a photo with its examples."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from fsvqa_tf.hardware import on_host
from fsvqa_tf.tensors import Tensor
from fsvqa_tf.text.tokeniser import split_words

# Two encodings of one photo in float32 differ by less than this cosine distance.
SAME_PHOTO = 4e-4
ROUNDING = 3e-6  # of a product of unit vectors in float32


class Vectors(NamedTuple):
    """One row per question. A backbone leaves a vector that it lacks zero wide."""

    question: Tensor  # what the words are about
    photo: Tensor  # which thing the photo shows
    texture: Tensor  # how its patches vary, which tells surfaces and their defects apart
    joint: Tensor  # the question as read against the photo
    wording: Tensor  # (rows,) a hash of the words

    def mapped(self, change: Any) -> "Vectors":
        """With `change` applied to all but the hash."""
        return Vectors._make([*map(change, self[:-1]), self.wording])

    def stored(self) -> "Vectors":
        """As arrays in half precision."""
        halved = self.mapped(lambda part: np.asarray(part).astype("float16"))
        return halved._replace(wording=np.asarray(self.wording))

    def unit(self) -> "Vectors":
        """As float32 tensors of unit length."""
        scaled = self.mapped(lambda part: tf.math.l2_normalize(tf.cast(part, tf.float32), -1))
        return scaled._replace(wording=tf.convert_to_tensor(self.wording, tf.int64))

    def take(self, rows: Any) -> "Vectors":
        """These rows, as arrays."""
        return Vectors(*(np.asarray(part)[rows] for part in self))

    @staticmethod
    def joined(parts: Sequence["Vectors"]) -> "Vectors":
        """Several batches as one, in arrays."""
        return Vectors(*map(np.concatenate, zip(*parts, strict=True)))


class Distances(NamedTuple):
    """Cosine distances, each (questions, examples)."""

    question: Tensor
    photo: Tensor
    texture: Tensor
    joint: Tensor


def distances(asked: Vectors, examples: Vectors, photo_unit: float) -> Distances:
    """Between unit vectors. `photo_unit` brings another encoder's distances to SigLIP's scale."""

    def apart(left: Tensor, right: Tensor) -> Tensor:
        if not right.shape[1]:
            return tf.zeros([tf.shape(left)[0], tf.shape(right)[0]])
        return tf.nn.relu(1 - ROUNDING - tf.matmul(left, right, transpose_b=True))

    found = Distances(*map(apart, asked[:-1], examples[:-1]))
    return found._replace(photo=found.photo / photo_unit)


def near(distance: Tensor, radius: float) -> Tensor:
    """1 well within the radius, a half at it, and falling as the sixth power beyond."""
    return 1 / (1 + tf.square(distance / radius) ** 3)


def repeated(asked: Vectors, examples: Vectors, apart: Distances) -> Tensor:
    """(questions,) the newest example with the same words about the same photo, or -1."""
    same = (asked.wording[:, None] == examples.wording) & (apart.photo + apart.texture < SAME_PHOTO)
    numbers = tf.range(1, examples.wording.shape[0] + 1, dtype=tf.int64)
    return tf.reduce_max(tf.cast(same, tf.int64) * numbers, axis=1) - 1


@on_host()
def words_of(text: Tensor) -> Tensor:
    """Each text's words, in lower case with a space between them."""
    return tf.strings.reduce_join(split_words(text), axis=1, separator=" ")


def hashed(text: Tensor) -> Tensor:
    """Equal for equal strings, in every process and release, and never negative."""
    return tf.strings.to_hash_bucket_fast(text, 2**62)
