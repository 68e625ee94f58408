"""A user's text file as a string."""

import math
import unicodedata
from pathlib import Path

import charset_normalizer

from fsvqa_tf.errors import UserError

# Eight-bit code pages cannot be told apart on a few accented letters, so only one is allowed.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
OTHER_SCRIPT = 0.8  # Cyrillic or Chinese read as Windows-1252 scores more chaos than this.


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    # A table of short answers looks like noise to the library. By its defaults it refuses one
    # that is full of "€", and reads one that is full of "猫" as Windows-1252.
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    text = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if text is None or (text.encoding == "cp1252" and text.chaos > OTHER_SCRIPT):
        raise UserError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. If it is an archive, unpack "
            "it. Otherwise save it as UTF-8 text, or as .xlsx if it is a table."
        )
    return str(text)


def tidy(text: str) -> str:
    """Remove differences that cannot be seen: outer and no-break spaces, and decomposed accents."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()
