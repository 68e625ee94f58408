"""Questions with no file: the same ones about every photo in a folder."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from fsvqa_tf.errors import UserError, raise_problems
from fsvqa_tf.files import PathLike, storable
from fsvqa_tf.progress import say
from fsvqa_tf.sources.image_names import (
    check_photo_folder,
    has_photo_extension,
    is_visible,
    list_files,
)
from fsvqa_tf.sources.question import MAX_QUESTION_CHARACTERS, Question, QuestionSet
from fsvqa_tf.sources.text_file import tidy

SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}
CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"}  # what file managers leave
NAMED = 5


def read_folders(folder: PathLike, questions: str | Sequence[str]) -> QuestionSet:
    """Ask each photo under `folder` every question, with its subfolder's name as the answer.

    A photo in a deeper folder takes the name of the subfolder that it is under. What is left
    out (loose photos, other files, folders with no photo) is said on standard error.

    >>> read_folders("products", ["Which product is this?"]).questions[0].answers
    ('SKU-1041',)
    """
    root, texts = Path(folder), _texts(questions)
    names = _photos(root)
    root, names = _unwrapped(root, names)
    labelled = {name: name.partition("/")[0] for name in names if "/" in name}
    if not labelled:
        raise UserError(
            f"{root} has photos, but no subfolders of them. Make a subfolder for each answer, or "
            "name the folder above."
        )
    deeper = [name for name in labelled if name.count("/") > 1]
    if len(deeper) == len(labelled) and {a.lower() for a in labelled.values()} <= SPLITS:
        raise UserError(
            f"The subfolders of {root} ({_some(set(labelled.values()))}) are splits, not answers. "
            f"Name one of them, such as {root / labelled[deeper[-1]]}."
        )
    subfolders = {path.name for path in root.iterdir() if path.is_dir() and is_visible(path.name)}
    unused = subfolders - set(labelled.values())
    if links := {name for name in unused if any(map(has_photo_extension, list_files(root / name)))}:
        say(f"Left out the links in {root} to photos that have another answer: {_some(links)}.")
    if empty := unused - links:
        say(f"Left out the folders of {root} that hold no photo: {_some(empty)}.")
    if loose := [name for name in names if name not in labelled]:
        say(f"Left out the photos in no subfolder of {root}, which have no answer: {_some(loose)}.")
    if deeper:
        say(f"Deeper photos take their top folder's name: {deeper[0]} is {labelled[deeper[0]]!r}.")
    blank = {answer for answer in labelled.values() if not tidy(answer)}
    raise_problems([f"{root} has a subfolder named {name!r}. Give it a name." for name in blank])
    return _question_set(root, {name: (tidy(answer),) for name, answer in labelled.items()}, texts)


def ask_of_each(images: PathLike, questions: str | Sequence[str]) -> QuestionSet:
    """Ask each photo in or under the folder `images` every question. There are no answers.

    >>> [q.image for q in ask_of_each("today", "Which product is this?").questions]
    ['a.jpg', 'shelf/b.jpg']
    """
    root, texts = Path(images), _texts(questions)
    return _question_set(root, dict.fromkeys(_photos(root), ()), texts)


def _texts(questions: str | Sequence[str]) -> list[str]:
    texts = [*dict.fromkeys(map(tidy, [questions] if isinstance(questions, str) else questions))]
    if not (texts and all(texts)):
        raise UserError('Give the question to ask of each photo: --question "What is this?"')
    if max(map(len, texts)) > MAX_QUESTION_CHARACTERS:
        raise UserError(f"A question is over {MAX_QUESTION_CHARACTERS:,} characters. Shorten it.")
    _check_unicode(texts, "Type the question again.")
    return texts


def _check_unicode(texts: Iterable[str], mend: str) -> None:
    """Python keeps the bytes of a name or an argument that is not UTF-8 as lone surrogates."""
    garbled = (text for text in texts if storable(text) != text)
    raise_problems([f"{os.fsencode(text)!r} is not text in UTF-8. {mend}" for text in garbled])


def _photos(root: Path) -> list[str]:
    check_photo_folder(root)
    files = [name for name in list_files(root) if Path(name).name.lower() not in CLUTTER]
    photos = [name for name in files if has_photo_extension(name)]
    others = [name for name in files if not has_photo_extension(name)]
    if not photos:
        holds = f"only {_some(others)}" if others else "nothing"
        raise UserError(f"{root} has no photos: it holds {holds}. Check the path.")
    if others:
        say(f"Left out the files in {root} that are not named as photos: {_some(others)}.")
    _check_unicode(photos, "Rename the file or its folder.")
    return photos


def _unwrapped(root: Path, names: list[str]) -> tuple[Path, list[str]]:
    """An unpacked archive often has one folder around the folders of the answers."""
    parts = [name.split("/") for name in names]
    if min(map(len, parts)) < 3 or len({part[0] for part in parts}) > 1:
        return root, names
    if len({tuple(part[:-1]) for part in parts}) == 1 and parts[0][0] != root.resolve().name:
        return root, names
    say(f"{root} has all its photos in {parts[0][0]}, so the answers are the folders in that.")
    return _unwrapped(root / parts[0][0], ["/".join(part[1:]) for part in parts])


def _question_set(root: Path, answers: dict[str, tuple[str, ...]], texts: list[str]) -> QuestionSet:
    pairs = ((name, text) for name in answers for text in texts)
    base = root.absolute()
    questions = [
        Question(number, name, text, answers[name], where=str(root / name), photo=str(base / name))
        for number, (name, text) in enumerate(pairs, 1)
    ]
    return QuestionSet(questions, "folders", "plain", root)


def _some(names: Iterable[str]) -> str:
    listed = sorted(names)
    more = f" and {len(listed) - NAMED:,} more" if len(listed) > NAMED else ""
    return ", ".join(listed[:NAMED]) + more
