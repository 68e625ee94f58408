"""WUPS (Malinowski and Fritz, 2014): credit for answers that are near the truth in WordNet."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from fsvqa_tf.answers.normalise import sort_items
from fsvqa_tf.errors import UserError

THRESHOLDS = (0.9, 0.0)


def wups(prediction: str, answers: Sequence[str], threshold: float) -> float:
    """The score, from 0 to 1, against the nearest annotator. Answers are comma-separated sets."""
    _wordnet()  # Fail on the first question, not on the first wrong answer.
    predicted = _words(prediction)
    return max(
        min(_covered(predicted, truth, threshold), _covered(truth, predicted, threshold))
        for truth in map(_words, answers)
    )


def _words(answer: str) -> list[str]:
    # WordNet spells a compound with underscores, as DAQUAR does.
    return [item.replace(" ", "_") for item in sort_items(answer).split(", ")]


def _covered(words: list[str], others: list[str], threshold: float) -> float:
    """The product of each word's best match among the others."""
    best = (max(_similarity(word, other) for other in others) for word in words)
    return math.prod(score if score >= threshold else 0.1 * score for score in best)


@lru_cache(maxsize=1 << 18)
def _similarity(word: str, other: str) -> float:
    """The best Wu-Palmer similarity over the two words' noun senses."""
    if word == other:
        return 1.0
    senses, other_senses = (_wordnet().synsets(each, pos="n") for each in (word, other))
    return max((a.wup_similarity(b) or 0.0 for a in senses for b in other_senses), default=0.0)


@cache
def _wordnet() -> Any:
    from nltk.corpus import wordnet  # Takes a second, which plain accuracy should not pay.

    try:
        wordnet.ensure_loaded()
    except LookupError as error:
        raise UserError(
            "WUPS needs WordNet, and nltk cannot find it. Run `python -m nltk.downloader wordnet`, "
            "or set NLTK_DATA to the folder that holds corpora/wordnet."
        ) from error
    return wordnet
