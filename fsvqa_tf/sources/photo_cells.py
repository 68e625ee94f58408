"""The photo that a cell names or holds. One that it holds is copied to a cache folder."""

import base64
import binascii
import re
from typing import Any, NamedTuple

import platformdirs

from fsvqa_tf.files import atomic, digest, sweep_scratch
from fsvqa_tf.sources.cells import cell_text, unspelled
from fsvqa_tf.sources.columns import find_columns
from fsvqa_tf.sources.reading import Reading

# A data URL, or the first bytes of a JPEG, PNG, GIF or WebP file in base64.
_BASE64 = re.compile(r"data:image/[\w.+-]+;base64,|(?=(?:/9j/|iVBORw0KGg|R0lGOD|UklGR)[\w+/]{30})")
_SHORTEST_BASE64 = 36


class PhotoCell(NamedTuple):
    """A photo's name, and the path of its copy if the cell held the photo itself."""

    name: str = ""
    copy: str = ""


def read_photo_cell(value: Any, reading: Reading) -> PhotoCell:
    """A name, a list of one, bytes, base64, or a dict that has one of these."""
    value = unspelled(value)
    if isinstance(value, str) and len(value) < _SHORTEST_BASE64:
        return PhotoCell(cell_text(value))
    if isinstance(value, list):
        photos = {read_photo_cell(item, reading) for item in value} - {PhotoCell()}
        if len(photos) > 1:
            raise ValueError(
                f"a question is about one photo, and this has {len(photos)}. Keep one."
            )
        return photos.pop() if photos else PhotoCell()
    if isinstance(value, dict):
        headings = find_columns(tuple(value)).fields.get("image", ("src",))
        if isinstance(value.get("bytes"), bytes):
            return _copied(value["bytes"], cell_text(value.get("path")), reading)
        return read_photo_cell(value.get("bytes") or value.get(headings[0]), reading)
    if isinstance(value, str) and (encoded := _BASE64.match(value)):
        try:
            value = base64.b64decode(value[encoded.end() :])
        except binascii.Error as error:
            raise ValueError(
                f"the photo's base64 is damaged ({error}). Export it again."
            ) from error
    return _copied(value, "", reading) if isinstance(value, bytes) else PhotoCell(cell_text(value))


def _copied(data: bytes, name: str, reading: Reading) -> PhotoCell:
    """The copy is named by its content, and so is a photo that has no name of its own."""
    if reading.images is None:
        reading.images = platformdirs.user_cache_path("fsvqa-tf").absolute() / "photos"
        sweep_scratch(reading.images)
    path = reading.images / digest(data)
    if reading.need_photos and not (path.is_file() and path.stat().st_size == len(data)):
        with atomic(path, sweep=False) as scratch:
            scratch.write_bytes(data)
    return PhotoCell(name or path.name, str(path))
