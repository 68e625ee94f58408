"""Cells that do not mean what they spell: choices' marks, lists, numbered columns, spellings."""

import json

import pytest

from fsvqa_tf.answers.accuracy import accuracy
from fsvqa_tf.answers.split import soft_labels
from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.questions import read_questions
from tests.sources.question_files import HEADER, as_csv, rows_of, save

CHOICES = [["pear", "plum", "fig"], ["spade", "rake", "hoe"], ["red", "tan", "blue"]]
RIGHT = ["plum", "spade", "blue"]


def quiz(marks, heading="answer", choices=CHOICES, listed="choices"):
    rows = zip(choices, marks, strict=False)
    return [{"image": "a", "question": "Q", listed: c, heading: mark} for c, mark in rows]


def wide_quiz(headings, marks):
    rows = (["a", "Q", *c, mark] for c, mark in zip(CHOICES, marks, strict=True))
    return as_csv([["image", "question", *headings.split()], *rows])


@pytest.mark.parametrize(
    "content",
    [
        quiz([1, 0, 2]),
        quiz([2, 1, 3]),
        quiz(["1.0", "0.0", "2.0"], "label"),
        quiz("BAC"),
        quiz(["The answer is B.", "Answer: A", "Option C"]),
        quiz([1, 0, 2], "label", listed="answers"),
        quiz(RIGHT, listed="answers"),
        quiz(["(b)", "(a)", "(c)"]),
        quiz(["B. plum", "A. spade", "C. blue"]),
        quiz([1, 0, 2], "correct_choice_idx"),
        quiz(RIGHT, "correct_answer"),
        quiz("BAC", choices=[dict(zip("ABC", c, strict=True)) for c in CHOICES]),
        quiz(
            "BAC", choices=[[f"{x}: {t}" for x, t in zip("ABC", c, strict=True)] for c in CHOICES]
        ),
        quiz(
            "BAC",
            choices=[
                " ".join(f"({x}) {t}" for x, t in zip("ABC", c, strict=True)) for c in CHOICES
            ],
        ),
        quiz(
            "BAC",
            choices=[
                "\n".join(f"{x}. {t}" for x, t in zip("ABC", c, strict=True)) for c in CHOICES
            ],
        ),
        quiz([1, 0, 2], choices=list(map(str, CHOICES))),
        quiz(RIGHT, choices=list(map(", ".join, CHOICES))),
        quiz("BAC", choices=list(map(",".join, CHOICES))),
        wide_quiz("A B C answer", "BAC"),
        wide_quiz("option1 option2 option3 answer", "213"),
        wide_quiz("choice_a choice_b choice_c answer", ["choice_b", "choice_a", "choice_c"]),
        wide_quiz("answer1 answer2 answer3 correct", "213"),
        wide_quiz("answer_0 answer_1 answer_2 label", "102"),
        wide_quiz("answer_a answer_b answer_c correct_answer", RIGHT),
        [
            row | {"correct": key}
            for row, key in zip(quiz(CHOICES, "answers", listed="x"), [1, 0, 2], strict=True)
        ],
    ],
)
def test_an_answer_becomes_its_choices_text(tmp_path, content):
    questions = read_questions(save(tmp_path, content)).questions
    assert [q.answers for q in questions] == [(answer,) for answer in RIGHT]
    assert [list(q.choices) for q in questions] == CHOICES


def test_numbers_among_the_choices_are_no_indices(tmp_path):
    path = save(tmp_path, quiz([2, 0], choices=[[2, 1, 0], [1, 0, 2]]))
    assert rows_of(path) == [["a", "Q", "2"], ["a", "Q", "0"]]


def test_an_index_that_could_count_from_0_or_1(tmp_path):
    path = save(tmp_path, quiz([1, 2]))
    with pytest.raises(UserError, match=r"entry 1: 1 seems.*index0=answer or index1=answer"):
        read_questions(path)
    assert [row[2] for row in rows_of(path, columns={"index0": "answer"})] == ["plum", "hoe"]
    assert [row[2] for row in rows_of(path, columns={"index1": "answer"})] == ["pear", "rake"]
    assert len(read_questions(path, need_answers=False).questions) == 2


def test_a_count_that_the_choices_lack(tmp_path):
    with pytest.raises(UserError, match="index, or a number that the choices lack"):
        read_questions(save(tmp_path, quiz([0], choices=[[1, 2, 3]])))
    path = save(tmp_path, quiz([0], choices=[[1, 2, 3]], listed="distractors"))
    (question,) = read_questions(path).questions
    assert (question.answers, question.choices) == (("0",), ("0", "1", "2", "3"))


@pytest.mark.parametrize("marks", [["plum", "spade", "bleu"], "BAE", [1, 0, 7], ["B", "A", "A, C"]])
def test_one_stray_answer_is_reported(tmp_path, marks):
    with pytest.raises(UserError, match=r"^t.json, entry 3: the answer .* is not among"):
        read_questions(save(tmp_path, quiz(marks)))


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        ("['plum', \"it's\"]", ["plum", "it's"]),
        ("['plum' 'fig'\n 'pear']", ["plum", "fig", "pear"]),
        ("array(['plum', 'fig'], dtype=object)", ["plum", "fig"]),
        ("[np.str_('plum'), nan]", ["plum"]),
        ("('plum',)", ["plum"]),
        ("{'plum'}", ["plum"]),
        ("[{'answer': 'plum', 'answer_id': 1}, {'answer': 'fig'}]", ["plum", "fig"]),
        ('{"text": ["plum"], "answer_start": [0]}', ["plum"]),
        ('{"choices": ["plum"]}', ["plum"]),
        ("{'plum': 2, 'fig': 1}", ["plum", "plum", "fig"]),
        ("[{'text': 'fig', 'correct': False}, {'text': 'plum', 'correct': True}]", ["plum"]),
        ("[('plum', 2), ('fig', 1)]", ["plum", "plum", "fig"]),
        ("[{'answer': 'plum', 'count': 2}]", ["plum", "plum"]),
        ("{'label': 2, 'sticker': 1}", ["label", "label", "sticker"]),
        ("{'correct': 0, 'wrong': 1}", ["wrong"]),
        ("{'label': 7, 'annotator_id': 3}", ["7"]),
        ("{'answer': 7, 'round': 3}", ["7"]),
        ("[redacted]", ["[redacted]"]),
        ("(3, 4)", ["(3, 4)"]),
        ("C# major", ["C# major"]),
    ],
)
def test_a_list_or_dict_in_the_answers_cell(tmp_path, cell, answers):
    assert rows_of(save(tmp_path, as_csv([HEADER, ["a", "Q", cell]]))) == [["a", "Q", *answers]]


@pytest.mark.parametrize(
    "cell",
    [
        "[1, 2]",
        "[plum, fig]",
        "Plum#Fig",
        "plum | fig",
        "{'x': 'left', 'y': 'top'}",
        "['plum', 'fi",
    ],
)
def test_a_cell_in_doubt_is_refused_unless_verbatim(tmp_path, cell):
    path = save(tmp_path, as_csv([HEADER, ["a", "Q", cell]]))
    with pytest.raises(UserError, match=r"row 2: .*verbatim="):
        read_questions(path)
    assert rows_of(path, columns={"verbatim": "answer"}) == [["a", "Q", cell]]


def test_a_rare_mark_in_a_long_table_is_text(tmp_path):
    rows = [["a", "Q", "plum"]] * 60 + [["a", "Q", "M | L"]]
    assert rows_of(save(tmp_path, as_csv([HEADER, *rows]))) == rows


def test_true_picks_the_choice_yes(tmp_path):
    assert rows_of(save(tmp_path, quiz([True], choices=[["No", "Yes"]]))) == [["a", "Q", "Yes"]]


def test_a_numbered_answer_beside_a_question_of_another_name(tmp_path):
    path = save(tmp_path, "image,question,answer,next question,answer_2\na,Q,x,R,y")
    with pytest.raises(UserError, match="question=question,next question answer=answer,answer_2"):
        read_questions(path)
    columns = {"question": "question,next question", "answer": "answer,answer_2"}
    assert rows_of(path, columns=columns) == [["a", "Q", "x"], ["a", "R", "y"]]


def test_numbered_answers_that_never_agree_may_be_a_quiz(tmp_path):
    path = save(tmp_path, wide_quiz("answer1 answer2 answer3 note", "xyz"))
    with pytest.raises(UserError, match="choices=answer1,answer2,answer3"):
        read_questions(path)
    assert rows_of(path, columns={"votes": "answer1,answer2,answer3"})[0][2:] == CHOICES[0]


@pytest.mark.parametrize(
    ("content", "columns", "credits"),
    [
        ("answers\na,Q,plum|damson", None, [1, 1]),
        ("answers,answer\na,Q,plum|damson,damson", None, [1, 1]),
        ('answers,scores\na,Q,plum|damson,"[1, 0.3]"', None, [1, 0.3]),
        ("answer_1,answer_2,scores\na,Q,plum,damson,1|0.3", None, [1, 0.3]),
        ("answers,scores,accepted_answers\na,Q,plum|damson,0.6|0.3,plum", None, [1, 0.3]),
        ("answer,answer_2\na,Q,plum,damson", None, [1, 1]),
        ("answer,alternative_answers\na,Q,plum,damson", None, [1, 1]),
        ("answers\na,Q,plum|damson", {"votes": "answers"}, [0.5, 0.5]),
        ("answers\na,Q,plum|damson\nb,Q,fig|fig", None, [0.5, 0.5]),
        ("answer1,answer2\na,Q,plum,damson\nb,Q,fig,fig", None, [0.5, 0.5]),
        ("label\na,Q,\"{'ids': ['plum', 'damson'], 'weights': [1, 0.3]}\"", None, [1, 0.3]),
    ],
)
def test_what_each_listed_answer_earns(tmp_path, content, columns, credits):
    path = save(tmp_path, f"image,question,{content}")
    answers = read_questions(path, columns=columns).questions[0].answers
    assert [accuracy(said, answers) for said in ("Plum", "damson", "fig")] == [*credits, 0]
    assert soft_labels(answers, "plain") == {"plum": credits[0], "damson": credits[1]}


def test_every_weight_is_used_or_reported(tmp_path):
    row = {"image": "a", "question": "Q", "answers": ["plum"], "answer_scores": [0.3]}
    assert read_questions(save(tmp_path, [row])).questions[0].credits == (0.3,)
    path = save(tmp_path, [row | {"answers": ["plum", "fig", "pear"], "answer_scores": [1, 0.3]}])
    with pytest.raises(UserError, match=r"2 weights for 3 answers.*votes=answers"):
        read_questions(path)
    assert rows_of(path, columns={"votes": "answers"}) == [["a", "Q", "plum", "fig", "pear"]]


@pytest.mark.parametrize("cell", [{"label": 10}, {"label": 7, "sticker": 2, "time": 1}])
def test_a_number_that_may_be_an_answer_or_a_count(tmp_path, cell):
    with pytest.raises(UserError, match="may be votes for 'label', or the answer"):
        read_questions(save(tmp_path, [{"image": "a", "question": "Q", "answers": cell}]))


@pytest.mark.parametrize(
    ("cell", "spellings"),
    [
        ("C# | C sharp", ["C#", "C sharp"]),
        ("#1", ["#1"]),
        ("C# major", ["C# major"]),
        ("a#b; c", ["a#b", "c"]),
        ("plum#damson", ["plum", "damson"]),
    ],
)
def test_a_hash_among_accepted_spellings(tmp_path, cell, spellings):
    path = save(tmp_path, f"image,question,accepted_answers\na,Q,{cell}")
    assert rows_of(path) == [["a", "Q", *spellings]]


def test_a_hash_before_a_digit_separates_only_on_request(tmp_path):
    path = save(tmp_path, "image,question,accepted_answers\na,Q,two#2")
    with pytest.raises(UserError, match="one spelling or several"):
        read_questions(path)
    assert rows_of(path, columns={"accepted": "accepted_answers"}) == [["a", "Q", "two", "2"]]


@pytest.mark.parametrize("heading", ["correct answer", "Corrected answer", "correct"])
def test_a_correction_beside_the_answer(tmp_path, heading):
    start = f"file,question,answer,score,{heading}\na,Q,cat,0.5,Cat\nb,Q,cat,0.5,"
    assert [row[2] for row in rows_of(save(tmp_path, start))] == ["cat", "cat"]
    path = save(tmp_path, start + "dog")
    with pytest.raises(UserError, match=f"row 3: .*'dog'.*--columns answer='?{heading}"):
        read_questions(path, skip_bad=True)
    assert [row[2] for row in rows_of(path, columns={"answer": heading})] == ["Cat", "dog"]
    assert len(read_questions(path, need_answers=False).questions) == 2


def test_a_correct_answer_with_no_other_is_no_correction(tmp_path):
    path = save(tmp_path, "image,question,correct_answer\na,Q,M | L")
    assert rows_of(path) == [["a", "Q", "M | L"]]


def test_a_list_under_correct_answer_reads_as_it_does_under_answers(tmp_path):
    found = []
    for heading in ("correct_answer", "answers"):
        row = {"image": "a.jpg", "question": "What is it?", heading: ["plum", "damson"]}
        (tmp_path / "q.json").write_text(json.dumps([row]))
        found.append(read_questions(tmp_path / "q.json").questions[0].answers)
    assert found[0] == found[1] == ("plum", "damson")
    assert type(found[0]) is type(found[1])
