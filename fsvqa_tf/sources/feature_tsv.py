"""The base64 TSV files of bottom-up attention (Anderson et al.) and of LXMERT."""

import binascii
from collections.abc import Iterator
from functools import partial

import numpy as np

from fsvqa_tf.sources.archives import Member
from fsvqa_tf.sources.regions import Entry, StoredFeatures

# The number of fields -> the fields of the image's width and height. LXMERT puts height first.
_SIZE_FIELDS = {6: (1, 2), 10: (2, 1)}


def tsv_entries(member: Member) -> Iterator[Entry]:
    with member.open() as stream:
        for number, line in enumerate(stream, 1):
            first_field = line[:4096].partition(b"\t")[0]
            if name := _unwrap(first_field).decode("utf-8-sig", "replace"):
                yield Entry(name, f"{member.where}, row {number}", partial(_decode, line))


def _decode(line: bytes) -> StoredFeatures:
    fields = [_unwrap(field) for field in line.split(b"\t")]
    if len(fields) not in _SIZE_FIELDS:
        raise ValueError(f"the row has {len(fields)} fields, not bottom-up's 6 or LXMERT's 10")
    try:
        width, height = (float(fields[index]) for index in _SIZE_FIELDS[len(fields)])
        count = int(fields[-3])
        boxes, regions = (
            np.frombuffer(binascii.a2b_base64(field, strict_mode=True), "<f4").reshape(count, -1)
            for field in fields[-2:]
        )
    except ValueError as error:
        raise ValueError(f"the row is cut short or damaged ({error})") from error
    return StoredFeatures(regions, boxes, (width, height))


def _unwrap(field: bytes) -> bytes:
    """Extractors that were written for Python 2 and run on Python 3 write b'...'."""
    field = field.strip()
    return field[2:].removesuffix(b"'") if field.startswith(b"b'") else field
