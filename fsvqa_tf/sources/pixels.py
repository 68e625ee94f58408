"""From a path, bytes, a file, an array or a tensor to a picture, with Pillow and no TensorFlow."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pillow_heif
from numpy.typing import ArrayLike
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from fsvqa_tf.errors import UserError
from fsvqa_tf.files import PathLike, read_bytes
from fsvqa_tf.sources.jpeg_end import with_end_marker
from fsvqa_tf.sources.pixel_arrays import eight_bits

PhotoSource = PathLike | bytes | IO[bytes] | Image.Image | ArrayLike
MAX_PIXELS = 120_000_000
UNNAMED = "The photo"
# Pillow's JPEG includes MPO, the JPEG with a preview that phones write.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")
DEEP_MODES = ("I", "F")  # Pillow's `convert` clips these to 0-255, where it should scale them.


def open_picture(source: PhotoSource) -> Image.Image:
    """The photo as an encoder sees it: upright, in RGB, with anything transparent on white."""
    picture = _picture(_contents(source), photo_name(source))
    if picture.mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    return picture.convert("RGB")


def photo_bytes(source: PhotoSource) -> bytes:
    """A file's own contents, or a PNG of pixels that are in memory."""
    contents = _contents(source)
    return contents if isinstance(contents, bytes) else as_png(contents, photo_name(source))


def photo_name(source: PhotoSource) -> str:
    """What a message calls the photo."""
    name = getattr(source, "name", None) if isinstance(source, io.IOBase) else source
    return str(name) if isinstance(name, str | os.PathLike) else UNNAMED


def as_png(contents: bytes | Image.Image, name: str) -> bytes:
    """The same pixels, upright, in a file that TensorFlow can decode."""
    picture, file = _picture(contents, name), io.BytesIO()
    picture.save(file, "PNG", compress_level=0, icc_profile=None)
    return file.getvalue()


def check_contents(data: bytes, name: str) -> None:
    """Make sure that a photo can be decoded to its end."""
    with _reading(name):
        image = _loaded(data, name, draft=True)
        if image.mode in DEEP_MODES:
            eight_bits(np.asarray(image), name)


def _contents(source: Any) -> bytes | Image.Image:
    name = photo_name(source)
    if isinstance(source, Image.Image):
        return source
    if isinstance(source, str | os.PathLike):
        if not os.path.lexists(source):
            raise UserError(f"There is no photo {name}. Check the path.")
        return read_bytes(Path(source))
    if hasattr(source, "read"):
        return _read(source, name)
    if hasattr(source, "detach"):  # a PyTorch tensor, which may be on a GPU
        source = source.detach().cpu()
    if hasattr(source, "numpy"):  # A string tensor gives a file's bytes.
        source = source.numpy()
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    return Image.fromarray(eight_bits(source, name))


def _read(file: Any, name: str) -> bytes:
    """From the start, as Pillow does: a buffer that was just written stands at its end."""
    if isinstance(file, io.TextIOBase):
        raise UserError(f'{name} is open as text. Open it with the mode "rb".')
    try:
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)
        return bytes(file.read())
    except (OSError, ValueError) as error:
        raise UserError(f'{name} cannot be read ({error}). Open it with the mode "rb".') from error


def _picture(contents: bytes | Image.Image, name: str) -> Image.Image:
    """Upright, in 8-bit RGB, or RGBA if it has transparency."""
    with _reading(name):
        stored = _loaded(contents, name) if isinstance(contents, bytes) else contents
        image = ImageOps.exif_transpose(_within_limit(stored, name))
        if image.mode.startswith(DEEP_MODES):
            image = Image.fromarray(eight_bits(np.asarray(image), name, _stated_bits(stored)))
        return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _stated_bits(image: Image.Image) -> int | None:
    """A TIFF's depth, from 9 to 16 bits. A 12-bit camera may state it as the greatest value."""
    tags = getattr(image, "tag_v2", {})
    bits, greatest = (tags.get(tag, (0,))[0] for tag in (Tag.BitsPerSample, Tag.MaxSampleValue))
    if image.mode == "F" or not 8 < bits <= 16:
        return None
    return next((fewer for fewer in range(9, bits) if greatest == 2**fewer - 1), bits)


def _loaded(data: bytes, name: str, draft: bool = False) -> Image.Image:
    """Decoded to its end. As a `draft`, a JPEG is decoded at an eighth of its size."""
    image = _open(data, name)
    if draft:
        image.draft(None, (1, 1))
    try:
        image.load()
    except OSError:
        if not (whole := with_end_marker(data)):
            raise
        return _open(whole, name)
    return image


def _open(data: bytes, name: str) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
    except UnidentifiedImageError:
        if not pillow_heif.is_supported(data):
            raise
        # Registering this plugin with Pillow would change the whole process.
        image = pillow_heif.HeifImageFile(io.BytesIO(data))
    _within_limit(image, name)
    if image.format == "WEBP" and getattr(image, "is_animated", False):
        raise UserError(f"{name} is an animated WebP. Save one frame of it as a photo.")
    return image


def _within_limit(image: Image.Image, name: str) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if not image.width * image.height:
        raise UserError(f"{name} has no pixels. Check how it was cropped.")
    return image


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise UserError(f"{name} has more than {MAX_PIXELS:,} pixels. Scale it down.") from error
    except UnidentifiedImageError as error:
        raise UserError(
            f"{name} is not a JPEG, PNG, WebP, BMP, GIF, TIFF, HEIC or AVIF photo, so it "
            "cannot be decoded. Convert it to one of those."
        ) from error
    except UserError:
        raise
    except Exception as error:  # Each of Pillow's decoders fails in its own way.
        raise UserError(f"{name} is damaged ({str(error).strip()}). Copy it again.") from error
