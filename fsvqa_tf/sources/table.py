"""The rows of a table with a header, and of CSV and TSV files in particular."""

import importlib.util
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import mode
from types import ModuleType
from typing import Any

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.cells import Lost
from fsvqa_tf.sources.columns import Named, find_columns, lacks, plain
from fsvqa_tf.sources.flatten import HOLDERS, Records
from fsvqa_tf.sources.reading import Reading
from fsvqa_tf.sources.results import HEADINGS, MISTAKE_HEADINGS
from fsvqa_tf.sources.spreadsheets import unguarded

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # Rows: a title and notes may stand above the header.
_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|ERROR)!)")

Cells = Sequence[Any]


def _own_csv() -> ModuleType:
    """A copy of the `csv` parser for cells as long as a photo: its limit is the whole module's."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.field_size_limit(2**31 - 1)
    return module


csv = _own_csv()


def delimited_records(path: Path, text: str, reading: Reading) -> Records:
    """The delimiter is the one that reveals the header."""
    stream = io.StringIO(text, newline=None)
    tops: dict[str, list[list[str]]] = {}
    for delimiter in DELIMITERS:
        tops[delimiter] = []
        with suppress(csv.Error):
            reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
            tops[delimiter] += islice(reader, HEADER_WITHIN)
        stream.seek(0)
    if by_position(reading.named):
        # Commas and semicolons also occur inside questions, so the rarer marks win a tie.
        delimiter = max("\t|;,", key=lambda mark: _full_rows(tops[mark], reading.named))
        tops = {delimiter: tops[delimiter]}
    for delimiter, top in tops.items():
        if (header := find_header(top, reading.named)) is not None:
            rows = _csv_rows(path, stream, delimiter, max(header, 0), reading.problems)
            return table_records(path, rows, header, reading)
    raise no_header(path, [row for top in tops.values() for row in top], reading.named)


def by_position(named: Named) -> bool:
    """Whether `--columns` counts the columns, as a table with no header needs."""
    return bool(named) and all(re.fullmatch(r"[0-9]{1,4}(,[0-9]{1,4})*", h) for _, h in named)


def _positions(named: Named) -> list[int]:
    return [int(number) for _, numbers in named for number in numbers.split(",")]


def _full_rows(rows: Iterable[Cells], named: Named) -> int:
    return sum(len(row) >= max(_positions(named)) for row in rows)


def find_header(top: Sequence[Cells], named: Named) -> int | None:
    """The header's index among a table's first rows: -1 if it needs none, None if it lacks one."""
    headings = [tuple(map(str, cells)) for cells in top[:HEADER_WITHIN]]
    if by_position(named):
        if not _full_rows(top, named):
            return None
        known = [len(find_columns(row).fields) > 1 for row in headings[:1]]
        return 0 if any(known) else _first(not find_columns(row).missing for row in headings) or -1
    columns = [find_columns(row, named) for row in headings]
    header = _first(not found.missing for found in columns)
    if header is None:
        header = _first(
            found.answers_only or ("image" in found.fields and any(map(_holds_rows, row)))
            for found, row in zip(columns, headings, strict=True)
        )
    return header


def _first(tests: Iterable[bool]) -> int | None:
    return next((index for index, passed in enumerate(tests) if passed), None)


def _holds_rows(heading: str) -> bool:
    return HOLDERS.fullmatch(plain(heading)) is not None


def no_header(path: Path, rows: Iterable[Cells], named: Named) -> UserError:
    """Shows the row that is most like a header."""
    filled = (tuple(str(cell) for cell in row if str(cell).strip()) for row in rows)

    def likeness(row: tuple[str, ...]) -> tuple[int, int]:
        return sum(len(heading) > 1 for heading in find_columns(row, named).used), len(row)

    best = max(filled, key=likeness, default=())
    missing = find_columns(best, named).missing or ["question"]
    return UserError(
        f"{path} has no header row that we know: {lacks(missing[0], (f'{h!r:.60}' for h in best))} "
        "If there is no header, count the columns: --columns image=1 question=2 answer=3."
    )


def _csv_rows(
    path: Path, stream: io.StringIO, delimiter: str, header: int, problems: list[str]
) -> Iterator[list[str]]:
    yield from islice(csv.reader(stream, delimiter=delimiter, skipinitialspace=True), header)
    # Strict from the header on, or an unclosed quotation mark would swallow the rows after it.
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = header
    while True:
        number += 1
        try:
            yield next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            problems.append(
                f"{path.name}, row {number}: a cell is not closed properly ({error}). Put the "
                "whole cell in quotation marks, and double each one inside it."
            )
            yield []


def table_records(path: Path, rows: Iterator[Cells], header: int, reading: Reading) -> Records:
    """The rows below the header, numbered as a spreadsheet shows them."""
    written = [str(cell) for cell in next(islice(rows, header, None))] if header >= 0 else []
    while written and not written[-1].strip():
        written.pop()
    headings = written
    if by_position(reading.named):
        body = list(rows)
        widths = [len(cells) for cells in body if cells]
        width = max(len(written) or mode(widths), *_positions(reading.named))
        headings, rows = [str(number + 1) for number in range(width)], iter(body)
    columns, width = find_columns(tuple(headings), reading.named), len(headings)
    if columns.repeated:
        raise UserError(
            f"{path.name}, row {header + 1}: two columns are named {columns.repeated[0]!r}. Rename "
            "one. Several annotators' answers go in answer_1, answer_2 and so on."
        )
    # Results that we wrote come back to be scored, or corrected and taught.
    guarded = path.suffix.lower() == ".csv" and tuple(headings[:4]) in (
        HEADINGS,
        MISTAKE_HEADINGS[:4],
    )
    for number, cells in enumerate(rows, header + 2):
        where = f"{path.name}, row {number}"
        # Files that were joined together repeat the header.
        if not "".join(map(str, cells)).strip() or cells[:width] == written:
            continue
        if beyond := [cell for cell in cells[width:] if str(cell).strip()]:
            fault = (
                f"{beyond[-1]!r:.60} is beyond the header's {width} columns. Name its column, "
                "or put quotation marks around a cell that holds the delimiter."
            )
            yield where, fault
        else:
            texts = map(unguarded, cells) if guarded else cells
            padded = [*map(_unless_error, texts), *[""] * width]
            yield where, dict(zip(headings, padded, strict=False))


def _unless_error(cell: Any) -> Any:
    if isinstance(cell, str) and _ERROR.fullmatch(cell):
        return Lost(cell, f"{cell} is a spreadsheet's error. Mend the formula, or type the text.")
    return cell
