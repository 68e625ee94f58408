import sys
from types import SimpleNamespace

import pytest

from fsvqa_tf.answers import wups as module
from fsvqa_tf.answers.wups import wups
from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.question import Question
from fsvqa_tf.workflows.score import score_answers

# WordNet 3.0: dog and cat are 14 deep under carnivore, which is 12 deep.
CAT_DOG = 2 * 12 / (14 + 14)


@pytest.fixture
def wordnet():
    try:
        module._wordnet()
    except UserError:
        pytest.skip("needs WordNet: python -m nltk.downloader wordnet")


@pytest.mark.parametrize(
    ("prediction", "answers", "threshold", "expected"),
    [
        ("cat", ["dog"], 0.0, CAT_DOG),
        ("cat", ["dog"], 0.9, CAT_DOG / 10),
        ("couch", ["sofa"], 0.9, 1),
        ("cat, dog", ["dog"], 0.0, CAT_DOG),
        ("dog", ["cat, dog"], 0.0, CAT_DOG),
        ("living room", ["sitting_room"], 0.9, 1),
        ("Zzyx, dog", ["dog,zzyx"], 0.9, 1),
        ("zzyx", ["dog"], 0.0, 0),
        ("", ["dog"], 0.0, 0),
        ("cat", ["dog", "cat"], 0.9, 1),
    ],
)
def test_wups(wordnet, prediction, answers, threshold, expected):
    assert wups(prediction, answers, threshold) == pytest.approx(expected)


def test_report(wordnet):
    report = score_answers(["cat"], [Question(1, "a", "What?", ("dog",))], wups=True)
    assert report["wups"] == {"0.9": 8.57, "0.0": 85.71}


def test_missing_wordnet_says_how_to_get_it(monkeypatch):
    def absent():
        raise LookupError

    corpus = SimpleNamespace(wordnet=SimpleNamespace(ensure_loaded=absent))
    monkeypatch.setitem(sys.modules, "nltk.corpus", corpus)
    monkeypatch.setattr(module, "_wordnet", module._wordnet.__wrapped__)
    with pytest.raises(UserError, match=r"nltk\.downloader wordnet"):
        wups("dog", ["dog"], 0.9)
