"""DAQUAR: question and answer lines in turn, with the photo named inside the question."""

import re
from pathlib import Path

from fsvqa_tf.answers.normalise import sort_items
from fsvqa_tf.sources.question import NO_ID, BadRow, Question, Row
from fsvqa_tf.sources.text_file import tidy

# Most end "in the image3 ?", which says nothing. Others need the word: "left of the image3 ?".
_QUESTION = re.compile(r"(?P<text>.*?)(?P<ending>(?:\bin the )?(?P<image>image[0-9]+))\s*\?")


def is_daquar(text: str) -> bool:
    return _QUESTION.fullmatch("".join(text[:1000].lstrip().splitlines()[:1]).strip()) is not None


def read_daquar(path: Path, text: str) -> list[Row]:
    """An answer is a set, so its items are sorted. The photo's number leaves the question."""
    asked: list[tuple[str, re.Match[str] | str, list[str]]] = []
    for number, line in enumerate(map(tidy, text.splitlines()), 1):
        where = f"{path.name}, line {number}"
        if match := _QUESTION.fullmatch(line):
            asked.append((where, match, []))
        elif line and (asked[-1][2] or line.endswith("?")):
            asked.append((where, line, []))
        elif line:
            asked[-1][2].append(sort_items(line))
    return [
        _stray(where, match)
        if isinstance(match, str)
        else Question(NO_ID, match["image"], _wording(match), tuple(answers), where=where)
        for where, match, answers in asked
    ]


def _stray(where: str, line: str) -> BadRow:
    return BadRow(
        NO_ID,
        f"{where}: {line!r:.80} is neither a question that ends like `in the image3 ?` "
        "nor the one line of answers after such a question. Mend or remove it.",
    )


def _wording(match: re.Match[str]) -> str:
    text = match["text"] if match["ending"].startswith("in the") else match["text"] + "image"
    text = re.sub(r"\bimage[0-9]+", "image", text).strip()
    return text and f"{text}?"
