"""Regions in one byte a value: 256 levels between each channel's extremes within the image."""

import numpy as np
import tensorflow as tf

STEPS = 255


def encode_regions(regions: np.ndarray) -> dict[str, np.ndarray]:
    """The extremes come back exactly, so the zeros of a ReLU stay zeros."""
    limits = np.stack([regions.min(0), regions.max(0)])
    low, high = limits.astype("float32")
    shares = (regions - low) / np.where(high > low, high - low, 1)
    return {"codes": np.rint(STEPS * shares).astype("uint8"), "limits": limits}


def decode_regions(codes: tf.Tensor, limits: tf.Tensor) -> tf.Tensor:
    """From (images, regions, dim) and (images, 2, dim) to float16."""
    low, high = tf.split(tf.cast(limits, tf.float32), 2, axis=1)
    return tf.cast(low + tf.cast(codes, tf.float32) * ((high - low) / STEPS), tf.float16)
