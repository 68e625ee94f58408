"""Matches the name that a question gives its image with the name of a file or a feature row."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from fsvqa_tf.answers.normalise import fold
from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.question import Question

_EXTENSION = re.compile(r"\.(?:jpe?g|jpe|jfif|png|webp|bmp|gif|tiff?|hei[cf]|avif)$", re.IGNORECASE)
_COCO_STEM = re.compile(r"(?:COCO_[a-z]+[0-9]{4}_)?([0-9]{12})", re.IGNORECASE)
_COCO_FOLDER = re.compile(r"(?:train|val|test|unlabeled)20[0-9]{2}")
# Label Studio puts eight digits before an upload's name, and a local file's after a query.
_SERVED = re.compile(r".*\bupload/(?:[0-9]+/)?[0-9a-f]{8}-|.*/local-files/\?d=")


def split_name(name: str) -> tuple[tuple[str, ...], str, str]:
    """A name's folders, stem and photo extension. A COCO photo's stem is its id."""
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    stem = _EXTENSION.sub("", parts[-1])
    coco = _COCO_STEM.fullmatch(stem)
    folders = tuple(part for part in parts[:-1] if part not in ("", "."))
    return folders, str(int(coco[1])) if coco else stem, parts[-1][len(stem) :]


def has_photo_extension(name: str) -> bool:
    return _EXTENSION.search(name) is not None


def is_coco(name: str) -> bool:
    """Whether a name is surely a COCO photo's, whose id alone then identifies it."""
    *folders, file = name.replace("\\", "/").split("/")
    coco = _COCO_STEM.fullmatch(_EXTENSION.sub("", file))
    return coco is not None and (
        coco[0] != coco[1] or not folders or _COCO_FOLDER.fullmatch(folders[-1]) is not None
    )


def image_key(name: str) -> str:
    """A COCO photo's id, or else the path without its photo extension."""
    folders, stem, _ = split_name(name)
    return stem if is_coco(name) else "/".join((*folders, stem))


def first_places(questions: Sequence[Question]) -> dict[str, str]:
    """Each image, with the row of the first question about it."""
    places: dict[str, str] = {}
    for question in questions:
        places.setdefault(question.image, question.where)
    return places


def at(where: str, message: str) -> str:
    return f"{where}: {message}" if where else message


def check_photo_folder(root: Path) -> None:
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Name the folder that holds the photos.")


def list_files(root: Path) -> Iterator[str]:
    """The relative names of the visible files under a folder, in order, through links.

    Each folder is listed once, and by its own name if it has a visible one under `root`.
    """
    seen, top = set(), root.resolve()
    for folder, subfolders, files in os.walk(root, followlinks=True):
        path = Path(folder)
        real = path.resolve()
        own = real.relative_to(top) if real.is_relative_to(top) else None
        if real in seen or (own and own != path.relative_to(root) and is_visible(own.as_posix())):
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(filter(is_visible, subfolders))
        prefix = "".join(f"{part}/" for part in path.relative_to(root).parts)
        yield from (prefix + file for file in sorted(filter(is_visible, files)))


def is_visible(name: str) -> bool:
    """False for hidden files, and for the shadow files that macOS adds to archives."""
    return not re.search(r"(?:^|/)(?:\.[^./]|__MACOSX)", name)


class NameIndex:
    """Finds names despite missing folders, another extension, another case or a COCO prefix."""

    def __init__(self, names: Iterable[str], what: str, place: Path) -> None:
        self._what, self._place = what, place
        self._example = ""
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in names:
            self._example = self._example or name
            path = _loose_path(name)
            for start in range(len(path)):
                self._by_ending[path[start:]].append(name)

    def find(self, image: str) -> list[str]:
        """The names that fit best: none if the image is missing, several if it is ambiguous."""
        names = self._find(image)
        if not names and (served := _SERVED.match(image)):
            own = unquote(image[served.end() :])
            return self._find(own) or self._find(own.replace("_", " "))
        return names

    def _find(self, image: str) -> list[str]:
        path = _loose_path(image)
        names = self._by_ending.get(path, [])
        for start in range(1, len(path)):
            # The question may name folders above ours, but not other folders than the file's.
            ending = path[start:]
            names = names or [
                name
                for name in self._by_ending.get(ending, [])
                if _loose_path(name) == ending or is_coco(name)
            ]
        if len(names) < 2:
            return names
        fits = [_fit(image, name) for name in names]
        best = max(fits)
        return [name for name, fit in zip(names, fits, strict=True) if fit == best]

    def resolve(self, places: dict[str, str], problems: list[str]) -> dict[str, str]:
        """The one name for each image of `first_places`. Every other image adds a problem."""
        found: dict[str, str] = {}
        longest: dict[str, str] = {}
        for image, where in places.items():
            names = self.find(image)
            if not names:
                problems.append(at(where, missing(self._what, image, self._place, self._example)))
            elif len(names) > 1:
                problems.append(at(where, ambiguous(image, names, self._place)))
            else:
                found[image] = name = names[0]
                pair = sorted((longest.get(name, image), image), key=lambda n: len(_loose_path(n)))
                short, long = map(_loose_path, pair)
                longest[name] = pair[1]
                if long[-len(short) :] != short and not is_coco(name):
                    message = (
                        f"{pair[0]!r} and {pair[1]!r} are in different folders, but only {name} "
                        f"in {self._place} fits them. Name the folder that holds both."
                    )
                    problems.append(at(where, message))
        return found


def missing(what: str, image: str, place: Path, example: str) -> str:
    holds = f"names there look like {example!r}" if example else "it is empty"
    return f"{place} has no {what} for {image!r} ({holds}). Check the name and the path."


def ambiguous(image: str, names: Sequence[str], place: Path) -> str:
    return (
        f"{image!r} could be {' or '.join(names[:4])} in {place}. "
        "Give its folder and extension, or remove the spare copy."
    )


def _loose_path(name: str) -> tuple[str, ...]:
    folders, stem, _ = split_name(name)
    return tuple(fold(part) for part in (*folders, stem))


def _fit(image: str, name: str) -> tuple[bool, ...]:
    """What a name shares with the image's, most telling first."""
    folders, stem, extension = split_name(image)
    own_folders, own_stem, own_extension = split_name(name)
    whole_path = bool(folders or extension) and len(folders) == len(own_folders)
    return (
        bool(extension) and extension.lower() == own_extension.lower(),
        whole_path,
        whole_path and folders == own_folders,
        stem == own_stem,
        bool(extension) and name.endswith(image.replace("\\", "/").rpartition("/")[2]),
    )
