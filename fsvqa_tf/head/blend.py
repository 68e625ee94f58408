"""From the backbone's scores and the examples' votes to one chance for each answer."""

from typing import NamedTuple

import numpy as np
import scipy
import tensorflow as tf

from fsvqa_tf.tensors import Tensor

SHARPNESS, LEAST_VOTE = 3.0, 0.01
RIDGE = 1.0
LEAST_WEIGHT_OF_VOTES = 0.02  # Without them, all answers could tie.


class Blend(NamedTuple):
    """The weights of the backbone's scores, of the votes, and of the votes sharpened.

    Regression shrinks its votes, so where the examples are never wrong the last takes over.
    """

    prior: float
    votes: float
    sharpened: float

    def __call__(self, prior: Tensor, votes: Tensor) -> Tensor:
        weighted = (weight * term for weight, term in zip(self, _terms(prior, votes), strict=True))
        return tf.minimum(sum(weighted), 1.0)

    def fitted(self, prior: np.ndarray, votes: np.ndarray, labels: np.ndarray) -> "Blend":
        """The weights with the least squared error on these held-out rows, near its own."""
        terms = np.stack(_terms(prior, votes)).reshape(len(self), -1).astype("float64")
        root = scipy.linalg.cholesky(terms @ terms.T + RIDGE * np.eye(len(self)), lower=True)
        wanted = terms @ labels.ravel() + RIDGE * np.array(self)
        bounds = [0, LEAST_WEIGHT_OF_VOTES, 0], np.inf
        found = scipy.optimize.lsq_linear(root.T, np.linalg.solve(root, wanted), bounds, "bvls")
        return Blend(*found.x.tolist())


FOR_NAMES, FOR_QUESTIONS = Blend(0.0, 0.05, 0.95), Blend(0.55, 0.45, 0.0)


def _terms(prior: Tensor, votes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    votes = tf.nn.relu(votes)
    return prior, votes, tf.nn.softmax(SHARPNESS * tf.math.log(votes + LEAST_VOTE))
