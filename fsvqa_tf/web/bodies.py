"""The bodies of the JSON API's requests."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fsvqa_tf.backbones.backbone import TOP
from fsvqa_tf.sources.question import MAX_ANSWER_CHARACTERS, MAX_QUESTION_CHARACTERS

MAX_EXAMPLES, MAX_ROWS = 128, 20_000
QuestionText = Annotated[str, Meta(max_length=MAX_QUESTION_CHARACTERS)]
Name = Annotated[str, Meta(max_length=MAX_ANSWER_CHARACTERS)]


class Body(Struct, forbid_unknown_fields=True):
    """A misspelt field is an error, and is never passed over."""


class Ask(Body):
    """A question about an uploaded photo."""

    photo: Name
    question: QuestionText
    top: Annotated[int, Meta(ge=1, le=100)] = TOP
    min_score: Annotated[float, Meta(ge=0, le=1)] = 0


class Example(Body):
    """One lesson to learn. `image` is the photo's name, and is only ever shown."""

    photo: Name
    question: QuestionText
    answer: Name
    image: Name = "photo"


class Teach(Body):
    """Examples, and answers to learn by name alone. `job` names the call, to follow or cancel."""

    examples: Annotated[tuple[Example, ...], Meta(max_length=MAX_EXAMPLES)] = ()
    answers: Annotated[tuple[Name, ...], Meta(max_length=MAX_EXAMPLES)] = ()
    job: Annotated[str, Meta(pattern=r"^[\w-]{1,64}\Z")] | None = None


class Undo(Body):
    """The ids of lessons to remove."""

    lessons: list[Annotated[int, Meta(ge=0, le=2**53)]]


class Rename(Body):
    """An answer, and its new name."""

    old: Name
    new: Name


class Forget(Body):
    """Answers whose lessons are to be removed."""

    answers: list[Name]


class Row(Body):
    """One photo of a review. `predicted` and `score` are the model's, before any correction."""

    file: Name
    question: QuestionText
    answer: Name
    predicted: Name
    score: float | None
    status: Name


class Table(Body):
    """A review to download."""

    format: Literal["csv", "xlsx"]
    rows: Annotated[list[Row], Meta(max_length=MAX_ROWS)]
