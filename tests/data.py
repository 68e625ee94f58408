"""Real data for tests. It is other people's, so it lives outside the repository."""

import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("FSVQA_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def real(name):
    """The path of a real sample; skips the calling test where the samples are absent."""
    if not (ROOT / name).exists():
        pytest.skip(f"needs the real sample {name}: set FSVQA_TEST_DATA")
    return ROOT / name
