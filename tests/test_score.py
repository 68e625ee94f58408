import json
import subprocess
import sys

import pytest

from fsvqa_tf.errors import UserError
from fsvqa_tf.workflows.score import score
from tests.data import real


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "val.csv"
    path.write_text(
        "image,question,answer,answer_type\na,Size?,<5mm,size\nb,Size?,>5mm,size\nc,How many?,3,\n"
    )
    return path


def test_equals_the_official_tool_on_every_question():
    folder = real("metric")
    report = score(folder / "results.json", folder / "annotations.json", per_question=True)
    assert report == json.loads((folder / "expected.json").read_text())


def test_a_table_without_ids(table, tmp_path):
    answers = {3: 3, "1": "<5MM", 2: "<5mm"}
    results = tmp_path / "results.json"
    results.write_text(json.dumps([{"question_id": k, "answer": v} for k, v in answers.items()]))
    expected = {"overall": 66.67, "perAnswerType": {"size": 50.0}, "perQuestionType": {}}
    assert score(results, table) == expected


def test_daquar_answers_are_sets(tmp_path):
    path = tmp_path / "qa.txt"
    path.write_text("what is in the image1 ?\nlamp, book\n" * 3)
    report = score({1: "lamp,book", 2: "book, lamp", 3: "book"}, path, per_question=True)
    assert report["perQuestion"] == {"1": 100, "2": 100, "3": 0}


def test_results_must_cover_exactly_the_questions(table):
    with pytest.raises(UserError, match="3 problems") as error:
        score({1: "x", "1": "y", 2: "", 9: "x"}, table)
    for problem in ("1 is answered twice", "3 (val.csv, row 4) is not answered", "9 was not asked"):
        assert problem in str(error.value)


def test_swapped_arguments(table):
    with pytest.raises(UserError, match="Give the results first"):
        score(table, table)


def test_loads_no_heavy_library(table):
    code = (
        "import sys; from fsvqa_tf.workflows.score import score; "
        "score(dict.fromkeys([1, 2, 3], ''), sys.argv[1]); "
        "assert not {'tensorflow', 'keras', 'spacy', 'nltk'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, table], check=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.json", '[{"question_id": 12.0, "answer": "x"}, {"question_id": "012", "answer": "y"}]'),
        ("r.csv", "question_id,answer\n12.0,x\n012,y"),
    ],
)
def test_ids_in_results_are_read_as_the_questions_are(tmp_path, name, content):
    (questions := tmp_path / "q.csv").write_text("qid,image,question,answer\n12,a,Q,x\n012,b,Q,y")
    (tmp_path / name).write_text(content)
    assert score(tmp_path / name, questions)["overall"] == 100
