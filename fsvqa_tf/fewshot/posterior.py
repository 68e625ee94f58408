"""Each answer's class mean, under a Gaussian-process prior: alike answers have alike means."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fsvqa_tf.answers.attributes import attributes
from fsvqa_tf.fewshot.bank import AnswerBank, label_matrix
from fsvqa_tf.fewshot.space import View

OWN_VARIANCE = 0.1
SHARPNESS = 2.0


@dataclass(frozen=True)
class Means:
    """(answers, dim), in a view's whitened coordinates."""

    posterior: np.ndarray
    prior: np.ndarray
    """From the other answers' examples alone."""


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype("float32")
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def answer_kernel(bank: AnswerBank, base: AnswerBank, text_tower: bool) -> np.ndarray:
    """The mean of shared attributes, word-vector similarity and text-tower similarity.

    An answer that lacks one of them is, by that measure, like no other.
    """
    parts = [dict.fromkeys(attributes(name), 1.0) for name in bank.names.tolist()]
    parts = [dict.fromkeys(part, len(part) ** -0.5) if part else {} for part in parts]
    overlap = label_matrix(parts, sorted({name for part in parts for name in part}))
    kernel, measures = (overlap @ overlap.T).toarray(), 1
    for field in ["word_vectors", "text_vectors"][: 1 + text_tower]:
        vectors = getattr(bank, field)
        if vectors.size:
            centred = unit(unit(vectors) - unit(getattr(base, field)).mean(0))
            present = vectors.any(1)
            kernel += np.exp(SHARPNESS * (centred @ centred.T - 1)) * np.outer(present, present)
            measures += 1
    kernel /= measures
    np.fill_diagonal(kernel, 1 + OWN_VARIANCE)
    return kernel


def class_means(bank: AnswerBank, view: View, kernel: np.ndarray) -> Means:
    """Every answer learns from its own examples and from those of the answers like it."""
    seen = bank.counts > 0
    counts = bank.counts[seen, None].astype("float32")
    observed = view.whiten(bank.sums[seen] / counts)
    noise = 1 / (view.tau * counts)
    covariance = kernel[np.ix_(seen, seen)]
    covariance[np.diag_indices_from(covariance)] += noise[:, 0]
    precision = linalg.inv(covariance, overwrite_a=True, check_finite=False)
    weights = precision @ observed

    posterior = np.zeros((len(bank), observed.shape[1]), "float32")
    posterior[~seen] = kernel[np.ix_(~seen, seen)] @ weights
    prior = posterior.copy()
    posterior[seen] = observed - noise * weights
    prior[seen] = observed - weights / np.diag(precision)[:, None]
    return Means(posterior, prior)
