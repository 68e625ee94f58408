"""One .npz (MCAN, OpenVQA, ROSITA) or .npy (MMF) file for each image."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from fsvqa_tf.sources.archives import Member
from fsvqa_tf.sources.regions import MAX_REGIONS, Entry, StoredFeatures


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

    # MCAN and OpenVQA store (values, regions), and others the reverse.
    rows, columns = features.regions.shape
    if rows > MAX_REGIONS if boxes is None else boxes.shape[:1] == (columns,) != (rows,):
        features.regions = features.regions.T
    return features


def _first(arrays: Any, *names: str) -> np.ndarray | None:
    return next((arrays[name] for name in names if name in arrays.files), None)
