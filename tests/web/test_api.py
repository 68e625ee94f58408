"""The JSON API and TF Serving's calls, over real HTTP."""

import base64
import csv
import io
import re
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.clients import Client
from benchmarks.drawings import plant
from fsvqa_tf import Answerer
from fsvqa_tf.files import digest
from fsvqa_tf.sources.question import Question
from fsvqa_tf.web import photos
from tests.web.conftest import serving

QUESTION = "Which plant is this?"
CACTUS, TULIP = plant("cactus", 0), plant("tulip", 0)
PREDICT = "/v1/models/vqa:predict"


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


def kept(client):
    return {path.stem for path in (client.model.folder / "lesson-photos").glob("*")}


def test_a_correction_holds_is_on_the_disk_and_can_be_undone(client):
    before = client.ask(CACTUS, QUESTION)
    assert kept(client) == set()
    [lesson] = client.teach(CACTUS, QUESTION, "SKU-1", "../../up.jpg")
    best = client.ask(CACTUS, QUESTION)[0]
    described = {"image": "up.jpg", "question": QUESTION, "answer": "SKU-1"}
    assert best["answer"] == "SKU-1"
    assert best["lessons"] == [{"id": lesson, "photo": digest(CACTUS), **described}]
    assert Answerer.load(client.model.folder).ask(CACTUS, QUESTION)[0].answer == "SKU-1"
    assert client.teach(CACTUS, QUESTION, "SKU-1") == []
    client.call("undo", lessons=[lesson])
    assert client.ask(CACTUS, QUESTION) == before


def test_a_photo_stays_while_any_lesson_needs_it(client):
    client.teach(CACTUS, QUESTION, "SKU-1")
    replacement = client.teach(CACTUS, QUESTION, "SKU-2")
    client.teach(TULIP, QUESTION, "SKU-3")
    client.call("undo", lessons=replacement)
    assert kept(client) == {digest(CACTUS), digest(TULIP)}
    client.call("rename", old="SKU-3", new="SKU-4")
    assert [lesson["answer"] for lesson in client.lessons().values()] == ["SKU-1", "SKU-4"]
    client.call("forget", answers=["SKU-4"])
    assert kept(client) == {digest(CACTUS)}
    client.teach(CACTUS, QUESTION, "SKU-2")
    assert client.delete(f"/api/photos/{digest(CACTUS)}").ok
    assert (client.lessons(), kept(client)) == ({}, set())
    assert client.get(f"/api/photos/{digest(CACTUS)}").status_code == 410


def test_spellings_of_one_answer_are_one_and_forgetting_spares_the_training(client):
    before = client.ask(TULIP, "What colour is the circle?")
    client.teach(CACTUS, QUESTION, before[0]["answer"].upper())
    client.teach(TULIP, QUESTION, before[0]["answer"])
    [answer] = {lesson["answer"] for lesson in client.lessons().values()}
    assert list(client.call("held-out")["per_answer"]) == [answer]
    client.call("forget", answers=[answer])
    assert (client.lessons(), client.ask(TULIP, "What colour is the circle?")) == ({}, before)


def test_a_forgotten_answer_also_leaves_the_lessons_where_it_came_second(client, tmp_path):
    rows = []
    for photo, votes in (CACTUS, ["navy"] * 3), (TULIP, ["zork", "zork", "navy"]):
        (tmp_path / f"{len(rows)}.jpg").write_bytes(photo)
        rows.append(Question(len(rows), f"{len(rows)}.jpg", QUESTION, tuple(votes)))
    client.model.change(lambda answerer: answerer.teach_table(rows, tmp_path))
    client.call("forget", answers=["navy"])
    assert {"navy", "zork"} & set(client.model.answerer.answers) == {"zork"}


def test_a_kept_photo_is_upright_and_has_no_metadata(client):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "SECRET camera"
    hidden = {"exif": exif, "comment": "SECRET", "xmp": b"SECRET", "icc_profile": b"SECRET"}
    Image.new("RGB", (2000, 1000), "red").save(file := io.BytesIO(), "JPEG", **hidden)
    client.teach(file.getvalue(), QUESTION, "SKU-1")
    [stored] = (client.model.folder / "lesson-photos").iterdir()
    assert Image.open(stored).size == (400, 800)
    assert not [
        p for p in client.model.folder.rglob("*.*") if p.is_file() and b"SECRET" in p.read_bytes()
    ]


def test_asking_goes_on_during_teaching_which_can_be_cancelled(client, held_teaching):
    example = {"photo": client.upload(CACTUS), "question": QUESTION, "answer": "SKU-1"}
    with ThreadPoolExecutor(1) as threads, Client(client.url) as teacher:
        call = threads.submit(teacher.post, "/api/teach", json={"examples": [example], "job": "j"})
        assert held_teaching.reached.wait(60)
        assert client.ask(TULIP, "What colour is the circle?")[0]["answer"]
        assert client.delete("/api/jobs/j").json()["total"] == 1
        held_teaching.release.set()
        assert call.result().status_code == 409
    assert (client.lessons(), kept(client)) == ({}, set())
    assert client.get("/api/jobs/j").status_code == 404


def test_a_full_queue_refuses_at_once(client, held_teaching):
    example = {"photo": client.upload(CACTUS), "question": QUESTION, "answer": "SKU-1"}

    def teach(_):
        reply = Client(client.url).post("/api/teach", json={"examples": [example]})
        if reply.status_code == 429:  # Until then none of the others can end.
            held_teaching.release.set()
        return reply.status_code

    with ThreadPoolExecutor(17) as threads:
        assert sorted(threads.map(teach, range(17))) == [200] * 16 + [429]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_input_past_a_limit_is_refused(client):
    connection = HTTPConnection(client.url.removeprefix("http://"), timeout=30)
    connection.request("POST", "/api/photos", headers={"Content-Length": str(32 * 2**20 + 1)})
    assert connection.getresponse().status == 413  # though no byte of it was sent
    connection.close()
    assert client.post("/api/ask", data=iter([b" " * 2**20] * 4 + [b" "])).status_code == 413
    Image.new("1", (11_000, 11_000)).save(huge := io.BytesIO(), "PNG")
    for data, cause in [(huge.getvalue(), "pixels"), (b"text", "not a JPEG"), (b"", "not a JPEG")]:
        reply = client.post("/api/photos", data=data)
        assert (reply.status_code, cause in reply.json()["error"]) == (400, True)
    instances = [{"image_bytes": "", "question": ""}] * 129
    assert client.post(PREDICT, json={"instances": instances}).status_code == 413


def test_only_the_latest_uploads_are_held(monkeypatch):
    monkeypatch.setattr(photos, "HELD_PHOTOS", 2)
    uploads = photos.Uploads()
    first, second, _, third = (uploads.add(CACTUS + end) for end in (b"1", b"2", b"1", b"3"))
    assert [uploads.get(upload.id) for upload in (first, second, third)] == [first, None, third]


WORDS = """photo question top examples answer answers image job lessons old new format rows csv
instances inputs image_bytes b64 signature_name from_features regions HELD"""
WORD = st.sampled_from(WORDS.split())
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=4) | WORD,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORD, inner, max_size=3),
)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(body=st.dictionaries(WORD, VALUES, max_size=3))
def test_no_json_makes_the_server_fail(server, body):
    for path in (PREDICT, *(f"/api/{name}" for name in ("ask", "undo", "rename", "table"))):
        reply = server.post(path, json=body)
        assert reply.ok or (reply.status_code < 500 and reply.json()["error"])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "elsewhere.test"}, 403),
        ({"Host": "127.0.0.1.elsewhere.test"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:10"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_other_sites_are_refused(client, headers, status):
    for path in ("/api/lessons", "/v1/models/vqa"):
        assert client.get(path, headers=headers).status_code == status


def test_no_name_becomes_a_path(client):
    for number, name in enumerate(["", "..", "/", "a\0b", "\N{POTTED PLANT}" * 999]):
        client.teach(CACTUS + bytes([number]), QUESTION, "../SKU-1", name)
    assert kept(client) == {digest(CACTUS + bytes([number])) for number in range(5)}
    for path in ("/api/photos/..%2Fmodel", "/static/..%2Fapp.py", "/api/exports/..%2F1.zip"):
        assert client.get(path).status_code in (404, 410)


def test_the_table_has_no_formulas(client):
    row = {"file": "=A1", "question": "?", "answer": "é", "predicted": "b", "score": 0.5}
    reply = client.post("/api/table", json={"format": "csv", "rows": [{**row, "status": "ok"}]})
    assert list(csv.reader(reply.content.decode("utf-8-sig").splitlines())) == [
        [*row, "status"],
        ["'=A1", "?", "é", "b", "0.5", "ok"],
    ]


def test_the_rest_example_of_the_docs_runs_unchanged(client, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/serving.md").read_text()
    example = re.search(r"## REST.*?```python\n(.*?)```", page, re.DOTALL)[1]
    port, resolve = int(client.url.rpartition(":")[2]), socket.getaddrinfo

    def to_our_port(host, asked, *rest):  # Someone's own server may have port 8501.
        assert (host, asked) == ("localhost", 8501)
        return resolve("127.0.0.1", port, *rest)

    (tmp_path / "photo.jpg").write_bytes(CACTUS)
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        patch.setenv("no_proxy", "localhost")
        patch.setattr(socket, "getaddrinfo", to_our_port)
        exec(example, {})
    answer, score = client.model.answerer.ask(CACTUS, "What is the man doing?")[0]
    assert capsys.readouterr().out == f"{answer} {score}\n"


def test_predict_gives_what_the_downloaded_export_gives(client, tmp_path):
    import tensorflow as tf

    client.teach(CACTUS, QUESTION, "SKU-1")
    version = client.post("/api/exports").json()["version"]
    assert [entry["version"] for entry in client.call("exports")["exports"]] == [version]
    archive = client.get(f"/api/exports/{version}.zip").content
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    exported = tf.saved_model.load(str(tmp_path / str(version)))

    def check(signature, tensors, columns):
        expected = exported.signatures[signature](**{k: tf.constant(v) for k, v in tensors.items()})
        request = {"signature_name": signature}
        outputs = client.post(PREDICT, json={**request, "inputs": columns}).json()["outputs"]
        assert outputs["answers"] == [
            [a.decode() for a in row] for row in expected["answers"].numpy()
        ]
        np.testing.assert_allclose(outputs["scores"], expected["scores"], atol=2e-3)
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        path = "/v1/models/vqa/versions/1:predict"
        predictions = client.post(path, json={**request, "instances": rows}).json()["predictions"]
        assert [row["answers"] for row in predictions] == outputs["answers"]

    files, questions = [CACTUS, b"no photo", TULIP], [QUESTION, QUESTION, ""]
    columns = {"image_bytes": [b64(file) for file in files], "question": questions}
    check("serving_default", {**columns, "image_bytes": files}, columns)

    inputs = exported.signatures["from_features"].structured_input_signature[1]
    rng = np.random.default_rng(0)
    regions = rng.random((2, 5, inputs["regions"].shape[-1])) * [[[1]] * 4 + [[0]], [[0]] * 5]
    image = rng.random((2, inputs["image"].shape[-1]))
    columns = {"regions": regions.tolist(), "image": image.tolist(), "question": [QUESTION] * 2}
    check("from_features", columns, columns)
    for name, bad in (
        ("regions", regions[..., 1:]),
        ("regions", regions[:, None]),
        ("image", [1, 1]),
    ):
        inputs = columns | {name: np.array(bad).tolist()}
        request = {"signature_name": "from_features", "inputs": inputs}
        assert client.post(PREDICT, json=request).status_code == 400


def test_pretrained_with_one_taught_answer_replies_in_rows_of_five(tiny_pretrained, tmp_path):
    vqa = Answerer.load("pretrained")
    vqa.teach([(CACTUS, QUESTION, "SKU-1")])
    vqa.save(tmp_path / "vqa")
    inputs = {"image_bytes": [b64(CACTUS), b64(b"no photo")], "question": [QUESTION] * 2}
    with serving(tmp_path / "vqa") as client:
        outputs = client.post(PREDICT, json={"inputs": inputs}).json()["outputs"]
    assert np.shape(outputs["answers"]) == np.shape(outputs["scores"]) == (2, 5)


def test_the_status_call(client):
    status = {"error_code": "OK", "error_message": ""}
    expected = {"model_version_status": [{"version": "1", "state": "AVAILABLE", "status": status}]}
    assert client.get("/v1/models/vqa").json() == expected
    assert client.get("/v1/models/vqa/versions/1").json() == expected
    assert client.get("/v1/models/vqa/versions/2").status_code == 404
    assert client.post("/v1/models/other:predict", json={}).status_code == 404
