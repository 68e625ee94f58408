"""The values in a table's cells: texts, and the lists and dicts that programs spell out in them."""

import ast
import json
import math
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from fsvqa_tf.sources.text_file import tidy

_TOKEN = re.compile(
    r"""(?P<gap>[\s,:]*+)(?:
    (?P<text>[bu]?(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"))
    |(?P<number>-?[0-9][0-9.]*+(?:[eE][-+]?[0-9]+)?)
    |(?P<word>None|null|nan|NaN|True|False|true|false)
    |(?P<open>[\[{(]|(?:np\.\w+|array|list)\()
    |(?P<close>[\]})])
    |dtype=[^)]*)""",
    re.VERBOSE | re.DOTALL,
)
_SPELLED = re.compile(r"""(?:array\()?[\[{(][\s\[{(]*(?:u?['"]|np\.|(?:None|nan|null)\b)|\[\]$""")
WEIGHT_KEYS = frozenset({"score", "weight", "count", "votes"})
_ANSWER_KEYS = ("answer", "answers", "text", "choices", "label", "labels", "value")
_CORRECT_KEYS = ("correct", "is_correct", "isCorrect")
# What an object may say about its answer, as in {"label": 2, "annotator_id": 7}.
_DETAIL = re.compile(
    r"(?:.*_)?(?:id|idx|index|conf|confidence|score|weight|count|votes|prob|probability|correct"
    r"|start|end|min|max|time|timestamp|annotator|worker|rater|user)|.*(?:Id|ID|Correct)"
)
_COUNT = re.compile(r"[0-9.]+")
_WHOLE_NUMBER = re.compile(r"(0|[1-9][0-9]{0,17})(?:\.0)?")
_MOST_VOTES = 1000
_NUMERIC = (int, float, Decimal)


@dataclass(frozen=True)
class Lost:
    """A cell whose text the spreadsheet did not keep. That is a problem if the cell is used."""

    shown: str
    problem: str

    def __str__(self) -> str:
        return self.shown


class Answers(NamedTuple):
    """The answers in a cell, with their credits where it gives weights."""

    texts: tuple[str, ...] = ()
    credits: tuple[float, ...] = ()
    listed: bool = False
    """A plain list, which does not say whether it holds votes or accepted spellings."""


def cell_text(value: Any) -> str:
    """A single value as text. Readers keep decimals as they were typed, so "1.0" is not "1"."""
    if isinstance(value, str):
        return sys.intern(tidy(value))
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, _NUMERIC):
        return sys.intern(str(value).lower())
    if isinstance(value, Lost):
        raise ValueError(value.problem)
    raise ValueError(f"{value!r:.60} is not one text or number. Several go under `answers`.")


def id_in(value: Any) -> int | str:
    """12 in a CSV file, 12 in JSON and pandas's 12.0 are the same id, but 012 is another."""
    name = cell_text(value)
    number = _WHOLE_NUMBER.fullmatch(name)
    return int(number[1]) if number else name


def unspelled(value: Any) -> Any:
    """The list or dict that a cell spells, as JSON, pandas or NumPy writes it; else the cell."""
    if isinstance(value, str) and _SPELLED.match(cell := value.strip()) and cell[-1] in "]})":
        return _parse(cell)
    return value


def items(value: Any) -> list[Any]:
    """The entries of a list, of a cell that spells one, or of `a | b`."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = _parse(value.strip())
    value = unspelled(value)
    if isinstance(value, list):
        return value
    return [value] if isinstance(value, dict) else re.split("[|;]", cell_text(value))


def answers_in(value: Any) -> Answers:
    """The answers in a text, a list or a dict. A blank is no answer."""
    if isinstance(value, dict):
        return _in_dict(value)
    if not isinstance(value, list):
        return Answers((text,) if (text := cell_text(value)) else ())
    if {list, dict}.isdisjoint(map(type, value)):
        return Answers(tuple(filter(None, map(cell_text, value))), listed=True)
    if all(pairs := [_weighted(item) for item in value]):
        texts, weights = zip(*pairs, strict=True)
        return _in_dict({"answers": texts, "weights": weights})
    parts = [answers_in(item) for item in value]
    if len(parts) == 1:
        return parts[0]
    return Answers(tuple(text for part in parts for text in part.texts))


def several_in(value: Any) -> Answers:
    """The answers in a cell that is meant to hold several."""
    entries = items(value := unspelled(value))
    if isinstance(value, dict) and len(value) == 1 and _all_numbers(value):
        ((key, number),) = value.items()
        if key in _ANSWER_KEYS and not key.startswith("answer"):
            raise _votes_or_answer(value, key, number)
    return answers_in(entries)


def _all_numbers(value: dict[str, Any]) -> bool:
    return all(_COUNT.fullmatch(str(number)) for number in value.values())


def _votes_or_answer(value: dict[str, Any], key: str, number: Any) -> ValueError:
    return ValueError(
        f"{value!r:.60} may be votes for {key!r}, or the answer {number}. "
        f'Write [["{key}", {number}], ...] for votes, or the answer alone.'
    )


def _is_tally(value: dict[str, Any], key: str | None) -> bool:
    """Whether each key is an answer with its number, though one may look like a usual `key`."""
    if not (numbers := _all_numbers(value)) or not key:
        return numbers
    details = [bool(_DETAIL.fullmatch(other)) for other in value if other != key]
    if key.startswith("answer") or all(details):
        return False
    if any(details):
        raise _votes_or_answer(value, key, value[key])
    return True


def _weighted(item: Any) -> Sequence[Any]:
    """An answer and its weight, from `["plum", 3]` or `{"answer": "plum", "count": 3}`."""
    if isinstance(item, dict) and (weights := sorted(WEIGHT_KEYS & item.keys())):
        item = [next((item[key] for key in _ANSWER_KEYS if key in item), None), item[weights[0]]]
    paired = isinstance(item, list) and len(item) == 2 and isinstance(item[0], str)
    return item if paired and _COUNT.fullmatch(str(item[1])) else ()


def _in_dict(value: dict[str, Any]) -> Answers:
    """Answers under a usual key, answers beside their weights, or a weight for each answer."""
    texts, weights = list(value), list(value.values())
    key = next((key for key in _ANSWER_KEYS if key in value), None)
    if not _is_tally(value, key):
        if any(value.get(flag) in (False, "false") for flag in _CORRECT_KEYS):
            return Answers()  # A quiz's wrong choice.
        if beside := value.get("weights", value.get("scores")):
            texts, weights = value.get(key or "ids") or [], beside
        elif key:
            return answers_in(value[key])
    try:
        pairs = [(cell_text(t), float(w)) for t, w in zip(texts, weights, strict=True) if float(w)]
        if all(0 < weight <= 1 for _, weight in pairs):
            return Answers(tuple(text for text, _ in pairs), tuple(w for _, w in pairs))
        if all(w.is_integer() and 0 < w <= _MOST_VOTES for _, w in pairs):
            return Answers(tuple(text for text, count in pairs for _ in range(int(count))))
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"{value!r:.60} does not say which part is the answer. Put the answer alone in its "
        "column, or keep the cell's text with --columns verbatim=HEADING."
    )


def _parse(cell: str) -> Any:
    """Python's own parser would join NumPy's `['a' 'b']` into one text, and respell `2.50`."""
    stack: list[tuple[str, list[Any]]] = [("", [])]  # each open bracket, and what it holds
    position = 0
    try:
        while token := _TOKEN.match(cell, position):
            position = token.end()
            if ":" in token["gap"]:
                stack[-1] = (":", stack[-1][1])  # A dict, where braces alone are a set.
            if token["open"]:
                stack.append((token["open"], []))
            elif token["close"]:
                closed = _collection(*stack.pop())
                stack[-1][1].append(closed)
            elif token["text"]:
                stack[-1][1].append(_unquoted(token["text"]))
            elif word := token["number"] or token["word"]:
                stack[-1][1].append(None if word[0] in "Nn" else word.lower())
        ((_, (value,)),) = stack
        if position == len(cell):
            return value
    except (IndexError, SyntaxError, TypeError, ValueError):
        pass
    raise ValueError(f'{cell:.60} is not a list of texts. Write ["a", "b"] or a | b.')


def _collection(opening: str, values: list[Any]) -> Any:
    if opening == ":":
        return dict(zip(map(str, values[::2]), values[1::2], strict=True))
    return values if len(opening) == 1 else values[0]


def _unquoted(token: str) -> str | bytes:
    if "\\" not in token and token[0] in "'\"":
        return token[1:-1]
    try:
        text = json.loads(token)
    except ValueError:
        with warnings.catch_warnings(action="ignore"):  # about escapes that Python does not know
            text = ast.literal_eval(token)
    return text if isinstance(text, bytes) else text.encode().decode()  # Refuses half an emoji.
