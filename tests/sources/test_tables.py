import csv
import datetime
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.questions import read_questions
from tests.properties import seeded
from tests.sources.question_files import HEADER, as_csv, rows_of, save, workbook

ROWS = [
    ["a/café.jpg", "What is on the table, exactly?", "crème brûlée"],
    ["b.jpg", 'What does the "sign" say; anything?', "None"],
    ["c.jpg", "¿Qué año?", "NA"],
    ["d.jpg", "Which agent’s car costs 5 €?", "007"],
    ["d.jpg", "Which version?", "1.0"],
]


CLEAN = as_csv([HEADER, *ROWS])
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
SAVED = {
    "clean.csv": CLEAN,
    "semicolons.csv": as_csv([["sep=", ""], HEADER, *ROWS], delimiter=";"),
    "tabs.tsv": as_csv([HEADER, *ROWS], delimiter="\t"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.txt": CLEAN.encode("utf-16"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "decomposed.csv": unicodedata.normalize("NFD", CLEAN).replace(" ", "\xa0"),
    "headings.csv": as_csv([[" Image Name", "QUESTION ", "Answer"], *ROWS]),
    "titled.csv": '"Spring" survey\n\n' + as_csv([HEADER, [], ROWS[0], ["", " ", ""], *ROWS[1:]]),
    "joined.csv": as_csv([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "joined-marks.csv": "".join(
        "\ufeff" + as_csv([HEADER, *rows], quoting=csv.QUOTE_ALL) for rows in (ROWS[:2], ROWS[2:])
    ),
    "joined-marks.jsonl": "".join(f"\ufeff{json.dumps(row)}\n" for row in OBJECTS),
    "pandas.csv": as_csv([["", *HEADER], *([i, *row] for i, row in enumerate(ROWS))]),
    "list.json": json.dumps(OBJECTS, indent=1).encode("utf-16"),
    "wrapped.json": json.dumps({"tags": ["x"], "questions": OBJECTS}),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, OBJECTS)),
    "lines.json": "\n".join(map(json.dumps, OBJECTS)),
}


@pytest.mark.parametrize("name", SAVED)
def test_usual_ways_of_saving(tmp_path, name):
    path = save(tmp_path, SAVED[name], name)
    assert rows_of(path) == ROWS
    result = read_questions(path)
    assert (result.format, result.rule) == ("table", "plain")
    assert [question.id for question in result.questions] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("answer", "encoding"),
    [("猫", "utf-8"), ("猫", "utf-8-sig"), ("€", "utf-8"), ("ÅÄÖ", "cp1252")],
)
def test_a_table_full_of_unusual_answers(tmp_path, answer, encoding):
    rows = [["b.jpg", "What?", answer]] * 30
    assert rows_of(save(tmp_path, as_csv([HEADER, *rows]).encode(encoding))) == rows


def test_workbook_numbers_read_as_they_are_shown(tmp_path):
    shown = {"007": (7, "000"), "1.0": (1, "0.0"), "50%": (0.5, "0%"), "2.5": (2.5, "General")}
    book, path = workbook(tmp_path, [["Survey"], [], HEADER, *ROWS])
    for value, style in shown.values():
        book.active.append([9, "How much?", value])
        book.active.cell(book.active.max_row, 3).number_format = style
    book.create_sheet("Notes", 0).append(["Asked in spring"])
    book.save(path)
    assert rows_of(path) == ROWS + [["9", "How much?", text] for text in shown]
    assert read_questions(path).questions[0].where == "t.xlsx, row 4"


def test_workbook_problems(tmp_path):
    book, path = workbook(tmp_path, [HEADER, ["a", "What share?", datetime.date(2024, 1, 2)]])
    book.save(path)
    with pytest.raises(UserError, match=r"row 2: .*Format the column as text"):
        read_questions(path)
    book.copy_worksheet(book.active)
    book.save(path)
    with pytest.raises(UserError, match="several sheets"):
        read_questions(path)


@pytest.mark.parametrize(
    "cells",
    [
        {"answers": '["red, white", "it\'s", 2.50]'},
        {"answers": "['red, white', \"it's\", '2.50']"},
        {"answers": "['red, white' \"it's\" '2.50']"},
        {"answers": "red, white | it's | 2.50", "answer": "red"},
        {"Answer 1": "red, white", "answer_2": "", "answer_3": "it's", "answer4": "2.50"},
    ],
)
def test_several_answers(tmp_path, cells):
    path = save(tmp_path, as_csv([["image", "question", *cells], ["a", "Q?", *cells.values()]]))
    assert rows_of(path) == [["a", "Q?", "red, white", "it's", "2.50"]]


def test_json_values_stay_as_typed(tmp_path):
    row = (
        '{"qid": 4.0, "image_id": 9, "question": "Q?", "answers": [1.10, 0, true, null], '
        '"choices": ["a", 1.10], "Answer Type": "Size"}'
    )
    (question,) = read_questions(save(tmp_path, row, "t.jsonl")).questions
    assert (question.id, question.image, question.answers) == (4, "9", ("1.10", "0", "true"))
    assert (question.choices, question.answer_type) == (("a", "1.10"), "Size")


def test_a_type_takes_its_commonest_spelling(tmp_path):
    path = save(tmp_path, "image,question,answer,answer_type\na,Q,x,SIZE\na,Q,x,Size\na,Q,x,Size")
    assert {question.answer_type for question in read_questions(path).questions} == {"Size"}


def test_missing_ids_avoid_given_ones_in_any_order_of_files(tmp_path):
    first = save(tmp_path, "qid,image,question\n,a,Q\n1,b,Q\n01,c,Q", "a.csv")
    second = save(tmp_path, "image,question\nd,Q", "b.csv")
    for paths in ([first, second], [second, first]):
        questions = read_questions(paths, need_answers=False).questions
        assert {q.image: q.id for q in questions} == {"a": 2, "b": 1, "c": "01", "d": 3}


def test_all_problems_are_reported_with_their_rows(tmp_path):
    rows = {
        "2,a,,x": "the question is empty",
        "1,a,Q,x": "the id 1 is also at t.csv, row 2",
        "3,,Q,x": "no image",
        "4,a,Q": "there is no answer",
        "5,a,Red, or blue?,red": "'red' is beyond the header",
        f"6,a,{'x' * 10_001},x": "the question has 10,001 characters",
        f"7,a,Q,{'x' * 1001}": "an answer has 1,001 characters",
        "8,a,Q,[red car]": "[red car] is not a list",
        '9,a,"Open,x\n10,a,Q,x': "a cell is not closed",
    }
    with pytest.raises(UserError, match="9 problems") as error:
        read_questions(save(tmp_path, "\n".join(["id,image,question,answers", "1,a,Q,x", *rows])))
    for number, problem in enumerate(rows.values(), 3):
        assert f"t.csv, row {number}: {problem}" in str(error.value)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "has no questions"),
        ("t.csv", "image,question,answer", "has no questions"),
        ("t.csv", "pic,text\na,Q", "no header row.*`image` column.*'pic', 'text'.*--columns"),
        ("t.csv", "image,question\na,Q\nb,Q", "^No question in .* has an answer"),
        ("t.csv", "image,question,answer,Answer\na,Q,x,y", "two columns are named"),
        ("t.xls", b"\xd0\xcf\x11\xe0\x81\x8d" * 9, "is not text"),
        ("t.csv", ("image,question\n" + "a,Что на столе?\n" * 5).encode("cp1251"), "as UTF-8"),
        ("t.xlsx", "image,question", "as a workbook"),
        ("t.json", '[\n{"image": "a"}\n{', "line 3"),
        ("t.json", '{"a": 1}', "one list of questions"),
        ("t.jsonl", '{"image": "a"}\n[1]\n{', r"(?s)line 1: .*`question`.*line 2.*line 3"),
    ],
)
def test_files_that_cannot_be_read(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read_questions(save(tmp_path, content, name))


def test_a_long_cell_leaves_the_csv_modules_limit_alone(tmp_path):
    limit = csv.field_size_limit()
    path = save(tmp_path, f"image,question,answer,note\na,Q,x,{'n' * (limit + 1)}")
    assert rows_of(path) == [["a", "Q", "x"]]
    assert csv.field_size_limit() == limit


def test_wrong_path(tmp_path):
    with pytest.raises(UserError, match=r"Cannot read .*absent\.csv"):
        read_questions(tmp_path / "absent.csv")


cells = st.text("ab ,;|\t\n\"'[]\\0.é猫😀", min_size=1, max_size=12).map(str.strip).filter(bool)


@seeded
@given(
    st.lists(
        st.tuples(cells, cells, st.lists(cells, min_size=1, max_size=3)), min_size=1, max_size=4
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_survives(tmp_path, rows, delimiter, encoding):
    header = ["image", "question", "answers"]
    table = as_csv([header, *([i, q, json.dumps(a)] for i, q, a in rows)], delimiter=delimiter)
    objects = (dict(zip(header, row, strict=True)) for row in rows)
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in objects)
    for name, text in (("t.csv", table), ("t.jsonl", lines)):
        path = save(tmp_path, text.encode(encoding), name)
        assert rows_of(path) == [[image, text, *answers] for image, text, answers in rows]


@seeded
@given(st.sampled_from(list(SAVED)), st.integers(0, 300), st.integers(0, 9), st.binary(max_size=3))
def test_damage_gives_a_message_or_usable_questions(tmp_path, name, start, length, noise):
    data = save(tmp_path, SAVED[name], name).read_bytes()
    try:
        rows = rows_of(save(tmp_path, data[:start] + noise + data[start + length :], name))
    except UserError as error:
        assert name in str(error)
    else:
        assert all(len(row) == 3 and all(row) for row in rows)
