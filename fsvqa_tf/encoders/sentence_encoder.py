"""all-MiniLM-L6-v2 (Reimers and Gurevych, 2019): sentences that mean the same lie close."""

from typing import Any

import tensorflow as tf

from fsvqa_tf.encoders.bert import Bert
from fsvqa_tf.encoders.checkpoint import Checkpoint
from fsvqa_tf.encoders.strips import masked_mean
from fsvqa_tf.encoders.word_pieces import WordPieces
from fsvqa_tf.hardware import building_in

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"


class SentenceEncoder:
    """Strings to unit vectors, eagerly or inside a `tf.function`."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        with building_in("float32"):
            self.bert = Bert(checkpoint, "", "", crossed=False)
        self.pieces = WordPieces(checkpoint, self.bert.words.shape[0], self.bert.shape.length)

    @classmethod
    def load(cls) -> "SentenceEncoder":
        """The published model."""
        return cls(Checkpoint(REPOSITORY, REVISION, "a sentence encoder"))

    @property
    def resources(self) -> list[Any]:
        """The table and the variables, for a `tf.Module` to hold when it is saved."""
        return [self.pieces.table, *(variable.value for variable in self.bert.variables)]

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        """(texts,) strings to (texts, width): the mean of each one's states, at length 1."""
        ids, positions, _, strips = self.pieces.sentences(tf.convert_to_tensor(texts, tf.string))
        mean = masked_mean(self.bert(ids, positions, strips), strips.mask)
        return tf.math.l2_normalize(mean, axis=-1)
