"""VizWiz: a list of questions that have VQA's ten answers and no ids."""

from pathlib import Path
from sys import intern

import msgspec
from msgspec import Raw

from fsvqa_tf.sources.cells import WEIGHT_KEYS
from fsvqa_tf.sources.columns import find_columns
from fsvqa_tf.sources.json_table import decoded, entries, peek
from fsvqa_tf.sources.question import NO_ID, BadRow, Question, Row
from fsvqa_tf.sources.text_file import tidy
from fsvqa_tf.sources.vqa import Vote, answers_of


class _Row(msgspec.Struct, gc=False):
    image: str
    question: str
    answers: list[Vote] = []
    answer_type: str = ""


def is_vizwiz(items: list[Raw]) -> bool:
    first = peek(items[0])
    match first:
        case {"image": str(), "question": str(), "answers": [{"answer": str()} as vote, *_]}:
            fields = find_columns(tuple(first)).fields
            return WEIGHT_KEYS.isdisjoint(vote) and {"id", "choices"}.isdisjoint(fields)
        case {"image": str(name), "question": str()}:  # The test split has no answers.
            return name.startswith("VizWiz_") and len(first) == 2
    return False


def read_vizwiz(path: Path, items: list[Raw]) -> list[Row]:
    """The few empty answers stay, since their annotators count in the score."""
    rows = decoded(entries(path, items), msgspec.json.Decoder(_Row))
    return [
        BadRow(NO_ID, f"{where}: {row}")
        if isinstance(row, str)
        else Question(
            id=NO_ID,
            image=row.image,
            text=tidy(row.question),
            answers=answers_of(row.answers),
            answer_type=intern(row.answer_type),
            where=where,
        )
        for where, row in rows
    ]
