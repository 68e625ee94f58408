import json

import numpy as np
import pytest
import tensorflow as tf

from fsvqa_tf.cli.main import main
from fsvqa_tf.cli.parser import parse
from tests.tables import read_table, write_table
from tests.workflows.running import finish, refused, run, start

COLOURS = "Which colours are there?"
OWN_LAYER = """
import keras

class Mixer(keras.Layer):
    def __init__(self, width, glimpses, dropout, **kwargs):
        super().__init__(**kwargs)
        self.dense = keras.layers.Dense(width, "relu")

    def build(self, nodes_shape):
        self.dense.build(nodes_shape)

    def call(self, nodes, word_slot):
        return nodes + self.dense(nodes)
"""


def test_teach_predict_score_and_ask(capsys, scenes, model_folder, tmp_path):
    images, val, taught = scenes / "images", scenes / "val.jsonl", tmp_path / "taught"
    lessons = write_table(tmp_path / "lessons.jsonl", read_table(val)[:20])
    before = {file: file.read_bytes() for file in model_folder.iterdir()}
    teach = ["teach", model_folder, lessons, "--images", images, "--out", taught]
    report = run(capsys, *teach, "--answers", "pink hat", "--forget", "cross", "--check", val)
    assert before == {file: file.read_bytes() for file in model_folder.iterdir()}
    assert run(capsys, "info", taught)["examples_of_taught"]["pink hat"] == 0
    assert "already holds a model" in refused(capsys, *teach)
    assert "never changes" in refused(capsys, *teach[:-1], model_folder, "--overwrite")

    for model, when in ((model_folder, "before"), (taught, "after")):
        results = tmp_path / f"{when}.json"
        assert (
            main(list(map(str, ["predict", model, val, "--images", images, "--out", results]))) == 0
        )
        assert run(capsys, "score", results, val)["overall"] == report[f"accuracy_{when}"]
    first = read_table(val)[0]
    answers = run(capsys, "ask", taught, images / first["image"], first["question"])
    assert answers[0]["answer"] == json.loads(results.read_text())[0]["answer"]
    assert [a["score"] for a in answers] == sorted((a["score"] for a in answers), reverse=True)


def test_mistakes_exit_with_2_and_name_their_cause(capsys, scenes, records, model_folder, tmp_path):
    table = write_table(
        tmp_path / "q.jsonl", [{"image": "val00000", "question": " ", "answer": "a"}]
    )
    out = ["--out", tmp_path / "out"]
    assert "q.jsonl, line 1" in refused(
        capsys, "prepare", "--train", table, "--images", scenes, *out
    )
    assert "nowhere" in refused(capsys, "train", tmp_path / "nowhere", *out)
    assert "gone.jpg" in refused(capsys, "ask", model_folder, "gone.jpg", COLOURS)
    assert "not a model folder" in refused(capsys, "train", records.path, "--out", tmp_path)
    assert "--overwrite" in refused(capsys, "train", records.path, "--out", model_folder)
    assert "cnn-fixed" in refused(capsys, "train", records.path, "--model", "dppnet", *out)
    assert "no head 'x'" in refused(capsys, "fewshot", model_folder, records.path, "--heads", "x")
    assert "one of the inputs" in refused(
        capsys, "ask", model_folder, table, COLOURS, "--plot", table
    )
    assert "need a question file" in refused(
        capsys, "teach", model_folder, "--answers", "a", table, "--images", scenes, *out
    )
    assert [path.name for path in tmp_path.iterdir()] == ["q.jsonl"]


def test_records_that_hold_out_the_models_training_photos_are_refused(capsys, scenes, model_folder):
    files = [
        "--train",
        scenes / "val.jsonl",
        "--val",
        scenes / "train.jsonl",
        "--images",
        scenes / "images",
    ]
    run(capsys, "prepare", *files, "--encoder", "pixels", "--out", scenes / "swapped")
    assert "holds out" in refused(capsys, "fewshot", model_folder, scenes / "swapped")


def test_help_and_score_do_not_import_tensorflow(scenes, tmp_path):
    results = [
        {k: row[k] for k in ("question_id", "answer")} for row in read_table(scenes / "val.jsonl")
    ]
    (tmp_path / "results.json").write_text(json.dumps(results))
    for arguments in (["--help"], ["score", tmp_path / "results.json", scenes / "val.jsonl"]):
        ((printed, imports),) = finish(start("-X", "importtime", "-m", "fsvqa_tf", *arguments))
        assert "tensorflow" not in imports and "fsvqa_tf.cli" in imports
    assert "overall: 100" in printed


def test_an_own_layer_from_training_through_fewshot_to_export(capsys, scenes, records, tmp_path):
    module, model = tmp_path / "my_layers.py", tmp_path / "model"
    module.write_text(OWN_LAYER)
    own, photo = ["--import", module], scenes / "images" / "val00000.png"
    size = ["--epochs", 1, "--width", 16]
    run(capsys, "train", records.path, "--out", model, *size, "--question-graph", "Mixer", *own)
    rows = run(capsys, "fewshot", model, records.path, "--shots", 1, "--seeds", 1, *own)
    assert {"head", "shots", "top1", "top5", "top1_std", "answers", "questions"} <= rows[0].keys()
    best = run(capsys, "ask", model, photo, COLOURS, *own)[0]

    without = start("-m", "fsvqa_tf", "ask", model, photo, COLOURS)
    with_it = start("-m", "fsvqa_tf", "export", model, "--out", tmp_path / "served", *own)
    (message,) = finish(without, status=2)[0][1].splitlines()  # and no start-up noise
    assert "Mixer is not loaded" in message
    served = tf.saved_model.load(finish(with_it)[0][0].strip())
    inputs = {"image_bytes": tf.constant([photo.read_bytes()]), "question": tf.constant([COLOURS])}
    reply = served.signatures["serving_default"](**inputs)
    assert reply["answers"].numpy()[0, 0].decode() == best["answer"]
    assert reply["scores"].numpy()[0, 0] == pytest.approx(best["score"], abs=1e-3)


def test_imported_features_and_a_glove_file(capsys, tmp_path):
    """The answer is written in one of each image's varying number of regions."""
    rng, rows = np.random.default_rng(0), []
    (tmp_path / "features").mkdir()
    for index in range(150):
        regions = rng.random((rng.integers(2, 9), 24)).astype("float32")
        regions[0, index % 3] += 5
        boxes = np.tile(np.float32([1, 1, 5, 5]), (len(regions), 1))
        np.savez(
            tmp_path / f"features/{index}.jpg.npz", x=regions, bbox=boxes, image_w=9, image_h=9
        )
        rows.append(
            {"image": index, "question": "what is it?", "answer": ["cat", "dog", "bus"][index % 3]}
        )
    table, glove = write_table(tmp_path / "q.jsonl", rows), tmp_path / "glove.txt"
    glove.write_text("what 1 0 0\nis 0 1 0\ncat 1 1 0\ndog 1 1 .1\nbus 0 0 1\ncoach 0 .1 1\n")
    features, records, model = ["--features", tmp_path / "features"], tmp_path / "r", tmp_path / "m"
    run(capsys, "prepare", "--train", table, *features, "--out", records)
    trained = run(
        capsys,
        "train",
        records,
        "--out",
        model,
        "--width",
        16,
        "--epochs",
        9,
        "--word-vectors",
        glove,
    )
    assert trained["validation_after_training"]["overall"] > 90
    glove.unlink()
    run(capsys, "teach", model, "--answers", "coach", "--out", tmp_path / "m2")

    def coach(image):
        asking = ["ask", tmp_path / "m2", image, "what is it?", "--plot", tmp_path / "a.png"]
        return {a["answer"]: a["score"] for a in run(capsys, *asking, *features)}["coach"]

    assert coach(2) > 2 * coach(0)  # its word vector is like that of "bus", not "cat"


def test_a_flag_that_takes_several_values_may_be_repeated():
    options = parse(["teach", "m", "--forget", "a", "--out", "o", "--forget", "b", "c"])
    assert options["forget"] == ["a", "b", "c"]
    assert parse(["prepare", "--train", "a", "--train", "b", "--out", "o"])["train"] == ["a", "b"]


def test_a_reader_that_stops_early_causes_no_traceback(tmp_path):
    table = write_table(tmp_path / "q.jsonl", [{"image": "a", "question": "q?", "answer": "x"}])
    (tmp_path / "r.json").write_text('[{"question_id": 1, "answer": "x"}]')
    process = start("-m", "fsvqa_tf", "score", tmp_path / "r.json", table)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)
