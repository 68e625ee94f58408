"""Samples that are the same in every run."""

from collections.abc import Sequence

import numpy as np


def sample(rows: Sequence[int], most: int) -> list[int]:
    """At most so many of the rows, in order."""
    return sorted(np.random.default_rng(0).permutation(rows)[:most].tolist())
