"""When two spellings are the same answer."""

import re
import unicodedata
from functools import lru_cache

from fsvqa_tf.errors import UserError

RULES = ("vqa", "plain")

_MARK = re.compile(r"""[;/\[\]"{}()=+\\_\-><@`,?!]""")
_DIGIT_COMMA_DIGIT = re.compile(r"[0-9],[0-9]")
_PERIOD = re.compile(r"\.(?![0-9])")
_ARTICLES = frozenset({"a", "an", "the"})
_NUMBERS = "zero one two three four five six seven eight nine ten"

# The contractions that the official scorer knows, as ending -> beginnings. It never restores
# those of "I", because it looks them up in capitals after lower-casing.
_CONTRACTIONS = {
    "'t": "ain aren can couldn didn doesn don hadn hasn haven isn mightn mustn needn oughtn shan "
    "shouldn wasn weren won wouldn",
    "'t've": "couldn hadn mightn shouldn wouldn",
    "'ve": "could might must not should they we what where who would you",
    "'d": "he how it somebody someone something there they where who you",
    "'d've": "he it she somebody someone something there they we who y'all you",
    "'ll": "how it somebody someone something they what who why y'all you",
    "'re": "there they what why you",
    "'s": "he how somebody someone that there what when where who why",
    "": "ma'am o'clock 'ow's'at 'twas y'all",
}


def _respellings() -> dict[str, str]:
    """Number words to digits, and each contraction that lacks one apostrophe to the whole."""
    words = {word: str(number) for number, word in enumerate(_NUMBERS.split())} | {"none": "0"}
    for ending, beginnings in _CONTRACTIONS.items():
        for whole in (beginning + ending for beginning in beginnings.split()):
            words |= {whole[:i] + whole[i + 1 :]: whole for i, c in enumerate(whole) if c == "'"}
    return words


_RESPELLINGS = _respellings()


@lru_cache(maxsize=1 << 18)
def normalise(text: str, rule: str) -> str:
    """The form in which answers are compared. "vqa" is the official scorer's; "plain" is `fold`."""
    if rule == "vqa":
        return _vqa(text)
    if rule == "plain":
        return fold(text)
    raise UserError(f"There is no normalising rule {rule!r}. Use {' or '.join(RULES)}.")


def fold(text: str) -> str:
    """Remove differences of letter case, Unicode form and spacing, and no others."""
    if text.isascii():
        return " ".join(text.lower().split())
    for _ in range(2):  # Folding can undo the Unicode form, and the form can bring new capitals.
        text = unicodedata.normalize("NFKC", text.casefold())
    return " ".join(text.split())


def trim(text: str) -> str:
    """All that the official scorer does to an answer when the annotators agree."""
    return text.replace("\n", " ").replace("\t", " ").strip()


def sort_items(answer: str) -> str:
    """One spelling for a comma-separated set, as DAQUAR's answers are."""
    return ", ".join(sorted({fold(item) for item in answer.split(",")} - {""}))


def _vqa(text: str) -> str:
    text = trim(text)
    grouped_digits = _DIGIT_COMMA_DIGIT.search(text)

    def replacement(mark: re.Match[str]) -> str:
        return "" if grouped_digits or f"{mark[0]} " in text or f" {mark[0]}" in text else " "

    words = _PERIOD.sub("", _MARK.sub(replacement, text)).lower().split()
    return " ".join([_RESPELLINGS.get(word, word) for word in words if word not in _ARTICLES])
