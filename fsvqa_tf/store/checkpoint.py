"""Everything that training needs in order to continue as if it had never stopped."""

from pathlib import Path

import keras
import numpy as np

from fsvqa_tf.files import atomic


def _state(model: keras.Model) -> list[keras.Variable]:
    """Unlike Keras's own backups, this includes dropout's random state."""
    if not model.optimizer.built:
        with model.distribute_strategy.scope():
            model.optimizer.build(model.trainable_weights)
    return [*model.variables, *model.optimizer.variables]


def save_checkpoint(model: keras.Model, path: Path, epochs_done: int) -> None:
    with atomic(path) as scratch:
        np.savez(scratch, *(variable.numpy() for variable in _state(model)), epochs=epochs_done)


def restore_checkpoint(model: keras.Model, path: Path) -> int:
    """Returns the number of epochs done: 0 if there is no checkpoint."""
    state = _state(model)
    if not path.exists():
        return 0
    with np.load(path) as stored:
        for index, variable in enumerate(state):
            variable.assign(stored[f"arr_{index}"])
        return int(stored["epochs"])
