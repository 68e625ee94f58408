"""Frozen vectors for the tokeniser's vocabulary."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from fsvqa_tf.text.tokeniser import Tokeniser


class WordVectors(Protocol):
    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """(words, dim) float32, with zeros for a word that has no vector."""
        ...


def word_matrix(tokeniser: Tokeniser, source: WordVectors | None, dim: int) -> np.ndarray:
    """A row per word id. Rows that `source` cannot fill are fixed random vectors."""
    scale = 0.35  # about GloVe's, so that every source meets the same initial weights
    matrix = np.random.default_rng(0).normal(0, scale, (tokeniser.size, dim)).astype("float32")
    if source is not None:
        vectors = source.lookup(tokeniser.vocabulary)
        known = np.flatnonzero(vectors.any(1))
        if len(known) > 1:
            vectors = vectors[known]
            if vectors.shape[1] > dim:  # keep the principal components
                vectors = vectors - vectors.mean(0)
                vectors = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -dim:]
            matrix[1 + known] = 0
            matrix[1 + known, : vectors.shape[1]] = vectors * scale / np.sqrt((vectors**2).mean())
    matrix[0] = 0
    return matrix
