"""One ranking over all answers, as one dense layer."""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf

NOISE_FLOOR = -6.0


def evidence_of(network_logits: Any) -> tf.Tensor:
    """How far below its best the network puts each answer. Past a point, that is only noise."""
    return tf.maximum(tf.nn.log_softmax(network_logits), NOISE_FLOOR)


@dataclass(frozen=True)
class Ranking:
    """Its fields are arrays, or the variables that hold them in an export."""

    kernel: Any  # (the views' dimensions, answers)
    bias: Any
    columns: Any  # each answer's place among the network's logits
    gains: Any  # the weight of that logit; 0 for an answer that has none
    calibration: Any  # the inverse temperature, and the greatest confidence

    def logits(self, views: Any, network_logits: Any) -> tf.Tensor:
        own = tf.gather(evidence_of(network_logits), self.columns, axis=1) * self.gains
        return tf.matmul(views, self.kernel) + self.bias + own

    def confidence(self, logits: tf.Tensor) -> tf.Tensor:
        """The expected accuracy of each answer."""
        return tf.nn.softmax(logits * self.calibration[0]) * self.calibration[1]
