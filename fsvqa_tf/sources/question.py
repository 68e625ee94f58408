"""A question as every reader returns it."""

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
