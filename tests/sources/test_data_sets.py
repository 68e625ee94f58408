"""The layouts of the public data sets."""

import json

import pytest

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.questions import read_questions
from tests.data import real


def save(path, value):
    path.write_text(json.dumps(value))
    return path


def vqa_files(folder, asked, annotated):
    """Both files, from pairs of question id and image id."""
    questions = [
        {"question_id": q, "image_id": i, "question": "Is it?", "multiple_choices": ["no", "yes"]}
        for q, i in asked
    ]
    annotations = [
        {"question_id": q, "image_id": i, "answers": [{"answer": f"{q} "}]} for q, i in annotated
    ]
    return (
        save(folder / "q.json", {"info": {"year": 2017}, "questions": questions}),
        save(folder / "a.json", {"annotations": annotations, "license": {}}),
    )


def test_real_vqa_pairs_in_any_order():
    paths = sorted(real("formats/vqa_v2").iterdir())
    rows = {}
    for path in paths:
        document = json.loads(path.read_text())
        for row in document.get("questions") or document["annotations"]:
            rows.setdefault(row["question_id"], {}).update(row)
    for order in (paths, paths[::-1]):
        result = read_questions(order)
        assert (result.format, result.rule, len(result.questions)) == ("vqa", "vqa", len(rows))
        for q in result.questions:
            row = rows[q.id]
            assert (q.image, q.text) == (str(row["image_id"]), row["question"])
            assert q.answers == tuple(vote["answer"] for vote in row["answers"])
            assert (q.answer_type, q.question_type) == (row["answer_type"], row["question_type"])


def test_vqa_joins_by_id(tmp_path):
    paths = vqa_files(tmp_path, [(1, 7), (2, 7)], [("2", 7), (1, 7)])
    assert [(q.id, q.answers, q.choices) for q in read_questions(paths).questions] == [
        (1, ("1 ",), ("no", "yes")),
        (2, ("2 ",), ("no", "yes")),
    ]


def test_either_vqa_file_alone(tmp_path):
    questions, annotations = vqa_files(tmp_path, [(1, 7)], [(1, 7)])
    assert read_questions(questions, need_answers=False).questions[0].answers == ()
    assert read_questions(annotations, need_text=False).questions[0].answers == ("1 ",)
    with pytest.raises(UserError, match="Give the annotations file too"):
        read_questions(questions)
    with pytest.raises(UserError, match="Give the matching questions file"):
        read_questions(annotations)


def test_vqa_files_that_do_not_match(tmp_path):
    with pytest.raises(UserError, match="3 problems") as error:
        read_questions(vqa_files(tmp_path, [(1, 7), (2, 7)], [(1, 8), (3, 7)]))
    for problem in ("says 8", "q.json, entry 2: there is no answer", "3 is in no questions file"):
        assert problem in str(error.value)


def test_a_damaged_vqa_row_is_one_problem(tmp_path):
    with pytest.raises(UserError, match=r"^a\.json, entry 2: .*image_id"):
        read_questions(vqa_files(tmp_path, [(1, 7), (2, 7)], [(1, 7), (2, None)]))


def test_vizwiz_keeps_empty_answers(tmp_path):
    row = {"image": "v.jpg", "question": "What?", "answers": [{"answer": "tea"}, {"answer": ""}]}
    result = read_questions(save(tmp_path / "val.json", [row, row]))
    assert (result.format, result.rule) == ("vizwiz", "vqa")
    assert [(q.id, q.answers) for q in result.questions] == [(1, ("tea", "")), (2, ("tea", ""))]


def test_gqa(tmp_path):
    rows = {"0201": {"imageId": "n16", "question": "Who?", "answer": "boy", "semantic": []}}
    result = read_questions(save(tmp_path / "balanced.json", rows))
    (q,) = result.questions
    assert (result.format, q.id, q.image, q.answers) == ("gqa", "0201", "n16", ("boy",))


def test_real_cocoqa_as_a_folder_or_files():
    folder = real("formats/cocoqa/test")
    result = read_questions(folder)
    assert result == read_questions(list(folder.iterdir()))
    columns = [(folder / f"{n}.txt").read_text().split("\n") for n in ("img_ids", "answers")]
    expected = [row for row in zip(*columns, strict=True) if row[0]]
    assert [(q.image, *q.answers) for q in result.questions] == expected


def test_cocoqa_types_and_lengths(tmp_path):
    for name in ("questions", "answers", "img_ids", "types"):
        (tmp_path / f"{name}.txt").write_text("0\n1\n2\n3\n")
    result = read_questions(tmp_path)
    assert result.format == "cocoqa"
    assert [q.question_type for q in result.questions] == ["object", "number", "color", "location"]
    assert [q.answer_type for q in result.questions] == ["other", "number", "other", "other"]
    (tmp_path / "answers.txt").write_text("0\n")
    with pytest.raises(UserError, match=r"answers\.txt has 1"):
        read_questions(tmp_path)


@pytest.mark.parametrize(("split", "count"), [("train", 6795), ("test", 5673)])
def test_real_daquar(split, count):
    questions = read_questions(real(f"daquar/qa.894.raw.{split}.txt")).questions
    assert len(questions) == count
    assert {q.image for q in questions} <= {path.stem for path in real("daquar/images").iterdir()}
    assert not any(q.image in q.text for q in questions)


def test_daquar_wording_and_sets(tmp_path):
    path = tmp_path / "qa.txt"
    path.write_text("what is lit in the image3 ?\nlamp, book\n\nwhat is left of the image41 ?\n2\n")
    assert [(q.image, q.text, q.answers) for q in read_questions(path).questions] == [
        ("image3", "what is lit?", ("book, lamp",)),
        ("image41", "what is left of the image?", ("2",)),
    ]
    path.write_text("what in the image3 ?\nwhat in the image4 ?\nlamp\nbook\n")
    with pytest.raises(UserError, match=r"(?s)line 1: there is no answer.*line 4: 'book'"):
        read_questions(path)
