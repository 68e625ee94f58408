"""What every layer file needs."""

import keras

register = keras.saving.register_keras_serializable("fsvqa_tf")


def uniform(fan_in: int) -> keras.Initializer:
    """The initial weights that the papers' code had from PyTorch."""
    return keras.initializers.RandomUniform(-(fan_in**-0.5), fan_in**-0.5)
