"""Which choice a multiple-choice row's answer means. One reading must suit the whole table."""

import re
import shlex
from collections.abc import Callable, Sequence
from statistics import mode

from fsvqa_tf.answers.normalise import fold
from fsvqa_tf.sources.cells import Answers
from fsvqa_tf.sources.columns import ANSWER_FIELDS, KEY_FIELDS
from fsvqa_tf.sources.rows import Draft, heading_of

Way = Callable[[str, Sequence[str]], str]
"""A way to read an answer: it gives the choice that is meant, or "" if none fits."""

_CALLED = r"(?:(?:the )?(?:option|choice|answer)(?: is)?[ _:]*)?"
_LETTERED = re.compile(rf"{_CALLED}\(?([a-z])(?:[.):]\s*(.*))?", re.IGNORECASE | re.DOTALL)
_INDEX = re.compile(rf"{_CALLED}([0-9]{{1,3}})(?:\.0)?", re.IGNORECASE)


def is_mark(answer: str) -> bool:
    """Whether an answer could be a choice's letter or index."""
    letter = _LETTERED.fullmatch(answer)
    return bool(_INDEX.fullmatch(answer) or (letter and not letter[2]))


def by_text(answer: str, choices: Sequence[str]) -> str:
    """The answer if it is among the choices, else the choice that it nearly spells, else ""."""
    if fold(answer) in map(fold, choices):
        return answer
    return next((choice for choice in choices if _bare(choice) == _bare(answer)), "")


def _bare(text: str) -> str:
    text = fold(text).rstrip(".")
    return {"true": "yes", "false": "no"}.get(text, text)


def _at(index: int, choices: Sequence[str]) -> str:
    return choices[index] if 0 <= index < len(choices) else ""


def _by_letter(answer: str, choices: Sequence[str]) -> str:
    """`B`, `(b)` or `B. plum`."""
    if not (letter := _LETTERED.fullmatch(answer)):
        return ""
    choice = _at(ord(letter[1].lower()) - ord("a"), choices)
    return choice if not letter[2] or by_text(letter[2], [choice]) else ""


def _from_0(answer: str, choices: Sequence[str]) -> str:
    return _at(int(index[1]), choices) if (index := _INDEX.fullmatch(answer)) else ""


def _from_1(answer: str, choices: Sequence[str]) -> str:
    return _from_0(answer, ["", *choices])


def _beside(answer: str, choices: Sequence[str]) -> str:
    """The table lists only the wrong choices, as Visual7W does."""
    parts = re.split(r" *[,;|] *", answer)  # as in "A, C"
    picks = all(is_mark(part) or by_text(part, choices) for part in parts)
    return "" if picks or by_text(answer, choices) or _by_letter(answer, choices) else answer


def resolve_choices(drafts: Sequence[Draft], problems: list[str]) -> None:
    """Make each answer the text of one of its row's choices, or give the row a fault."""
    for draft in drafts:
        if draft.choices:
            draft.choices = _without_letters(draft.choices)
        elif (
            draft.correct
            and not draft.answers.texts
            and heading_of(draft, "correct").endswith("answer")
        ):
            draft.answers = draft.correct
    if corrected := next(filter(_is_corrected, drafts), None):
        own, other = _answer_heading(corrected), corrected.fields["correct"][0]
        problems.append(
            f"{corrected.where}: the answer is {corrected.answers.texts[0]!r:.60}, but `{other}` "
            f"says {corrected.key!r:.60}. Put the right answers in one column, and name it: "
            f"--columns answer={shlex.quote(other)} or --columns answer={shlex.quote(own)}."
        )
    rows = [draft for draft in drafts if draft.choices and _marks(draft)]
    if not rows:
        return
    ways: list[Way] = [by_text, _by_letter, _from_0, _from_1, _beside]
    if "index0" in rows[0].fields or "index1" in rows[0].fields:
        ways = [_from_0 if "index0" in rows[0].fields else _from_1]
    elif heading_of(rows[0], "correct").endswith(("index", "idx")):
        ways = [_from_0, _from_1]
    elif heading_of(rows[0], "choices").startswith(("distractor", "wrong", "incorrect")):
        ways = [_beside]
    fits = {way: sum(_fits(way, row) for row in rows) for way in ways}
    way = max(ways, key=fits.__getitem__)
    # A table that has both the answer's text and its key needs the key only where they disagree.
    rows = [row for row in rows if not (row.key and _has_text(row))]
    doubt = ""
    if way is _from_0 and fits.get(_from_1) == fits[way]:
        doubt = "seems to be a choice's index, but no row tells whether the first is 0 or 1."
    elif way in (_from_0, _from_1) and _beside in ways and all(map(_only_counts, rows)):
        doubt = (
            "may be a choice's index, or a number that the choices lack. If they are the wrong "
            "answers only, head them `distractors`."
        )
    if rows and fits[way] and doubt:
        fields = (*KEY_FIELDS, "answers", "answer")
        heading = next((rows[0].fields[f][0] for f in fields if f in rows[0].fields), "HEADING")
        problems.append(
            f"{rows[0].where}: {_marks(rows[0])[0]} {doubt} "
            f"For an index, give --columns index0={heading} or index1={heading}."
        )
        return
    for row in rows:
        _resolve(row, way if fits[way] or way is _beside else by_text)


def _is_corrected(draft: Draft) -> bool:
    """Whether a row with no choices has an answer, and a cell that gives another or denies it."""
    if draft.choices or not draft.key or draft.answers.texts in ((), (draft.key,)):
        return False
    heading = heading_of(draft, "correct")
    if heading == "correct" and _bare(draft.key) in ("yes", "y", "1", "1.0"):
        return False
    agrees = all(by_text(text, draft.answers.texts) for text in draft.key.split(" | "))
    return (heading == "correct" or heading.endswith("answer")) and not agrees


def _answer_heading(draft: Draft) -> str:
    return next(",".join(draft.fields[field]) for field in ANSWER_FIELDS if field in draft.fields)


def _fits(way: Way, draft: Draft) -> bool:
    """Some annotators may stray from the choices, but a row of indices has nothing else."""
    found = (way(mark, draft.choices) for mark in _marks(draft))
    return any(found) if way is by_text else all(found)


def _only_counts(draft: Draft) -> bool:
    return not draft.key and all(_INDEX.fullmatch(choice) for choice in draft.choices)


def _marks(draft: Draft) -> tuple[str, ...]:
    return (draft.key,) if draft.key else draft.answers.texts


def _has_text(draft: Draft) -> bool:
    return any(by_text(answer, draft.choices) for answer in draft.answers.texts)


def _resolve(draft: Draft, way: Way) -> None:
    marks = _marks(draft)
    if way is _beside and not any(by_text(mark, draft.choices) for mark in marks):
        # In order of their text, so that a choice's place does not give the answer away.
        draft.choices = tuple(sorted((*draft.choices, mode(marks)), key=fold))
    meant = [way(mark, draft.choices) or by_text(mark, draft.choices) for mark in marks]
    if not any(meant):
        draft.answer_fault = (
            f"the answer {marks[0]!r:.60} is not among the choices "
            f"({' | '.join(draft.choices):.120}). Correct it, or add it to them."
        )
    elif draft.key:
        votes = draft.answers.texts if len(draft.answers.texts) > 1 else ()
        draft.answers = Answers((*votes, *meant))
    else:
        texts = tuple(choice or mark for choice, mark in zip(meant, marks, strict=True))
        draft.answers = draft.answers._replace(texts=texts)


def _without_letters(choices: tuple[str, ...]) -> tuple[str, ...]:
    """`A: pear`, `B: plum` become `pear`, `plum`."""
    found = [_LETTERED.fullmatch(choice) for choice in choices]
    texts = [m[2] for i, m in enumerate(found) if m and m[2] and ord(m[1].lower()) - ord("a") == i]
    return tuple(texts) if len(texts) == len(choices) > 1 else choices
