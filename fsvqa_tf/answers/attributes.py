"""An answer's attributes: the words that it is composed of (the paper's section IV-A)."""

from functools import cache, lru_cache
from typing import Any

MEANINGLESS = frozenset({"and", "is", "do", "&", "are"})


@lru_cache(maxsize=1 << 16)
def attributes(answer: str) -> tuple[str, ...]:
    """The distinct tokens of a normalised answer, in order, less the paper's five words."""
    tokens = (token.text for token in _tokeniser()(answer) if not token.is_space)
    return tuple(dict.fromkeys(token for token in tokens if token not in MEANINGLESS))


@cache
def _tokeniser() -> Any:
    import spacy  # Takes seconds, which `score` should not pay.

    # The same tokens as the trained English pipelines give, with no download.
    return spacy.blank("en").tokenizer
