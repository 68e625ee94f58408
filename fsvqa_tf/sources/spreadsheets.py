"""Writes rows as a CSV file or a workbook, in which users' text stays text."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from fsvqa_tf.destinations import check_file
from fsvqa_tf.errors import UserError
from fsvqa_tf.files import PathLike, atomic, digest, storable

Cell = str | int | float | None
SUFFIXES = (".csv", ".xlsx")
SHEET_ROWS = 1_048_576
EXACT_BELOW = 10**15  # A spreadsheet keeps 15 digits of a number.

# What a spreadsheet would run, after any guards, so that adding one can always be undone.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*(?![-+][0-9]+(?:\.[0-9]+)?\Z)[-=+@＝＋－＠])")
# What XML cannot hold, and text that looks like the escape for it (ECMA-376, 22.9.2.19).
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def table_bytes(headings: Sequence[str], rows: Iterable[Sequence[Cell]], suffix: str) -> bytes:
    """The contents of a ".csv" or ".xlsx" file. No text in it can run as a formula.

    >>> table_bytes(["file", "answer"], [["a.jpg", "=1+1"]], ".csv").decode("utf-8-sig").split()
    ['"file","answer"', '"a.jpg","\\'=1+1"']
    """
    table = [headings, *rows]
    return _csv_bytes(table) if _kind(suffix) == ".csv" else _workbook_bytes(table)


def write_table(
    path: PathLike,
    headings: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    optional: Collection[str] = (),
) -> None:
    """Write `table_bytes` by the suffix of `path`, if `check_table_path` allows it."""
    path = Path(path)
    check_table_path(path, headings, optional)
    contents = table_bytes(headings, rows, path.suffix)
    with atomic(path) as scratch:
        scratch.write_bytes(contents)


def check_table_path(
    path: PathLike, headings: Sequence[str], optional: Collection[str] = ()
) -> None:
    """`path` must be free, or hold a table of ours with these headings, `optional` ones aside."""
    path = Path(path)
    read = _own_csv_headings if _kind(path.suffix) == ".csv" else _own_workbook_headings

    def is_ours(path: Path) -> bool:
        try:
            return {*read(path), *optional} == {*headings, *optional}
        except Exception:  # Anyone's file fails with the error of whichever parser meets it.
            return False

    check_file(path, is_ours, "an unedited table of this kind that fsvqa wrote")


def unguarded(cell: str) -> str:
    """The text of a cell in a CSV file that we wrote."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _kind(suffix: str) -> str:
    if suffix.lower() not in SUFFIXES:
        raise UserError(f"A table's name ends in .csv or .xlsx, not {suffix!r}. Change it.")
    return suffix.lower()


def _csv_bytes(table: Iterable[Sequence[Cell]]) -> bytes:
    """Excel takes a file for UTF-8 only by its byte order mark."""
    stream = io.StringIO()
    csv.writer(stream, quoting=csv.QUOTE_ALL).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in table
    )
    return stream.getvalue().encode("utf-8-sig", "replace")


def _own_csv_headings(path: Path) -> list[str]:
    """A spreadsheet that saves the file again drops our needless quotation marks."""
    data = path.read_bytes()
    rows = list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    table = [[unguarded(cell) for cell in row] for row in rows]
    return table[0] if _csv_bytes(table) == data else []


def _workbook_bytes(table: Sequence[Sequence[Cell]]) -> bytes:
    import openpyxl  # Only workbooks should pay for this import.
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    if len(table) > SHEET_ROWS:
        raise UserError(f"A sheet holds {SHEET_ROWS:,} rows, not {len(table):,}. Write a .csv.")
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("Table")
    sheet.freeze_panes = "A2"
    for number, column in enumerate(zip(*table[:100], strict=True), 1):
        width = min(60, 3 + max(len(str(cell)) for cell in column))
        sheet.column_dimensions[get_column_letter(number)].width = width
    for row in table:
        cells = [WriteOnlyCell(sheet, _sheet_value(value)) for value in row]
        for cell in cells:
            if isinstance(cell.value, str):
                cell.data_type, cell.number_format = "s", "@"  # Even after someone edits it.
        sheet.append(cells)
    workbook.save(file := io.BytesIO())
    with zipfile.ZipFile(file, "a") as archive:
        archive.comment = _seal(archive)
    return file.getvalue()


def _sheet_value(value: Cell) -> Cell:
    if isinstance(value, str):
        return _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", storable(value)) or None
    return str(value) if isinstance(value, int) and abs(value) >= EXACT_BELOW else value


def _seal(archive: zipfile.ZipFile) -> bytes:
    return f"fsvqa-tf {digest([member.CRC for member in archive.infolist()])}".encode()


def _own_workbook_headings(path: Path) -> list[str]:
    """Any edit changes the archive's checksums, which its comment records."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if archive.comment != _seal(archive):
            return []
    with closing(openpyxl.load_workbook(path, read_only=True)) as workbook:
        return list(next(workbook.active.values))
