"""The papers' optimizers and learning-rate schedules."""

import keras
import numpy as np
import tensorflow as tf

from fsvqa_tf.layers.common import register
from fsvqa_tf.models.settings import Settings

# Section IV-B, epoch by epoch: warm up, hold until the eleventh, then a quarter every two.
PAPER_RATES = [0.001, 0.002, 0.003, *[0.004] * 7, 0.001, 0.001, 0.00025]
FINE_TUNE_RATE = 1e-5


@register
class FusedAdamax(keras.optimizers.Adamax):
    """Keras's Adamax, with each update as one kernel instead of a dozen passes over memory."""

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        index = self._get_variable_index(variable)
        tf.raw_ops.ResourceApplyAdaMax(
            var=variable.handle,
            m=self._m[index].value.handle,
            v=self._u[index].value.handle,
            beta1_power=self.beta_1 ** tf.cast(self.iterations + 1, tf.float32),
            lr=tf.cast(learning_rate, tf.float32),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def make_optimizer(settings: Settings, steps_per_epoch: int) -> keras.Optimizer:
    """The schedule keeps its shape, stretched over however many epochs there are."""
    steps = settings.epochs * steps_per_epoch
    schedules = keras.optimizers.schedules
    if settings.network == "vector":  # x 0.8 every 3 of 10 epochs
        decay = schedules.ExponentialDecay(1e-3, max(1, round(0.3 * steps)), 0.8, staircase=True)
        return keras.optimizers.Adam(decay)
    ends = np.ceil(np.arange(1, len(PAPER_RATES)) * steps / len(PAPER_RATES)).astype(int) - 1
    return FusedAdamax(schedules.PiecewiseConstantDecay(ends.tolist(), PAPER_RATES))
