"""Which reader a file of questions or of results goes to."""

import re
from pathlib import Path

from fsvqa_tf.sources.flatten import Records
from fsvqa_tf.sources.parquet import parquet_records
from fsvqa_tf.sources.reading import Reading
from fsvqa_tf.sources.workbook import workbook_records


def binary_records(path: Path, reading: Reading) -> Records | None:
    """The rows of a workbook or a Parquet file. None for any other, which is read as text."""
    suffix = path.suffix.lower() if path.exists() else ""
    if suffix in (".xlsx", ".xlsm"):
        return workbook_records(path, reading)
    return parquet_records(path) if suffix in (".parquet", ".pq") else None


def is_json(path: Path, text: str) -> bool:
    """By its suffix, or else by its first character."""
    suffix = path.suffix.lower()
    return "json" in suffix or (
        suffix not in (".csv", ".tsv") and bool(re.match(r"\s*[\[{]", text))
    )
