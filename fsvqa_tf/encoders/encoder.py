"""The interface of an image encoder."""

from pathlib import Path

import keras

from fsvqa_tf.encoders.spec import EncoderSpec


class Encoder(keras.Layer):
    """Maps float32 pixels in [0, 255], (batch, size, size, 3), to a pair of tensors.

    They are the regions, (batch, grid * grid, region_dim) in reading order, and one vector
    for the whole image, (batch, image_dim). Scaling the pixels is the encoder's own job.
    """

    spec: EncoderSpec

    def copy_files(self, folder: Path) -> None:
        """Write what it takes to open this encoder from `folder`, with no network."""
