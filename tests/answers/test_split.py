import json
from dataclasses import asdict

import pytest

from fsvqa_tf.answers import split
from fsvqa_tf.answers.attributes import attributes
from fsvqa_tf.answers.split import AnswerSplit, soft_labels, split_answers
from fsvqa_tf.errors import UserError


def questions(counts):
    return [[answer] for answer, count in counts.items() for _ in range(count)]


def test_attributes_are_distinct_meaningful_tokens():
    assert attributes("red  and white & red") == ("red", "white")
    assert attributes("man's t-shirt") == ("man", "'s", "t", "-", "shirt")
    assert attributes("don't") == ("n't",)


def test_soft_labels():
    votes = ["two"] * 4 + ["2", "Three", "3", "four", "the", ""]
    assert soft_labels(votes, "vqa") == {"2": 1, "3": 2 / 3, "4": 1 / 3}
    assert soft_labels(["A+"], "plain") == {"a+": 1}
    assert soft_labels(["x", "y"], "plain") == {"x": 0.5, "y": 0.5}


def test_an_answer_counts_once_a_question_and_keeps_its_commonest_spelling():
    result = split_answers([["none"] * 3 + ["0", "a"], ["Zero", "dog"]], "vqa", 2, 1)
    assert result.counts == {"0": 2, "dog": 1}
    assert result.spellings == {"0": "none", "dog": "dog"}
    assert AnswerSplit(**json.loads(json.dumps(asdict(result)))) == result


@pytest.mark.parametrize(
    ("rule", "novel"), [("any", ["red hat", "and", "car and red"]), ("composed", ["car and red"])]
)
def test_thresholds_and_novel_rules(rule, novel):
    counts = {"red": 5, "blue car": 5, "red hat": 4, "car and red": 2, "and": 2, "blue": 1}
    result = split_answers(questions(counts), "plain", 5, 2, rule)
    assert result.base == ["blue car", "red"]
    assert result.novel == novel
    assert result.rare == ["red hat", "and", "car and red", "blue"]


@pytest.mark.parametrize(
    ("counts", "thresholds"),
    [
        ({"x": 10, "y": 10}, (3, 1)),
        ({"x": 5000, "y": 5000}, (20, 5)),
        ({"x": 30_000, "y": 30_000}, (40, 10)),
        ({"x": 5000, "y": 2, "z": 1}, (2, 1)),
        ({"x": 1}, (1, 1)),
    ],
)
def test_default_thresholds_suit_the_size(counts, thresholds):
    result = split_answers(questions(counts), "plain")
    assert (result.base_min, result.novel_min) == thresholds
    assert result.base == list(counts)[:2]


def test_caps(monkeypatch):
    monkeypatch.setattr(split, "MAX_BASE", 2)
    monkeypatch.setattr(split, "RARE_CAP", 1)
    lists = questions({"v": 9, "w": 8, "x": 7, "y": 6})
    result = split_answers(lists, "plain")
    assert (result.base, result.rare, list(result.counts)) == (["v", "w"], ["x"], ["v", "w", "x"])
    assert len(split_answers(lists, "plain", base_min=3).base) == 4


@pytest.mark.parametrize(
    ("counts", "settings", "message"),
    [
        ({"x": 4}, {"base_min": 5}, "the commonest, 'x', is given for 4"),
        ({"x": 4}, {"base_min": 3, "novel_min": 3}, "must be below"),
        ({"x": 4}, {"base_min": 0}, "1 or more"),
        ({"x": 4}, {"novel_rule": "all"}, "any or composed"),
        ({"the": 4}, {}, "--normalise vqa"),
    ],
)
def test_impossible_splits(counts, settings, message):
    with pytest.raises(UserError, match=message):
        split_answers(questions(counts), "vqa", **settings)
