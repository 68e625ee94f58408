"""Any supported photo to pixels. What the graph cannot decode, Pillow converts for it."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

import numpy as np
import tensorflow as tf

from fsvqa_tf.encoders.decoding import WORTH_TRACING, decode_photos
from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.jpeg_end import with_end_marker
from fsvqa_tf.sources.pixels import as_png, check_contents, photo_bytes

BYTES_AHEAD = 1 << 27  # of files and their pixels, waiting for the encoder
MOST_THREADS = 8


def read_photos(
    photos: Sequence[tuple[str, bytes]], size: int, method: str = "bilinear"
) -> np.ndarray:
    """float32 (photos, size, size, 3), from each photo's name for messages and its bytes.

    The graph goes first, so that whatever an export can decode gives the same pixels here.
    """

    def decode(files: list[bytes]) -> tuple[tf.Tensor, tf.Tensor]:
        return decode_photos(tf.constant(files, tf.string), size, method)

    pixels, decoded = decode([data for _, data in photos])
    pixels = pixels.numpy()
    for index in np.flatnonzero(~decoded.numpy()).tolist():
        name, data = photos[index]
        check_contents(data, name)
        converted = with_end_marker(data) or as_png(data, name)
        [pixels[index]], [succeeded] = decode([converted])
        if not succeeded:
            raise UserError(f"{name} cannot be decoded. Save it again as JPEG or PNG.")
    return pixels


def read_ahead(
    photos: Iterable[tuple[str, bytes]], size: int, method: str = "bilinear"
) -> Iterator[tuple[str, np.ndarray]]:
    """Each photo's name and pixels, in order. Threads decode the next while the caller works."""

    def read(photo: tuple[str, bytes]) -> tuple[str, np.ndarray]:
        return photo[0], read_photos([photo], size, method)[0]

    photos = iter(photos)
    # The threads start once the decoder is traced, or each would trace it.
    yield from map(read, islice(photos, WORTH_TRACING))
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))
    waiting: deque[tuple[Future[tuple[str, np.ndarray]], int]] = deque()
    held = 0
    try:
        for photo in photos:
            waiting.append((pool.submit(read, photo), cost := len(photo[1]) + pixel_bytes(size)))
            held += cost
            while held > BYTES_AHEAD:
                first, cost = waiting.popleft()
                held -= cost
                yield first.result()
        while waiting:
            yield waiting.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)


def pixel_bytes(size: int) -> int:
    """The memory that one decoded photo takes."""
    return size * size * 3 * 4


def read_photo_files(paths: tf.Tensor, size: int) -> tf.Tensor:
    """`read_photos` for a [batch] of paths in a tf.data pipeline."""

    def read(names: tf.Tensor) -> np.ndarray:
        files = (name.decode() for name in names.numpy())
        photos = read_ahead(((file, photo_bytes(file)) for file in files), size)
        return np.stack([pixels for _, pixels in photos])

    return tf.ensure_shape(tf.py_function(read, [paths], tf.float32), [None, size, size, 3])
