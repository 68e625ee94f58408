"""Encoded photos to pixels, in stock TensorFlow ops: records, `ask` and the export share it."""

from collections.abc import Callable
from functools import cache, partial

import tensorflow as tf

from fsvqa_tf.encoders.photo_file import PhotoFile, overwrite
from fsvqa_tf.hardware import on_host
from fsvqa_tf.sources.pixels import MAX_PIXELS

JPEG_RATIOS = (1, 2, 4, 8)
BMP_BIT_FIELDS = 3
WORTH_TRACING = 4  # photos

Decoded = tuple[tf.Tensor, tf.Tensor]
"""uint8 RGB or RGBA pixels, empty if decoding failed, and where the file's EXIF starts."""


@on_host()
def decode_photos(
    image_bytes: tf.Tensor, size: int, method: str = "bilinear"
) -> tuple[tf.Tensor, tf.Tensor]:
    """Decode a [batch] of JPEG, PNG, WebP, BMP or GIF files, upright and squeezed square.

    Returns float32 pixels in [0, 255], (batch, size, size, 3), and a bool [batch] that says
    which files decoded. One that is damaged, too large or no image gives zeros and False.
    `method` is the resizing filter: bilinear or bicubic.
    """
    return _batch_decoder(size, method)(image_bytes)


class _BatchDecoder:
    """Tracing takes a second, so the first few photos of a process are decoded eagerly."""

    def __init__(self, size: int, method: str) -> None:
        self.size, self.method, self.asked = size, method, 0
        signature = [tf.TensorSpec([None], tf.string)]
        self.traced = tf.function(self.run, input_signature=signature, autograph=False)

    def run(self, image_bytes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        outputs = tf.TensorSpec([self.size, self.size, 3]), tf.TensorSpec([], tf.bool)
        decode = partial(_decode, size=self.size, method=self.method)
        decode = tf.autograph.experimental.do_not_convert(decode)
        return tf.map_fn(decode, image_bytes, fn_output_signature=outputs)

    def __call__(self, image_bytes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if tf.executing_eagerly() and len(image_bytes):
            self.asked += len(image_bytes)
            if self.asked < WORTH_TRACING:
                return self.run(image_bytes)
        return self.traced(image_bytes)


_batch_decoder = cache(_BatchDecoder)


def _decode(data: tf.Tensor, size: int, method: str) -> tuple[tf.Tensor, tf.Tensor]:
    file = PhotoFile(data)
    readers: dict[bytes, Callable[[], Decoded]] = {
        b"\xff\xd8": lambda: _jpeg(file, size),
        b"\x89P": lambda: _png(file),
        b"RI": lambda: _webp(file),
        b"BM": lambda: _bmp(file),
        b"GI": lambda: _gif(file),
    }
    matches = tf.equal(tf.strings.substr(data, 0, 2), list(readers))
    which = tf.argmax(tf.concat([matches, [True]], axis=0), output_type=tf.int32)
    image, exif = tf.switch_case(which, [*readers.values(), lambda: (_no_image(), file.end)])
    decoded = tf.size(image) > 0
    pixels = tf.cond(
        decoded, lambda: _squeeze(image, size, method), lambda: tf.zeros([size, size, 3])
    )
    return _upright(pixels, file.orientation(exif)), decoded


def _attempt(op: Callable[[tf.Tensor], tf.Tensor], data: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """`op(data)`, or `other` if that fails: tf.data has the graph's only way to catch an error.

    The mapped function is instantiated anew on every call, so it holds one op and no more.
    """
    tried = tf.data.Dataset.from_tensors(data).map(tf.autograph.experimental.do_not_convert(op))
    results = tried.ignore_errors().concatenate(tf.data.Dataset.from_tensors(other))
    return results.take(1).get_single_element()


def _no_image() -> tf.Tensor:
    return tf.zeros([0, 0, 3], tf.uint8)


def _read(op: Callable[[tf.Tensor], tf.Tensor], file: PhotoFile, pixels: tf.Tensor) -> tf.Tensor:
    """Decode the file, unless its header promises too many pixels."""
    return _attempt(op, tf.where(pixels <= MAX_PIXELS, file.data, b""), _no_image())


def _jpeg(file: PhotoFile, size: int) -> Decoded:
    shape = partial(tf.io.extract_jpeg_shape, output_type=tf.int64)
    sides = _attempt(shape, file.data, tf.zeros([3], tf.int64))[:2]
    pixels = tf.reduce_prod(sides)
    # libjpeg shrinks as it decodes, for less work. Its filter is not ours, so the last
    # factor of two is left to the resize.
    fits = tf.reduce_min(sides) >= [2 * size * ratio for ratio in JPEG_RATIOS[1:]]
    decode = partial(tf.io.decode_jpeg, channels=3, dct_method="INTEGER_ACCURATE")
    branches = [partial(_read, partial(decode, ratio=r), file, pixels) for r in JPEG_RATIOS]
    return tf.switch_case(tf.reduce_sum(tf.cast(fits, tf.int32)), branches), file.jpeg_exif()


def _png(file: PhotoFile) -> Decoded:
    pixels = tf.reduce_prod(file.number([16, 20], 4, big_endian=True))
    # Asked for alpha that a file of under 8 bits lacks, TensorFlow makes it nearly transparent.
    alpha = (file.number(25, 1) >= 4) | (file.after(b"tRNS") < file.after(b"IDAT"))
    rgba, rgb = (
        partial(_read, partial(tf.io.decode_png, channels=n), file, pixels) for n in (4, 3)
    )
    return tf.cond(alpha, rgba, rgb), file.after(b"eXIf")


def _webp(file: PhotoFile) -> Decoded:
    # An animation without alpha corrupts the heap in TensorFlow 2.20, so none is decoded.
    still = partial(
        _read, partial(tf.io.decode_image, expand_animations=False), file, file.webp_pixels()
    )
    return tf.cond(file.webp_is_animated(), _no_image, still), file.after(b"EXIF") + 4


def _bmp(file: PhotoFile) -> Decoded:
    sides = tf.cast(file.number([18, 22], 4), tf.int32)  # a top-down file's height is negative
    pixels = tf.abs(tf.reduce_prod(tf.cast(sides, tf.int64)))
    image = _read(partial(tf.io.decode_bmp, channels=4), file, pixels)

    def masked() -> tf.Tensor:
        """Masks say which byte is red, green, blue and alpha. TensorFlow takes them for BGRA."""
        masks = file.number(54 + tf.reshape(tf.range(16), [4, 4]), 1)
        has_alpha = (file.number(14, 4) >= 56) & (file.number(66, 4) > 0)
        channels = tf.gather([2, 1, 0, 3], tf.argmax(masks, axis=1))
        return tf.gather(image, channels[: tf.where(has_alpha, 4, 3)], axis=2)

    def coloured() -> tf.Tensor:
        """TensorFlow returns an 8-bit file's palette indices as if they were greys."""
        entries = 14 + file.number(14, 4) + 4 * tf.range(256, dtype=tf.int64)
        palette = tf.cast(file.number(entries[:, None] + [2, 1, 0], 1), tf.uint8)
        return tf.gather(palette, tf.cast(image[..., 0], tf.int32))

    bits = file.number(28, 2)
    has_masks = tf.equal(file.number(30, 4), BMP_BIT_FIELDS) & (file.number(54, 4) > 0)
    has_masks &= tf.equal(bits, 32) & (tf.size(image) > 0)
    cases = [(tf.equal(bits, 8), coloured), (has_masks, masked)]
    return tf.case(cases, lambda: image[..., :3]), file.end


def _gif(file: PhotoFile) -> Decoded:
    """TensorFlow paints the clear colour black and ignores the canvas, so the file is edited."""
    control, frame = file.gif_first_frame()
    corner, sides = tf.unstack(file.number(tf.add(frame, [[3, 1], [7, 5]]), 2))  # rows first
    canvas = tf.maximum(file.number([8, 6], 2), corner + sides)
    in_corner = overwrite(file.data, frame + 1, bytes(4))

    def whitened() -> tf.Tensor:
        """The clear colour as an opaque white, in the palette that the frame uses."""
        opaque = overwrite(in_corner, control + 3, b"\0")
        return overwrite(opaque, palette + 3 * index, b"\xff\xff\xff")

    own = file.gif_colours(frame + 9)
    palette = tf.where(own > 0, frame + 10, 13)
    index = file.number(control + 6, 1)
    clear = file.number(control + 3, 1) % 2 > 0
    clear &= index < tf.where(own > 0, own, file.gif_colours(10))
    edited = PhotoFile(tf.cond(clear, whitened, lambda: in_corner))
    first_frame = partial(tf.io.decode_image, channels=3, expand_animations=False)
    image = _read(first_frame, edited, tf.reduce_prod(canvas))[: sides[0], : sides[1]]

    def on_canvas() -> tf.Tensor:
        margins = tf.stack([corner, canvas - corner - sides], axis=1)
        return tf.pad(image, tf.pad(margins, [[0, 1], [0, 0]]), constant_values=255)

    return tf.cond(tf.size(image) > 0, on_canvas, _no_image), file.end


def _squeeze(image: tf.Tensor, size: int, method: str) -> tf.Tensor:
    """Resize, with any alpha composited on white. Whole numbers, as Pillow would give."""

    def resize(x: tf.Tensor, largest: int = 255) -> tf.Tensor:
        if method == "bilinear":
            return tf.image.resize(x, [size, size], antialias=True)
        # This filter overshoots. As Pillow does, it is rounded and clipped after each axis.
        for height in (tf.shape(x)[0], size):
            x = tf.image.resize(x, [height, size], method, antialias=True)
            x = tf.clip_by_value(tf.floor(x + 0.5), 0, largest)
        return x

    def on_white() -> tf.Tensor:
        ink = tf.cast(255 - image[..., :3], tf.uint16) * tf.cast(image[..., 3:], tf.uint16)
        return 255 - resize(ink, 255**2) / 255

    pixels = tf.cond(tf.equal(tf.shape(image)[-1], 4), on_white, lambda: resize(image))
    return tf.ensure_shape(tf.round(pixels), [size, size, 3])


def _upright(square: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Undo an EXIF orientation. It commutes with the squeeze, and costs less after it."""

    def among(*orientations: int) -> tf.Tensor:
        return tf.reduce_any(tf.equal(orientation, orientations))

    square = tf.where(among(5, 6, 7, 8), tf.transpose(square, [1, 0, 2]), square)
    square = tf.where(among(2, 3, 6, 7), tf.reverse(square, [1]), square)
    return tf.where(among(3, 4, 7, 8), tf.reverse(square, [0]), square)
