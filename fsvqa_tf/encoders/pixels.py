"""An encoder with no weights and no download, for drawings and for trying things out."""

from typing import Any

import numpy as np
from keras import ops

from fsvqa_tf.encoders.encoder import Encoder
from fsvqa_tf.encoders.spec import EncoderSpec
from fsvqa_tf.tensors import Tensor

GRID, CELL = 4, 12


class PixelEncoder(Encoder):
    """A region is a cell's pixels and its place; the image vector is a 12 x 12 thumbnail."""

    spec = EncoderSpec(
        kind="pixels",
        name="pixels",
        region_dim=3 * CELL**2 + 2 * GRID,
        image_dim=3 * CELL**2,
        size=GRID * CELL,
        grid=GRID,
        preprocessing="squeezed, bilinear; scaled to [-1, 1]",
    )

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True

    def call(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        pixels = pixels / 127.5 - 1
        cells = ops.transpose(
            ops.reshape(pixels, (-1, GRID, CELL, GRID, CELL, 3)), (0, 1, 3, 2, 4, 5)
        )
        cells = ops.reshape(cells, (-1, GRID**2, 3 * CELL**2))
        lines = np.eye(GRID)
        places = np.hstack([lines.repeat(GRID, 0), np.tile(lines, (GRID, 1))])
        places = ops.zeros_like(cells[..., :1]) + ops.cast(places, cells.dtype)
        thumbnail = ops.mean(ops.reshape(pixels, (-1, CELL, GRID, CELL, GRID, 3)), axis=(2, 4))
        return ops.concatenate([cells, places], -1), ops.reshape(thumbnail, (-1, 3 * CELL**2))
