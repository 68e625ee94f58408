"""BAN's HDF5 files, whose image ids are in a pickled dict beside them."""

import io
import pickle
from collections.abc import Iterator
from functools import cache, partial
from pathlib import PurePosixPath
from typing import Any, NoReturn

import numpy as np

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.archives import Member
from fsvqa_tf.sources.regions import Entry, StoredFeatures


class _PlainData(pickle.Unpickler):
    """Reads numbers, text and containers. A pickle can call only what `find_class` gives it."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it would run {module}.{name}")


def hdf5_entries(member: Member) -> Iterator[Entry]:
    import h5py  # Only this format should pay for the import.

    with member.open() as stream, h5py.File(stream, "r") as file:
        if "image_features" not in file:
            raise UserError(
                f"{member.where} has no `image_features`, only {', '.join(file):.80}. "
                "Give an HDF5 file in BAN's layout."
            )
        regions = file["image_features"]
        ranges = file["pos_boxes"][:] if "pos_boxes" in file else None
        # `spatial_features` begins with the boxes as fractions; `image_bb` has them in pixels.
        box_name = next((name for name in ("spatial_features", "image_bb") if name in file), None)

        @cache
        def all_boxes() -> np.ndarray:
            # Read once: going back and forth between two arrays rewinds a compressed archive.
            return file[box_name][..., :4]

        def load(row: int) -> StoredFeatures:
            if not 0 <= row < len(regions if ranges is None else ranges):
                raise ValueError("the id file names a row that the HDF5 file lacks")
            rows = row if ranges is None else slice(*map(int, ranges[row]))
            boxes = all_boxes()[rows] if box_name else None
            return StoredFeatures(regions[rows], boxes)

        for image, row in sorted(_rows(member).items(), key=lambda item: item[1]):
            yield Entry(str(image), f"{member.where}, index {row}", partial(load, row))


def _rows(member: Member) -> dict[Any, int]:
    ids = member.beside(f"{PurePosixPath(member.name).stem}_imgid2idx.pkl")
    try:
        data = ids.read()
    except (KeyError, FileNotFoundError) as error:
        raise UserError(
            f"{member.where} holds no image ids, and {ids.where} is missing. Put it there."
        ) from error
    mend = "It must be a plain dict from image id to row number."
    try:
        rows = _PlainData(io.BytesIO(data), encoding="utf-8").load()
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UserError(f"{ids.where} is refused: {error}. {mend}") from error
    if not isinstance(rows, dict) or not all(isinstance(row, int) for row in rows.values()):
        raise UserError(f"{ids.where} is refused. {mend}")
    return rows
