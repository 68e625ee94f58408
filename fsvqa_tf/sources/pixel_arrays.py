"""Arrays of pixels, in any usual layout and number type, to 8 bits."""

from typing import Any

import numpy as np

from fsvqa_tf.errors import UserError

MOST_CHANNELS = 4
OVERSHOOT = 0.1  # Bicubic resizing leaves floats a little outside their range.
DIMMEST = 16  # Fractions that peak between 1 and this are on some other scale than 0 to 255.


def eight_bits(pixels: Any, name: str, bits: int | None = None) -> np.ndarray:
    """uint8 (height, width) or (height, width, channels), from 0-1, 0-255 or 0-65,535.

    The values tell the range only where neither a file's `bits` nor the type uint16 does.
    """
    array = _laid_out(pixels, name)
    if array.dtype == np.uint8:
        return array
    if array.dtype == bool:
        return array.astype(np.uint8) * 255
    values = array.astype(np.float32)
    white = _white(values, array.dtype.kind in "iu", name)
    if not bits and (white == 65535 or array.dtype.type is np.uint16):
        bits = 16
    # Deep pixels keep their top eight bits, as they do when a PNG is decoded.
    scaled = values // 2 ** (bits - 8) if bits else np.rint(values * (255 / white))
    return scaled.clip(0, 255).astype(np.uint8)


def _laid_out(pixels: Any, name: str) -> np.ndarray:
    wrong_type = (
        f"{name} is a {type(pixels).__name__} that holds no pixels. "
        "Give a path, bytes, an open file, a PIL image, an array or a tensor."
    )
    try:
        array = np.asarray(pixels)
    except (TypeError, ValueError) as error:
        raise UserError(wrong_type) from error
    if not np.can_cast(array.dtype, np.float64):
        raise UserError(wrong_type)
    shape = array.shape
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 3 and len(array) <= MOST_CHANNELS < array.shape[2]:
        array = np.moveaxis(array, 0, 2)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or array.ndim not in (2, 3) or array.shape[2:] > (MOST_CHANNELS,):
        raise UserError(f"{name} has the shape {shape}. Give one (height, width, channels) photo.")
    return array


def _white(values: np.ndarray, integers: bool, name: str) -> int:
    """The top of the smallest usual range that holds the values."""
    low, high = float(values.min()), float(values.max())
    slack = 0 if integers else OVERSHOOT
    for white in (255, 65535) if integers else (1, 255, 65535):
        if high <= white * (1 + slack):
            dim = white == 255 and high < DIMMEST and (values % 1).any()
            if low >= -slack * high and not dim:
                return white
            break
    raise UserError(
        f"{name} has values from {low:g} to {high:g}, so its black and white are unknown. "
        "Scale it to 0-1, 0-255 or 0-65,535, with no mean subtracted."
    )
