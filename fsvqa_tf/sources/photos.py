"""Finds the questions' photos and checks them, before any long work starts."""

import io
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from fsvqa_tf.errors import UserError, raise_problems
from fsvqa_tf.files import PathLike, digest
from fsvqa_tf.progress import progress
from fsvqa_tf.sources.image_names import NameIndex, at, first_places, list_files
from fsvqa_tf.sources.question import Question

MAX_PIXELS = 120_000_000
# What TensorFlow decodes. Pillow's JPEG includes MPO, the JPEG with a preview that phones write.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF")

# Pillow warns from 89 million pixels, which is below what phones take and below our own limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class Photo:
    path: Path
    key: str
    """A digest of the file's bytes: the same for a copy, and different after an edit."""


def check_photo(path: Path) -> Photo:
    """Make sure that a photo can be decoded to its end."""
    too_large = f"{path} has more than {MAX_PIXELS:,} pixels. Scale it down."
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UserError(too_large)
            if image.format == "WEBP" and getattr(image, "is_animated", False):
                raise UserError(f"{path} is an animated WebP. Save one frame of it as a photo.")
            image.draft(None, (1, 1))  # A JPEG is then decoded at an eighth of its size.
            image.load()
    except Image.DecompressionBombError as error:
        raise UserError(too_large) from error
    except UnidentifiedImageError as error:
        raise UserError(
            f"{path} is not a JPEG, PNG, WebP, BMP or GIF photo. Convert it to one of those."
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UserError(f"{path} is damaged ({error}). Copy it again.") from error
    return Photo(path, digest(data))


def find_photos(questions: Sequence[Question], folder: PathLike) -> dict[str, Photo]:
    """The checked photo for each `Question.image`. Reports all problems together."""
    root = Path(folder)
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Name the folder that holds the photos.")
    places = first_places(questions)
    problems: list[str] = []

    # os.path's test, unlike Path's, takes a name that is too long for "no such file".
    names = {image: image for image in places if os.path.isfile(root / image)}  # noqa: PTH113
    if inexact := {image: where for image, where in places.items() if image not in names}:
        names |= NameIndex(list_files(root), "photo", root).resolve(inexact, problems)

    photos = {}
    pool = ThreadPoolExecutor(min(16, 2 * (os.cpu_count() or 1)))
    try:
        checks = {
            name: pool.submit(check_photo, root / name) for name in dict.fromkeys(names.values())
        }
        found = [image for image in places if image in names]
        for image in progress(found, len(found), "Checking photos", "photos"):
            try:
                photos[image] = checks[names[image]].result()
            except UserError as error:
                problems.append(at(places[image], str(error)))
    finally:
        pool.shutdown(cancel_futures=True)  # Or Ctrl-C would wait for every photo.
    raise_problems(problems)
    return photos
