"""Finds the questions' photos and checks them, before any long work starts."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from fsvqa_tf.errors import UserError, raise_problems
from fsvqa_tf.files import PathLike, digest, read_bytes
from fsvqa_tf.progress import progress, say
from fsvqa_tf.sources.image_names import NameIndex, at, check_photo_folder, first_places, list_files
from fsvqa_tf.sources.pixels import check_contents
from fsvqa_tf.sources.question import Question


@dataclass(frozen=True)
class Photo:
    path: Path
    key: str
    """A digest of the file's bytes: the same for a copy, and different after an edit."""


def check_photo(path: Path) -> Photo:
    """Make sure that a photo can be decoded to its end."""
    data = read_bytes(path)
    check_contents(data, str(path))
    return Photo(path, digest(data))


def find_photos(
    questions: Sequence[Question], folder: PathLike, skip_bad: bool = False
) -> dict[str, Photo]:
    """The checked photo for each `Question.image`. Reports all problems together.

    `skip_bad` leaves out missing and unreadable photos and lists them on standard error. A name
    that fits several photos is still refused, and so is a folder with no usable photo.
    """
    root = Path(folder)
    check_photo_folder(root)
    places = first_places(questions)
    problems: list[str] = []
    bad = [] if skip_bad else problems

    # os.path's test, unlike Path's, takes a name that is too long for "no such file".
    names = {image: image for image in places if os.path.isfile(root / image)}  # noqa: PTH113
    names |= {question.image: question.photo for question in questions if question.photo}
    if inexact := {image: where for image, where in places.items() if image not in names}:
        index = NameIndex(list_files(root), "photo", root)
        absent = {image: where for image, where in inexact.items() if not index.find(image)}
        index.resolve(absent, bad)
        names |= index.resolve({i: w for i, w in inexact.items() if i not in absent}, problems)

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
                bad.append(at(places[image], str(error)))
    finally:
        pool.shutdown(cancel_futures=True)  # Or Ctrl-C would wait for every photo.
    raise_problems(problems)
    if not photos:
        raise_problems(bad)
    if bad:
        say("\n  ".join([f"Left out {len(bad):,} of {len(places):,} photos:", *bad]))
    return photos


def with_usable_photos(questions: Sequence[Question], folder: PathLike) -> list[Question]:
    """The questions whose photos can be read. The other photos are listed on standard error."""
    photos = find_photos(questions, folder, skip_bad=True)
    return [question for question in questions if question.image in photos]
