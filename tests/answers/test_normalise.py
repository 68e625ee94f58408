import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsvqa_tf.answers.normalise import RULES, normalise, sort_items
from fsvqa_tf.errors import UserError
from tests.properties import seeded

PIECES = [*"aA5.,-/ '!\n\tßİﬁ¨", "the", "dont", "Two", "é", "e\u0301", "\xa0"]
answers = st.text(max_size=12) | st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" The\tDog.\n", "dog"),
        ("t-shirt", "t shirt"),
        ("t-shirt - red", "tshirt red"),
        ("1,000-ish", "1000ish"),
        ("red,white", "red white"),
        ("3.5 p.m.", "3.5 pm"),
        ("5:20", "5:20"),
        ("None", "0"),
        ("ten or eleven", "10 or eleven"),
        ("dont know", "don't know"),
        ("two oclock", "2 o'clock"),
        ("couldnt've", "couldn't've"),
        ("im well", "im well"),
        ("its shed", "its shed"),
        ("A+", ""),
    ],
)
def test_vqa_rule(text, expected):
    assert normalise(text, "vqa") == expected


def test_plain_rule_folds_only_case_form_and_spaces():
    distinct = ["<5mm", ">5mm", "S24+", "S24", "A+", "none", "0", "café", "cafe"]
    assert len({normalise(text, "plain") for text in distinct}) == len(distinct)
    assert normalise(" CAFE\u0301\xa0 Ｓtraße ", "plain") == "café strasse"


@seeded
@given(answers, st.sampled_from(RULES))
def test_normalising_twice_changes_nothing(text, rule):
    once = normalise(text, rule)
    assert normalise(once, rule) == once
    assert normalise(f" {text}\n", rule) == once


@seeded
@given(st.text("abcéÅñЖ猫 +<1", max_size=12))
def test_plain_rule_ignores_case_and_unicode_form(text):
    other = unicodedata.normalize("NFD", text.swapcase())
    assert normalise(other, "plain") == normalise(text, "plain")


def test_a_set_has_one_spelling():
    assert sort_items("Lamp,book , lamp,") == "book, lamp"


def test_unknown_rule():
    with pytest.raises(UserError, match="vqa or plain"):
        normalise("dog", "strict")
