"""Folders as labels, and questions over a folder."""

import pytest

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.folders import ask_of_each, read_folders


def tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def labels(root):
    return {q.image: q.answers[0] for q in read_folders(root, "Which?").questions}


def test_each_photo_gets_every_question_and_its_folders_name(tmp_path):
    root = tree(tmp_path, "SKU-1041/1.jpg", "007/1.jpg")
    asked = read_folders(root, ["Which?", "What?", "Which? "])
    assert [(q.id, q.image, q.text, *q.answers) for q in asked.questions] == [
        (1, "007/1.jpg", "Which?", "007"),
        (2, "007/1.jpg", "What?", "007"),
        (3, "SKU-1041/1.jpg", "Which?", "SKU-1041"),
        (4, "SKU-1041/1.jpg", "What?", "SKU-1041"),
    ]
    assert (asked.images, asked.rule) == (root, "plain")


def test_what_else_a_folder_holds(tmp_path, capsys):
    silent = ["a/._1.jpg", "a/.DS_Store", "a/Thumbs.db", "__MACOSX/a/1.jpg", ".trash/1.jpg"]
    tree(tmp_path, "a/1.JPG", "a/back/1.heic", "cafe\u0301/1.png", "x.jpg", "b/film.mov", *silent)
    assert labels(tmp_path) == {"a/1.JPG": "a", "a/back/1.heic": "a", "cafe\u0301/1.png": "café"}
    said = capsys.readouterr().err
    assert all(part in said for part in (": b/film.mov.", ": b.", ": x.jpg.", "a/back/1.heic"))
    assert "MACOSX" not in said
    everything = ask_of_each(tmp_path, "Which?").questions
    assert {q.image for q in everything} == {*labels(tmp_path), "x.jpg"}
    assert not any(q.answers for q in everything)


def test_the_folder_that_unpacking_adds(tmp_path):
    assert labels(tree(tmp_path / "1", "all/a/1.jpg", "all/b/1.jpg")) == {
        "a/1.jpg": "a",
        "b/1.jpg": "b",
    }
    assert labels(tree(tmp_path / "2", "a/front/1.jpg")) == {"a/front/1.jpg": "a"}


@pytest.mark.parametrize(
    ("names", "questions", "message"),
    [
        (["1.jpg"], "Q", "no subfolders"),
        (["a/notes.txt"], "Q", "no photos: it holds only a/notes.txt"),
        (["train/a/1.jpg", "Test/a/1.jpg"], "Q", "splits, not answers"),
        (["a/caf\udce9.jpg"], "Q", "not text in UTF-8"),
        (["a/1.jpg"], [], "--question"),
        (["a/1.jpg"], ["Q", " "], "--question"),
        ([], "Q", "not a folder"),
    ],
)
def test_folders_that_cannot_be_labels(tmp_path, names, questions, message):
    with pytest.raises(UserError, match=message):
        read_folders(tree(tmp_path / "photos", *names), questions)


def test_a_link_takes_no_folders_answer(tmp_path, capsys):
    root = tree(tmp_path / "p", "fanta/1.jpg", "fanta/back/2.jpg", ".store/3.jpg", "../far/4.jpg")
    links = {"best": "fanta", "back": "fanta/back", "cola": ".store", "tea": "../far"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    assert list(labels(root).values()) == ["cola", "fanta", "fanta", "tea"]
    assert "have another answer: back, best." in capsys.readouterr().err
