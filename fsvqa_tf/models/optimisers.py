"""The papers' optimizers and learning-rate schedules."""

from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from fsvqa_tf.layers.common import register
from fsvqa_tf.models.settings import Settings

# Section IV-B, epoch by epoch: warm up, hold until the eleventh, then a quarter every two.
PAPER_RATES = [0.001, 0.002, 0.003, *[0.004] * 7, 0.001, 0.001, 0.00025]
FINE_TUNE_RATE = 1e-5
LearningRate: TypeAlias = float | keras.optimizers.schedules.LearningRateSchedule


class OwnOptimizer(keras.Optimizer):
    """For `VQAModel.train_step`, which has summed the replicas' gradients in order to clip them.

    Its rate can be set even on a schedule, as `ReduceLROnPlateau` does. The rest of the
    schedule is then scaled to match.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.rate_scale = self.add_variable(
            (), "ones", "float32", "only_first_replica", name="scale"
        )

    @property
    def learning_rate(self) -> tf.Tensor:
        """The rate of the next step. A constant one is Keras's own variable."""
        rate = super().learning_rate
        return rate if isinstance(rate, keras.Variable) else self.rate_scale * rate

    @learning_rate.setter
    def learning_rate(self, rate: LearningRate) -> None:
        now = super().learning_rate
        if callable(rate) or isinstance(now, keras.Variable) or not float(now):
            keras.Optimizer.learning_rate.fset(self, rate)
            self.rate_scale.assign(1.0)
        else:
            self.rate_scale.assign(rate / now)

    def load_own_variables(self, store: Any) -> None:
        """A .keras file from 0.2.0 has every variable but `rate_scale`."""
        others = [variable for variable in self.variables if variable is not self.rate_scale]
        if len(store.keys()) != len(others):
            super().load_own_variables(store)
            return
        for index, variable in enumerate(others):
            variable.assign(store[str(index)])

    def _all_reduce_sum_gradients(self, grads_and_vars: Any) -> Any:
        """Keras has no public switch for its own all-reduce."""
        return grads_and_vars


@register
class ScheduledAdam(OwnOptimizer, keras.optimizers.Adam):
    """Keras's Adam."""


@register
class FusedAdamax(OwnOptimizer):
    """Adamax, with each update as one kernel instead of a dozen passes over memory."""

    def __init__(
        self,
        learning_rate: LearningRate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.beta_1, self.beta_2, self.epsilon = beta_1, beta_2, epsilon

    def build(self, variables: list[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            self.means, self.norms = self.add_optimizer_variables(variables, ["momentum", "norm"])

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("beta_1", "beta_2", "epsilon")}
        return {**super().get_config(), **own}

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        index = self._get_variable_index(variable)
        tf.raw_ops.ResourceApplyAdaMax(
            var=variable.handle,
            m=self.means[index].value.handle,
            v=self.norms[index].value.handle,
            beta1_power=self.beta_1 ** tf.cast(self.iterations + 1, tf.float32),
            lr=tf.cast(learning_rate, tf.float32),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def make_optimizer(
    settings: Settings, steps: int, learning_rate: LearningRate | None = None
) -> OwnOptimizer:
    """By default the paper's schedule, stretched over the `steps` of the whole run."""
    schedules = keras.optimizers.schedules
    if settings.network == "vector":  # x 0.8 every 3 of 10 epochs
        decay = schedules.ExponentialDecay(1e-3, max(1, round(0.3 * steps)), 0.8, staircase=True)
        return ScheduledAdam(decay if learning_rate is None else learning_rate)
    ends = np.ceil(np.arange(1, len(PAPER_RATES)) * steps / len(PAPER_RATES)).astype(int) - 1
    paper = schedules.PiecewiseConstantDecay(ends.tolist(), PAPER_RATES)
    return FusedAdamax(paper if learning_rate is None else learning_rate)
