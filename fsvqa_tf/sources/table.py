"""A user's questions in CSV, TSV or xlsx."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.question import Question
from fsvqa_tf.sources.rows import Columns, find_columns, read_rows

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # Rows: a title and notes may stand above the header.


def read_delimited(path: Path, text: str, problems: list[str]) -> list[Question]:
    """The delimiter is the one that reveals the header."""
    stream = io.StringIO(text, newline=None)
    for delimiter in DELIMITERS:
        header = None
        with suppress(csv.Error):
            header = _find_header(csv.reader(stream, delimiter=delimiter, skipinitialspace=True))
        stream.seek(0)
        if header is not None:
            rows = _csv_rows(path, stream, delimiter, header, problems)
            return read_rows(_body(path, rows, header, problems), problems)
    raise _no_header(path, f"It begins {text.lstrip()[:80].splitlines()[0]!r}.")


def read_workbook(path: Path, problems: list[str]) -> list[Question]:
    import openpyxl  # Only workbooks should pay for this import.

    sheets = {}
    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # Some programs record a wrong size, which hides rows.
                sheets[sheet.title] = [[_as_shown(cell) for cell in row] for row in sheet.rows]
    except (OSError, KeyError, ValueError, SyntaxError, zipfile.BadZipFile) as error:
        raise UserError(f"Cannot read {path} as a workbook ({error}). Save it again.") from error

    headers = {name: row for name in sheets if (row := _find_header(sheets[name])) is not None}
    if not headers:
        raise _no_header(path, f"Its sheets are {', '.join(sheets)}.")
    if len(headers) > 1:
        raise UserError(
            f"{path} has questions on several sheets ({', '.join(headers)}). "
            "Save each sheet as a file of its own."
        )
    ((name, header),) = headers.items()
    return read_rows(_body(path, iter(sheets[name]), header, problems), problems)


def _find_header(rows: Iterable[Sequence[Any]]) -> int | None:
    for index, cells in enumerate(islice(rows, HEADER_WITHIN)):
        if not find_columns(tuple(map(str, cells))).missing:
            return index
    return None


def _no_header(path: Path, seen: str) -> UserError:
    return UserError(
        f"{path} has no header row with the columns `image` and `question`. {seen} "
        "Name the columns image, question and answer."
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


def _body(
    path: Path, rows: Iterator[Sequence[Any]], header: int, problems: list[str]
) -> Iterator[tuple[str, Columns, Sequence[Any]]]:
    """The rows below the header, numbered as a spreadsheet shows them."""
    headings = [str(cell) for cell in next(islice(rows, header, None))]
    while headings and not headings[-1].strip():
        headings.pop()
    columns, width = find_columns(tuple(headings)), len(headings)
    if columns.repeated:
        raise UserError(
            f"{path.name}, row {header + 1}: two columns are named {columns.repeated[0]!r}. Rename "
            "one. Several annotators' answers go in answer_1, answer_2 and so on."
        )
    for number, cells in enumerate(rows, header + 2):
        where = f"{path.name}, row {number}"
        filled = [index for index, cell in enumerate(cells) if str(cell).strip()]
        if not filled or cells[:width] == headings:  # Files joined together repeat the header.
            continue
        if filled[-1] >= width:
            problems.append(
                f"{where}: {cells[filled[-1]]!r:.60} is beyond the header's {width} columns. Name "
                "its column, or put quotation marks around a cell that holds the delimiter."
            )
        else:
            yield where, columns, [*cells, *[""] * (width - len(cells))]


def _as_shown(cell: Any) -> Any:
    """A number as the sheet shows it: 007, 1.0 and 50% are stored as 7, 1 and 0.5."""
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else value
    shape = re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format)
    if shape is None:
        return str(value) if isinstance(value, int) else f"{value:.15g}"
    return format(value, f"0{len(shape[0])}.{len(shape[2] or '')}{shape[3] or 'f'}")
