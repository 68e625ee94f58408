"""Photo files written by Pillow, for tests."""

import io
import struct

import numpy as np
import pillow_heif
from PIL import Image

pillow_heif.register_heif_opener()

# What a camera stores for each EXIF orientation, given the upright picture.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def picture(width=90, height=60, seed=0, channels=3):
    """Smooth random colours, with no symmetry."""
    cells = np.random.default_rng(seed).integers(0, 256, (6, 8, channels), dtype=np.uint8)
    return Image.fromarray(cells).resize((width, height), Image.Resampling.BICUBIC)


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def exif(orientation, order="<"):
    """An EXIF block in which another entry precedes the orientation."""
    header = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}IH", 8, 2)
    entries = [(0x0107, 3, 1, 3), (0x0112, 3, 1, orientation)]
    packed = b"".join(struct.pack(f"{order}HHIH2x", *entry) for entry in entries)
    return b"Exif\0\0" + header + packed + bytes(4)


def turned(image, orientation, kind="JPEG", order="<", **options):
    """A file that shows `image` only to a reader that obeys its EXIF orientation."""
    stored = image.transpose(STORED[orientation]) if orientation in STORED else image
    return encoded(stored, kind, exif=exif(orientation, order), **options)
