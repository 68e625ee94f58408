"""The layouts that people's question files have. Each folder of layouts/ has its expected rows."""

import base64
import json
import re
from pathlib import Path

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.photos import find_photos
from fsvqa_tf.sources.questions import read_questions
from fsvqa_tf.workflows.score import score
from tests.photos import encoded, picture
from tests.properties import seeded
from tests.sources.question_files import HEADER, rows_of, save

pytestmark = pytest.mark.usefixtures("cache")

LAYOUTS = Path(__file__).parent / "layouts"
EXPECTED = {
    path.parent: json.loads(path.read_text("utf-8")) for path in LAYOUTS.glob("*/expected.json")
}
NEEDS = {
    "gbk-answers": ({"encoding": "gbk"}, r"line 2: 'a\.jpg,What fruit.*--encoding"),
    "hash-alternatives": ({"columns": {"accepted": "answer"}}, "--columns accepted=answer"),
    "no-header-pipes": ({"columns": {"image": "1", "question": "3", "answer": "4"}}, "image=1"),
    "one-blank-answer": ({"skip_bad": True}, "entry 2: there is no answer.*--skip-bad"),
}


@pytest.mark.parametrize(
    "folder",
    sorted(f for f, rows in EXPECTED.items() if isinstance(rows, list)),
    ids=lambda f: f.name,
)
def test_each_sample_gives_its_rows(folder):
    files = sorted(set(folder.iterdir()) - {folder / "expected.json"})
    options, message = NEEDS.get(folder.name, ({}, ""))
    expected = [[row["image"], row["question"], *row["answers"]] for row in EXPECTED[folder]]
    for paths in [files] if folder.name == "split-answers-file" else files:
        assert rows_of(paths, **options) == expected
        if message:
            with pytest.raises(UserError, match=message):
                read_questions(paths)


@pytest.mark.parametrize("name", ["alternative-answers", "vizwiz-results"])
def test_right_results_score_100(name):
    folder = LAYOUTS / name
    assert score(folder / "results.json", folder / "questions.json")["overall"] == 100


def test_an_answer_joins_choices_that_are_all_wrong():
    (question,) = read_questions(LAYOUTS / "choices-lack-answer/questions.jsonl").questions
    assert question.choices == ("Fig.", "Lime.", "Pear.", "Plum.")


def test_an_uploaded_photo_is_found_by_its_own_name():
    folder = LAYOUTS / "label-studio-upload"
    found = find_photos(read_questions(folder / "questions.csv").questions, folder / "photos")
    assert [photo.path for photo in found.values()] == [folder / "photos/a.jpg"]


def test_a_missing_field_shows_the_headings_once(tmp_path):
    line = (LAYOUTS / "one-line-jsonl/questions.jsonl").read_text()
    for copies in (1, 40):
        with pytest.raises(UserError, match="`image` column is missing") as error:
            read_questions(save(tmp_path, line * copies, "t.jsonl"))
        assert str(error.value).count("question, answer, pid") == 1


ROWS = [["a.jpg", "What?", "plum"], ["a.jpg", "How many?", "3"], ["b.jpg", "Which?", "spade"]]
PHOTOS = {name: [row[1:] for row in ROWS if row[0] == name] for name in ("a.jpg", "b.jpg")}


def pairs(name, question="question", answer="answer"):
    return [{question: q, answer: a} for q, a in PHOTOS[name]]


def chat(name, first=lambda text: text, part=lambda text: text):
    turns = [{"role": "system", "content": part("Be brief.")}]
    for number, (question, answer) in enumerate(PHOTOS[name]):
        turns.append({"role": "user", "content": (part if number else first)(question)})
        turns.append({"role": "assistant", "content": part(answer)})
    return turns


def parts(text):
    return [{"type": "text", "text": text}]


def each(row):
    return [row(name) for name in PHOTOS]


SAME = {
    "plurals": "images,questions,answers\n" + "\n".join(map(",".join, ROWS)),
    "synonyms": "Photo File,Prompt,Ground Truth\n" + "\n".join(map(",".join, ROWS)),
    "short": "img,Q,A\n" + "\n".join(map(",".join, ROWS)),
    "turk": "WorkerId,Input.image_url,Input.question,Answer.label\n"
    + "\n".join(f"w,{','.join(row)}" for row in ROWS),
    "wide": "id,image,Question 1,Answer 1,Question 2,Answer 2\n"
    "1,a.jpg,What?,plum,How many?,3\n2,b.jpg,Which?,spade,,",
    "messages": each(lambda n: {"images": [n], "messages": chat(n, "<image>{}".format)}),
    "parts": each(
        lambda n: {"messages": chat(n, lambda t: [{"type": "image", "image": n}, *parts(t)], parts)}
    ),
    "urls": each(
        lambda n: {
            "messages": chat(
                n, lambda t: [*parts(t), {"type": "image_url", "image_url": {"url": n}}]
            )
        }
    ),
    "tags": each(
        lambda n: {"id": n, "conversations": chat(n, f"Picture 1: <img>{n}</img>\n{{}}".format)}
    ),
    "turns": each(lambda n: {"images": [n], "texts": pairs(n, "user", "assistant")}),
    "nested": each(lambda n: {"id": n, "image": n, "questions": pairs(n)}),
    "none nested": [{"image": "c", "qas": []}, *each(lambda n: {"image": n, "qas": pairs(n)})],
    "dialog": each(lambda n: {"image": n, "dialog": chat(n)}),
    "nested texts": each(lambda n: {"image": n, "questions": pairs(n, "text")}),
    "nested twice": {"data": each(lambda n: {"image": n, "parts": [{"qas": pairs(n)}]})},
    "nested by id": each(
        lambda n: {"image": n, "qa": {f"q{i}": pair for i, pair in enumerate(pairs(n))}}
    ),
    "side by side": each(
        lambda n: {
            "image": n,
            "questions": [q for q, _ in PHOTOS[n]],
            "answers": [a for _, a in PHOTOS[n]],
        }
    ),
    "by photo": {name: pairs(name) for name in PHOTOS},
    "by photo, wrapped": {name: {"qa_pairs": pairs(name)} for name in PHOTOS},
    "by id, wrapped": {
        "info": {"year": 1},
        "data": {
            f"k{i}": dict(zip(["img", "query", "label"], row, strict=True))
            for i, row in enumerate(ROWS)
        },
    },
    "photo object": [
        {"image": {"id": 7, "file_name": i}, "question": q, "answer": a} for i, q, a in ROWS
    ],
    "pandas columns": {
        h: {str(i): row[c] for i, row in enumerate(ROWS)} for c, h in enumerate(HEADER)
    },
    "pandas lists": {h: [row[c] for row in ROWS] for c, h in enumerate(HEADER)},
    "pandas index": {str(i): dict(zip(HEADER, row, strict=True)) for i, row in enumerate(ROWS)},
    "pandas split": {"columns": HEADER, "index": [0, 1, 2], "data": ROWS},
    "photos apart": {
        "images": [{"id": i, "file_name": name} for i, name in enumerate(PHOTOS)],
        "annotations": [
            {"image_id": [*PHOTOS].index(i), "question": q, "answer": a} for i, q, a in ROWS
        ],
    },
}


@pytest.mark.parametrize("name", SAME)
def test_other_layouts_give_the_same_rows(tmp_path, name):
    path = save(tmp_path, SAME[name])
    assert rows_of(path) == ROWS
    assert len({question.id for question in read_questions(path).questions}) == len(ROWS)


@pytest.mark.parametrize("who", ["annotator", "worker_id", "question_id"])
def test_a_row_for_each_annotator(tmp_path, who):
    marks = "7778" if who == "question_id" else "xyzx"
    rows = ["a,What?,plum", "a,What?,fig", "a,What?,plum", "b,What?,pear"]
    lines = [f"{who},image,question,answer", *map(",".join, zip(marks, rows, strict=True))]
    path = save(tmp_path, "\n".join(lines))
    assert rows_of(path) == [["a", "What?", "plum", "fig", "plum"], ["b", "What?", "pear"]]


def test_label_studio_choices_from_two_annotators(tmp_path):
    def annotation(choice, **more):
        result = {"from_name": "choice", "type": "choices", "value": {"choices": [choice]}}
        return {"result": [result], **more}

    done = [annotation("ripe"), annotation("raw"), annotation("rotten", was_cancelled=True)]
    task = {"id": 4, "data": {"image": "a", "question": "How?"}, "annotations": done}
    assert rows_of(save(tmp_path, [task])) == [["a", "How?", "ripe", "raw"]]


def test_columns_names_any_heading(tmp_path):
    columns = {"image": "Röntgenbild", "question": "frage", "answer": "Befund"}
    table = save(tmp_path, "Bericht\nRöntgenbild;Frage;Befund;label\na;Was?;Bruch;1")
    objects = save(tmp_path, [{"Röntgenbild": "a", "x": [{"Frage": "Was?", "Befund": "Bruch"}]}])
    for path in (table, objects):
        assert rows_of(path, columns=columns) == [["a", "Was?", "Bruch"]]
        with pytest.raises(UserError, match=r"answer=Diagnose names no column.*Befund"):
            read_questions(path, columns=columns | {"answer": "Diagnose"})
    with pytest.raises(UserError, match="no field 'foto'"):
        read_questions(table, columns={"foto": "Röntgenbild"})


def test_photos_inside_a_table_are_told_apart_by_their_content(tmp_path):
    photos = [encoded(picture(seed=seed), "PNG") for seed in range(2)]
    cells = [{"bytes": data, "path": "image.png"} for data in photos]
    classes = {"info": {"features": {"label": {"_type": "ClassLabel", "names": ["no", "yes"]}}}}
    table = pyarrow.table({"image": cells, "question": ["Is it?"] * 2, "label": [1, 0]})
    parquet.write_table(
        table.replace_schema_metadata({"huggingface": json.dumps(classes)}), tmp_path / "t.parquet"
    )
    rows = (
        f"{base64.b64encode(d).decode()}\tIs it?\t{a}"
        for d, a in zip(photos, ["yes", "no"], strict=True)
    )
    for path in (
        tmp_path / "t.parquet",
        save(tmp_path, "\n".join(["image\tquestion\tanswer", *rows])),
    ):
        asked = read_questions(path)
        found = find_photos(asked.questions, asked.images)
        assert [found[q.image].path.read_bytes() for q in asked.questions] == photos
        assert [q.answers for q in asked.questions] == [("yes",), ("no",)]


def test_the_photos_cache_is_listed_once_a_reading(tmp_path, monkeypatch):
    cells = (base64.b64encode(encoded(picture(seed=seed), "PNG")).decode() for seed in range(3))
    path = save(tmp_path, [{"image": cell, "question": "Q", "answer": "x"} for cell in cells])
    listed, glob = [], Path.glob
    monkeypatch.setattr(Path, "glob", lambda at, *more: listed.append(at) or glob(at, *more))
    folder = read_questions(path).images
    assert listed.count(folder) == 1
    (left := folder / ".a.killed.fsvqa-partial").mkdir()
    read_questions(path)
    assert not left.exists()


def test_parquet_that_names_its_photos(tmp_path):
    rows = [
        {"image": {"bytes": None, "path": i}, "question": q, "answers": [a]} for i, q, a in ROWS
    ]
    parquet.write_table(pyarrow.Table.from_pylist(rows), path := tmp_path / "t.parquet")
    assert rows_of(path) == ROWS and read_questions(path).images is None
    with pytest.raises(UserError, match="as Parquet"):
        read_questions(save(tmp_path, path.read_bytes()[:-9], path.name))


@pytest.mark.parametrize("depth", [600, 100_000])
@pytest.mark.parametrize(
    ("name", "before", "opening", "closing", "after"),
    [
        ("t.json", "", "[", "]", ""),
        ("t.json", "", '{"a":', "}", ""),
        (
            "t.jsonl",
            '{"image":"a","question":"Q","answer":"x"}\n{"image":"a","qa":',
            '[{"a":',
            "}]",
            "}",
        ),
        ("t.csv", "image,question,answers\na,Q,", "[", "]", ""),
    ],
)
def test_deep_nesting_gets_a_message(tmp_path, name, before, opening, closing, after, depth):
    path = save(tmp_path, f"{before}{opening * depth}1{closing * depth}{after}", name)
    with pytest.raises(UserError, match=name):
        read_questions(path)
    with pytest.raises(UserError, match=name):
        score(path, LAYOUTS / "text-label/questions.jsonl")


def test_nan_in_json_is_a_blank(tmp_path):
    row = {"image": "a", "question": 'Is "x": NaN?', "answers": [float("nan"), "NaN"]}
    assert rows_of(save(tmp_path, [row])) == [["a", 'Is "x": NaN?', "NaN"]]


def test_an_instruction_keeps_its_input(tmp_path):
    row = {"images": ["a"], "instruction": "Be brief.", "input": "What?", "output": "plum"}
    assert rows_of(save(tmp_path, [row])) == [["a", "Be brief.\nWhat?", "plum"]]


keys = st.sampled_from(
    re.findall(
        r"\S+",
        "image images image_id question questions q2 answer answers answer_2 choices correct id "
        "data annotations result value messages role content weights annotator columns a.jpg",
    )
)
values = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", "a", "B", "user", "['a', 1]", "[{'question': 1}]"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=5),
    max_leaves=12,
)


@seeded
@given(st.dictionaries(keys, values, max_size=5), st.booleans(), st.booleans())
def test_any_json_gives_questions_or_a_message(tmp_path, row, listed, filled):
    row = {"image": "a", "question": "Q"} | row if filled else row
    try:
        rows = rows_of(save(tmp_path, [row] if listed else row))
    except UserError as error:
        assert "t.json" in str(error)
    else:
        assert all(len(row) > 2 and row[0] and row[1] for row in rows)
