"""Each folder of tests/stored was written by a release. Every later one must open it unchanged."""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

import fsvqa_tf

V1 = Path(__file__).parent / "stored" / "v1"
EXPECTED = json.loads((V1 / "expected.json").read_text())


def test_version_1_opens_and_answers_as_it_did():
    records, vqa = fsvqa_tf.Records(V1 / "records"), fsvqa_tf.Answerer.load(V1 / "model")
    records.verify()
    asked = sum(int(x["question_mask"].numpy().sum()) for x, _ in records.dataset("train"))
    assert asked == records.manifest["counts"]["train"]["base"] > 0
    seen = vqa.features(EXPECTED["image"], records.path)
    assert dict(vqa.ask(seen, EXPECTED["question"])) == pytest.approx(EXPECTED["answers"], abs=1e-4)
    vqa.teach([(seen, EXPECTED["question"], "new")])
    assert "new" in vqa.answers


def test_version_1_from_photos_answers_as_it_did_before_and_after_a_lesson(tmp_path):
    folder = V1 / "from_photos"

    def check(vqa):
        for case in json.loads((folder / "expected.json").read_text()):
            answers = vqa.ask(folder / case["image"], case["question"])
            assert dict(answers) == pytest.approx(case["answers"], abs=1e-4)
        assert {"Zorblax", "red hat"} < set(vqa.answers)

    check(vqa := fsvqa_tf.Answerer.load(folder / "model"))
    ids = vqa.teach([(folder / "val00002.png", "Who is it?", "Ada")])
    vqa.save(tmp_path / "taught")
    vqa = fsvqa_tf.Answerer.load(tmp_path / "taught")
    assert vqa.ask(folder / "val00002.png", "Who is it?")[0].answer == "Ada"
    vqa.undo(ids)
    check(vqa)


def test_a_version_2_model_opens_with_its_lessons_and_answers_as_it_did():
    vqa = fsvqa_tf.Answerer.load(V1.parent / "v2" / "model")
    for case in json.loads((V1.parent / "v2" / "expected.json").read_text()):
        answers = vqa.ask(vqa.features(case["image"], V1 / "records"), case["question"])
        assert dict(answers) == pytest.approx(case["answers"], abs=1e-4)
    assert [lesson.answer for lesson in vqa.lessons] == ["Bo", "Ada", "Cy", "red hat"]
    vqa.undo(4)
    assert [lesson.answer for lesson in vqa.lessons] == ["Ada", "Bo", "Ada", "red hat"]


def test_a_keras_file_from_0_2_0_keeps_its_optimizers_state():
    from fsvqa_tf import build_model  # noqa: F401

    optimizer = keras.saving.load_model(V1.parent / "v2" / "one_step.keras").optimizer
    assert (int(optimizer.iterations), float(optimizer.rate_scale.value)) == (1, 1)
    assert all(np.any(norm.numpy()) for norm in optimizer.norms[:3])


def test_version_2_holds_the_same_features_in_8_bits():
    half, small = fsvqa_tf.Records(V1 / "records"), fsvqa_tf.Records(V1.parent / "v2" / "records")
    small.verify()
    names = list(half.image_keys)
    for exact, coarse in zip(half.features(names), small.features(names), strict=True):
        np.testing.assert_allclose(coarse.regions, exact.regions, atol=0.012)
        np.testing.assert_array_equal(coarse.boxes, exact.boxes)


@pytest.mark.parametrize(
    ("file", "opener"), [("records/manifest.json", "Records"), ("model/model.json", "Answerer")]
)
def test_a_newer_version_is_refused_by_name(tmp_path, file, opener):
    manifest = shutil.copytree(V1, tmp_path / "newer") / file
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format_version": 99}))
    opener = getattr(fsvqa_tf, opener)
    with pytest.raises(fsvqa_tf.UserError, match="format version 99"):
        getattr(opener, "load", opener)(manifest.parent)
