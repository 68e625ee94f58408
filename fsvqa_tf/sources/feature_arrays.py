"""One .npz (MCAN, OpenVQA, ROSITA) or .npy (MMF) file for each image."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from fsvqa_tf.sources.archives import Member
from fsvqa_tf.sources.regions import MAX_REGIONS, Entry, StoredFeatures

MOST_DETECTED = 100  # regions that a detector keeps
WIDTH_STEP = 128  # Networks' widths are multiples of this,
NARROWEST = 512  # and only from here up are they likelier than a grid with as many cells.


def array_entries(member: Member) -> Iterator[Entry]:
    if not member.name.endswith("_info.npy"):  # MMF's pickle.
        yield Entry(member.name[: -len(".npz")], member.where, partial(_load, member))


def _load(member: Member) -> StoredFeatures:
    data = member.read()
    try:
        stored = np.load(io.BytesIO(data), allow_pickle=False)
    except ValueError as error:  # NumPy's message would advise running the pickle.
        raise ValueError("the file is damaged, or holds a pickle, which is never run") from error
    if isinstance(stored, np.ndarray):
        return StoredFeatures(stored)

    regions = _first(stored, "x", "features", "feat")
    if regions is None:
        raise ValueError(f"it has no array `x` or `features`, only {', '.join(stored)}")
    boxes = _first(stored, "bbox", "boxes")
    width, height = _first(stored, "image_w", "img_w"), _first(stored, "image_h", "img_h")
    size = None if width is None or height is None else (float(width.item()), float(height.item()))
    features = StoredFeatures(regions, boxes, size)

    rows, columns = features.regions.shape
    count = _first(stored, "num_bbox", "num_boxes") if boxes is None else boxes.shape[:1]
    if _values_first(rows, columns, count):
        features.regions = features.regions.T
    return features


def _values_first(rows: int, columns: int, count: Any) -> bool:
    """MCAN and OpenVQA store (values, regions), and others the reverse."""
    if count is not None:
        return np.ravel(count).tolist() == [columns] != [rows]
    if rows > MAX_REGIONS:
        return True
    rows_fit, columns_fit = rows % WIDTH_STEP == 0, columns % WIDTH_STEP == 0
    if rows <= max(columns, MOST_DETECTED) or (columns_fit and not rows_fit):
        return False
    if rows >= NARROWEST and rows_fit and not columns_fit:
        return True
    raise ValueError(
        f"it may have {rows} regions or {columns}, and needs `boxes` or `num_boxes` to tell which"
    )


def _first(arrays: Any, *names: str) -> np.ndarray | None:
    return next((arrays[name] for name in names if name in arrays.files), None)
