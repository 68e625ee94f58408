from statistics import mean

import pytest

from fsvqa_tf.answers.accuracy import accuracy


@pytest.mark.parametrize("annotators", [4, 5, 10])
def test_equals_leaving_out_each_annotator(annotators):
    for matches in range(annotators + 1):
        answers = ["dog"] * matches + [f"cat {i}" for i in range(annotators - matches)]
        subsets = (answers[:i] + answers[i + 1 :] for i in range(annotators))
        expected = mean(min(1, subset.count("dog") / 3) for subset in subsets)
        assert accuracy("dog", answers) == pytest.approx(expected)


def test_normalises_only_when_annotators_disagree():
    assert accuracy("0", ["none"] * 9 + ["none\n"]) == 0
    assert accuracy("None", ["none"] * 10) == 0
    assert accuracy(" none", ["none"] * 10) == 1
    assert accuracy("0", ["none"] * 9 + ["nothing"]) == 1


@pytest.mark.parametrize(
    ("prediction", "answers", "expected"),
    [
        ("CAFÉ  noir", ["café noir"], 1),
        ("<5mm", [">5mm"], 0),
        ("dog", ["Dog", "dog"], 1),
        ("dog", ["dog", "cat"], 1 / 2),
        ("dog", ["dog", "dog", "dog"], 1),
        ("dog", ["dog", "dog", "cat"], 2 / 3),
    ],
)
def test_few_annotators(prediction, answers, expected):
    assert accuracy(prediction, answers) == expected
