"""A question as every reader returns it."""

from collections.abc import Iterable

import msgspec


class Question(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    id: int | str
    image: str
    """The photo as the file names it: a path, a name with or without extension, or an id."""
    text: str
    answers: tuple[str, ...] = ()
    """One per annotator, as typed. Empty in a test split."""
    answer_type: str = ""
    question_type: str = ""
    choices: tuple[str, ...] = ()
    where: str = ""
    """The file and row, for messages: "train.csv, row 7"."""


def image_names(questions: Iterable[Question]) -> list[str]:
    """Each image once, in the order of first mention."""
    return list(dict.fromkeys(question.image for question in questions))
