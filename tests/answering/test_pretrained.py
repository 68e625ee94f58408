"""The commands and the export on `pretrained`, with tiny random networks."""

import csv
import shutil
import sqlite3

import numpy as np
import pytest
from PIL import Image

import fsvqa_tf
from fsvqa_tf import Answerer
from fsvqa_tf.blip.blip import Blip
from fsvqa_tf.cli.main import main
from fsvqa_tf.encoders.checkpoint import Checkpoint
from fsvqa_tf.sources.question import Question
from tests.blip import tiny_blip
from tests.workflows.running import refused, run

pytestmark = pytest.mark.usefixtures("tiny_pretrained")
WHICH, HOW_MANY = "Which product is this?", "how many"
COLOURS = {"SKU-1041": (200, 30, 30), "=1+1": (30, 200, 30), "Zoë": (30, 30, 200)}


def draw_folders(root, count, seed):
    rng = np.random.default_rng(seed)
    for name, colour in COLOURS.items():
        (root / name).mkdir(parents=True)
        for index in range(count):
            pixels = np.clip(colour + rng.normal(0, 25, (32, 32, 3)), 0, 255).astype("uint8")
            Image.fromarray(pixels).save(root / name / f"secret-{index}.png")
    return root


@pytest.fixture(scope="module")
def products(tmp_path_factory):
    return draw_folders(tmp_path_factory.mktemp("photos") / "products", 3, seed=0)


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    return draw_folders(tmp_path_factory.mktemp("photos") / "today", 2, seed=1)


@pytest.fixture
def shop(products):
    vqa = Answerer.load("pretrained")
    vqa.teach_table(fsvqa_tf.read_folders(products, WHICH))
    return vqa


def test_with_no_lesson_it_is_blip_alone(weights, today, tmp_path, monkeypatch):
    shutil.copytree(weights / "blip-vqa-base", tmp_path / "blip")
    monkeypatch.setattr("fsvqa_tf.backbones.encoders.open_encoder", None)
    monkeypatch.setattr("fsvqa_tf.backbones.pretrained_networks.SentenceEncoder", None)
    photo, blip = next(today.rglob("*.png")), Blip(Checkpoint(str(tmp_path / "blip"), "", "BLIP"))
    read = blip.read(blip.see([photo.read_bytes()]), [HOW_MANY], [0])
    [[own]], [[log]] = blip.propose(read)
    for source in ("pretrained", tmp_path / "blip"):
        best = Answerer.load(source).ask(photo, HOW_MANY)[0]
        assert best == (own.numpy().decode(), pytest.approx(np.exp(log), rel=1e-3))
        assert best.lessons == ()

    choices = ("red", "small blue", "yes")
    asked = [Question(0, str(photo.relative_to(today)), HOW_MANY, choices=choices)]
    logs = blip.score(read, choices, [0, 0, 0]).numpy()
    [chosen] = Answerer.load("pretrained").predict(asked, today)
    assert chosen == (choices[logs.argmax()], pytest.approx(np.exp(logs.max()), rel=1e-3))


def test_a_long_job_answers_as_one_question_at_a_time_does(shop, products, monkeypatch):
    monkeypatch.setattr("fsvqa_tf.backbones.pretrained.MOST_QUESTIONS", 5)
    photos = sorted(str(path.relative_to(products)) for path in products.rglob("*.png"))
    pairs = [(photo, text) for text in (WHICH, HOW_MANY) for photo in photos]
    asked = [Question(number, *pair) for number, pair in enumerate(pairs)]
    for question, given in zip(asked, shop.predict(asked, products), strict=True):
        answer, score = shop.ask(products / question.image, question.text)[0]
        assert given == (answer, pytest.approx(score, rel=1e-2))


def test_the_three_commands(capsys, products, today, tmp_path):
    shop, table = tmp_path / "shop", tmp_path / "today.csv"
    report = run(
        capsys, "teach", "pretrained", "--folders", products, "--question", WHICH, "--out", shop
    )
    assert (report["new"], report["ids"]) == (sorted(COLOURS), list(range(1, 10)))
    assert (report["held_out"]["accuracy"], report["held_out"]["blind"]) == (100, 33.33)
    lessons = {one["id"]: one for one in run(capsys, "lessons", shop)}
    assert lessons[4] == {
        "id": 4,
        "image": "SKU-1041/secret-0.png",
        "question": WHICH,
        "answer": "SKU-1041",
    }

    photo = today / "Zoë" / "secret-0.png"
    best = run(capsys, "ask", shop, photo, WHICH, "--plot", tmp_path / "why.png")[0]
    assert best["answer"] == "Zoë" and {lessons[i]["answer"] for i in best["lessons"]} == {"Zoë"}
    assert (
        main(
            list(
                map(str, ["predict", shop, "--question", WHICH, "--images", today, "--out", table])
            )
        )
        == 0
    )
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    assert len(rows) == 6 and not any(row["answer"].startswith("=") for row in rows)
    assert all(row["file"].lstrip("'").startswith(row["answer"].lstrip("'")) for row in rows)

    changes = ["--undo", 1, 2, "--rename", "sku-1041", "Oat milk", "--forget", "zoë"]
    run(capsys, "teach", shop, *changes, "--out", tmp_path / "changed")
    described = run(capsys, "info", tmp_path / "changed", "--all-answers")
    assert described["examples_of_taught"] == {"=1+1": 1, "Oat milk": 3}
    assert described["all_answers"] == ["=1+1", "Oat milk"]
    stored = b"".join(file.read_bytes() for file in (tmp_path / "changed").iterdir())
    assert b"Zo" not in sqlite3.connect(tmp_path / "changed" / "lessons.sqlite").serialize()
    assert b"=1+1/secret-0" not in stored and b"=1+1/secret-2" in stored
    assert "no lesson 77" in refused(capsys, "teach", shop, "--undo", 77, "--out", tmp_path / "x")


def test_the_lessons_that_decided_are_shown_while_their_photos_remain(shop, today):
    seen = shop.explain(today / "Zoë" / "secret-0.png", WHICH)
    assert [(one.answer, photo[:4]) for one, photo in seen.lessons] == [("Zoë", b"\x89PNG")] * 3


def test_lessons_are_refused_beside_other_weights(shop, weights, today, tmp_path, monkeypatch):
    shop.save(tmp_path / "shop")
    tiny_blip(shutil.copytree(weights, tmp_path / "other") / "blip-vqa-base", seed=1)
    monkeypatch.setenv("FSVQA_WEIGHTS", str(tmp_path / "other"))
    with pytest.raises(fsvqa_tf.UserError, match="taught with other weights"):
        Answerer.load(tmp_path / "shop")


def test_the_teaching_benchmark(capsys, shop, products, today, tmp_path):
    options = ["--question", WHICH, "--test", today, "--shots", 2, "--seeds", 2]
    [row] = run(capsys, "benchmark", "pretrained", "--folders", products, *options)
    assert (row["named"], row["all_taught"], row["nearest_mean"]) == (100, 100, 100)
    assert (row["untaught"], row["unrelated_photos"]) == (0, None)
    shop.save(tmp_path / "shop")
    assert run(capsys, "benchmark", tmp_path / "shop", "--folders", products, *options) == [row]


def test_the_papers_benchmark_refuses_it_taught_or_not(capsys, shop, records, tmp_path):
    shop.save(tmp_path / "shop")
    for model in ("pretrained", tmp_path / "shop"):
        tune = "tune", records.path, "--model-dir", model, "--out", tmp_path / "tuned", "--shots", 1
        assert "`fsvqa benchmark`" in refused(capsys, *tune)
        assert "`fsvqa benchmark`" in refused(capsys, "fewshot", model, records.path)


def test_a_tiny_table_is_learned_whole_through_the_default_encoder(
    capsys, products, today, tmp_path
):
    """Also the text tower's terms, which names that say nothing must not mislead."""
    records, model = tmp_path / "records", tmp_path / "model"
    run(capsys, "prepare", "--folders", products, "--question", WHICH, "--out", records)
    assert set(fsvqa_tf.Records(records).answers.spellings.values()) == set(COLOURS)
    run(capsys, "train", records, "--epochs", 1, "--width", 8, "--out", model)
    vqa = Answerer.load(model)
    assert len(vqa.model.training.examples) == 9 == vqa.model.backbone.bank.counts.sum()
    photos = sorted(today.rglob("*.png"))
    assert [best.answer for best, *_ in vqa.ask_each(photos, WHICH)] == [
        p.parent.name for p in photos
    ]

    assert vqa.model.backbone.means.reads_text
    vqa.teach(answers=["red circle"])
    [row] = vqa.model.backbone.added.text_vectors
    np.testing.assert_allclose(
        row, vqa.model.backbone.encoders.text.answer_vectors(["red circle"])[0], atol=0.01
    )
    assert dict(vqa.ask(photos[0], WHICH))["red circle"] > 0
