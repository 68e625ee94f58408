"""A user's text file as a string."""

import codecs
import json
import re
import unicodedata
from pathlib import Path

from fsvqa_tf.errors import UserError
from fsvqa_tf.files import read_bytes

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)

# Almost any bytes decode as Windows-1252. These are the shapes that Western text does not have.
_LETTER, _ACCENTED = "[A-Za-zÀ-ÖØ-öø-ÿŠŒŽŸšœž]", "[À-ÖØ-öø-ÿ]"
_TAIL = "[" + bytes(range(0x80, 0xC0)).decode("cp1252", "ignore") + "]"  # of a UTF-8 character
_SIGN = "[^\x00-\x7f\xa0‘’“”„«»…–—€]"
_NOT_WESTERN = re.compile(
    "|".join(
        [
            "\ufffd",
            # A character in UTF-8.
            f"[Â-Å]{_TAIL}|(?<![A-Z])[Æ-Þ]{_TAIL}|[à-ô]{_TAIL}{{2}}(?<![\xa0…][»”“])",
            # A word with no plain letter, as Chinese, Russian or Greek gives.
            f"(?<![A-Za-z\x80-\uffff])[‘“„«]?(?![ÅÄÖåäö]+\\b|££){_SIGN}{{2,}}+(?![A-Za-z])",
            f"{_ACCENTED}{{5}}|(?<![A-Za-z]){_ACCENTED}{{4}}",
            # A sign or a capital inside a word, where another code page has a letter.
            f"[ƒˆ˜¤¦¨¬¯¸‰†‡¹³]{_LETTER}|{_LETTER}[ƒˆ˜¤¦¨¬¯¸‚]|[a-z][À-ÖØ-ÞŠŒŽŸ]",
            f"{_LETTER}[¡¢£¥§±¶¼½¾¿÷”„]{_LETTER}|(?<![^\\s,;|])[’”][A-Z@-`](?![A-Za-z])",
        ]
    )
)


def read_text(path: Path, encoding: str | None = None) -> str:
    """Unicode, or the Western text that Excel saves. Any other `encoding` must be named."""
    data = read_bytes(path)
    stated = data.startswith(_BYTE_ORDER_MARKS)
    codec = encoding if encoding and not stated else json.detect_encoding(data)
    try:
        b" ".decode(codec, "replace")  # Python also has codecs that are not for text files.
    except (LookupError, UnicodeError) as error:
        raise UserError(f"There is no text encoding {encoding!r}. Check --encoding.") from error
    try:
        # Files that were joined together each bring their byte order mark.
        return data.decode(codec).replace("\n\ufeff", "\n").replace("\r\ufeff", "\r")
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(codec, "replace")
        if b"\0" in data and not (stated or encoding):
            raise UserError(
                f"{path} is not text. If it is an archive, unpack it. If it is a table, save it "
                "as .xlsx or CSV."
            ) from error
    if not (stated or encoding):
        western = data.decode("cp1252", "replace")
        if not _NOT_WESTERN.search(western):
            return western
    line = before.count("\n")
    shown = data.decode(codec, "replace").split("\n")[line].strip()
    column = len(before.rpartition("\n")[2])
    raise UserError(
        f"{path}, line {line + 1}: {shown[max(0, column - 80) : column + 40]!r} is not text in "
        f"{codec}, and its encoding is in doubt. Retype the damaged characters, save the file as "
        "UTF-8, or name its encoding: --encoding gbk, shift_jis, cp1251 or cp1252, for example."
    )


def tidy(text: str) -> str:
    """Remove differences that cannot be seen: outer and no-break spaces, and decomposed accents."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()
