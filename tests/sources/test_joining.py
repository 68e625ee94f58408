"""Questions whose answers or photos' names are kept apart from them, and rows that are left out."""

import json

import msgspec
import pytest

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.questions import read_questions
from tests.sources.question_files import rows_of, save

PLAIN = ["image,question", "a,Q", "b,Q"]
QUIZ = ["image,question,choices", "a,Q,1|2|3", "b,Q,1|2|3"]


def numbered(*parts):
    return "\n".join(map(",".join, zip(["question_id", "1", "2"], *parts, strict=True)))


def placeless(paths):
    return [msgspec.structs.replace(q, where="") for q in read_questions(paths).questions]


@pytest.mark.parametrize(
    ("asked", "given", "first"),
    [
        (QUIZ, "correct_choice_idx 1 2", ("2",)),
        (PLAIN, "answer,answer_2,answer_3,answer_type x,y,y,colour z,z,z,size", ("x", "y", "y")),
        (PLAIN, "answer_1,answer_2,answer_3 x,x,y z,z,z", ("x", "x", "y")),
        (PLAIN, "correct_answer x y", ("x",)),
        (PLAIN, "answers,answer x|y|z,B x|y|z,C", ("y",)),
        (PLAIN, "choices,answer,question_type x|y,B,kind x|y,A,kind", ("y",)),
    ],
)
def test_two_files_read_as_one(tmp_path, asked, given, first):
    files = [
        save(tmp_path, numbered(asked), "q.csv"),
        save(tmp_path, numbered(given.split()), "a.csv"),
    ]
    assert placeless(files) == placeless(save(tmp_path, numbered(asked, given.split())))
    assert placeless(files[::-1])[0].answers == first


def test_answers_in_their_own_file_are_votes_and_may_be_in_doubt(tmp_path):
    asked = save(tmp_path, numbered(PLAIN), "q.csv")
    given = save(tmp_path, "qid,answer\n1,x\n2,z\n1,y\n1,x", "a.csv")
    assert rows_of([asked, given]) == [["a", "Q", "x", "y", "x"], ["b", "Q", "z"]]
    save(tmp_path, "qid,answer\n2,z\n1,x | y", "a.csv")
    with pytest.raises(UserError, match=r"q\.csv, row 2 and a\.csv, row 3: .*verbatim=answer"):
        read_questions([asked, given])


@pytest.mark.parametrize(
    ("beside", "own"),
    [({"images": [{"id": 1, "file_name": "2.jpg"}]}, {}), ({}, {"image": "2.jpg"})],
)
def test_a_file_in_vqas_layout_may_name_its_photos(tmp_path, beside, own):
    ids = {"question_id": 5, "image_id": 1}
    row = {**ids, **own, "question": "Q", "choices": ["x", "y"]}
    asked = save(tmp_path, {**beside, "questions": [row]}, "q.json")
    (question,) = read_questions(asked, need_answers=False).questions
    assert (question.id, question.image, question.choices) == (5, "2.jpg", ("x", "y"))
    given = save(tmp_path, {"annotations": [{**ids, "answers": [{"answer": "x"}]}]})
    assert rows_of([asked, given]) == [["2.jpg", "Q", "x"]]


ROW = {"image": "a", "question": "Q", "answer": "x"}
VIZWIZ = {"image": "a", "question": "Q", "answers": [{"answer": "x"}]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "image,question,answer\na,Q,x\nb,Q, or R?,x\nc,Q,x"),
        ("t.jsonl", f'{json.dumps(ROW)}\n{{"ima\n{json.dumps(ROW)}'),
        ("t.json", [ROW, 7, ROW]),
        ("t.json", [VIZWIZ, VIZWIZ | {"question": None}, VIZWIZ]),
        ("t.txt", "what in the image1 ?\nx\nwhat in the imag2 ?\nx\nwhat in the image3 ?\nx"),
    ],
)
def test_a_row_that_cannot_be_read_keeps_its_number(tmp_path, capsys, name, content):
    asked = read_questions(save(tmp_path, content, name), skip_bad=True)
    assert [question.id for question in asked.questions] == [1, 3]
    assert capsys.readouterr().err.count(name) == 1


def test_skip_bad_lists_rows_and_keeps_the_others_ids(tmp_path, capsys):
    path = save(tmp_path, "image,question,answer\na,Q,\nb,Q,#N/A\n,Q,x\nd,Q,x")
    assert [(q.id, q.image) for q in read_questions(path, skip_bad=True).questions] == [(4, "d")]
    listed = capsys.readouterr().err
    assert all(f"t.csv, row {number}:" in listed for number in (2, 3, 4))
    with pytest.raises(UserError, match="row 3: no image"):
        read_questions(save(tmp_path, "image,question,answer\na,Q,\n,Q,x"), skip_bad=True)
