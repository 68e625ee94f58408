"""A user's text file as a string."""

from pathlib import Path

import charset_normalizer

from fsvqa_tf.errors import UserError

# Eight-bit code pages cannot be told apart on a few accented letters, so only one is allowed.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    text = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS).best()
    if text is None:
        raise UserError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. If it is an archive, unpack "
            "it. Otherwise save it as UTF-8 text, or as .xlsx if it is a table."
        )
    return str(text)
