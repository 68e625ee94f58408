"""Paths with no peer, each timed on a small and a large input. All return seconds by size."""

import base64
import json
import pickle
import shutil
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import fsvqa_tf
from benchmarks.answering import medians, seconds
from fsvqa_tf.sources.question import Question
from fsvqa_tf.sources.questions import read_questions

Sizes = Sequence[int]
Seconds = dict[str, list[float]]
REGIONS, DIM, SHOTS = 36, 2048, 5


def _write_tsv(folder: Path, images: np.ndarray) -> None:
    boxes = np.tile(np.float32([1, 1, 9, 9]), (images.shape[1], 1))
    with (folder / "all.tsv").open("w") as file:
        for name, regions in enumerate(images):
            arrays = (base64.b64encode(array.tobytes()).decode() for array in (boxes, regions))
            print(name, 10, 10, len(regions), *arrays, sep="\t", file=file)


def _write_npz(folder: Path, images: np.ndarray) -> None:
    for name, regions in enumerate(images):
        np.savez(folder / f"{name}.npz", x=regions)


def _write_npy(folder: Path, images: np.ndarray) -> None:
    for name, regions in enumerate(images):
        np.save(folder / f"{name}.npy", regions)


def _write_hdf5(folder: Path, images: np.ndarray) -> None:
    with h5py.File(folder / "all.hdf5", "w") as file:
        file["image_features"] = images
    (folder / "all_imgid2idx.pkl").write_bytes(pickle.dumps({i: i for i in range(len(images))}))


WRITERS = {"tsv": _write_tsv, "npz": _write_npz, "npy": _write_npy, "hdf5": _write_hdf5}


def write_features(work: Path, layout: str, count: int, dim: int) -> str:
    """Writes questions.json and its images' features, and says where those are."""
    shutil.rmtree(work, ignore_errors=True)
    features, (kind, _, archive) = work / "features", layout.partition(" in ")
    features.mkdir(parents=True)
    WRITERS[kind](features, np.random.default_rng(0).random((count, REGIONS, dim), "float32"))
    if archive:
        features = Path(shutil.make_archive(str(features), archive, features))
    rows = [{"image": i, "question": f"Is {i % 7} so?", "answer": i % 20} for i in range(count)]
    (work / "questions.json").write_text(json.dumps(rows))
    return str(features)


def _generated(work: Path, layout: str, count: int, dim: int) -> Callable[[], Any]:
    """The `prepare` that imports generated features."""
    features = write_features(work, layout, count, dim)
    return partial(fsvqa_tf.prepare, work / "questions.json", work / "records", features=features)


def importing(work: Path, sizes: Sizes, layouts: Sequence[str], dim: int) -> Seconds:
    _generated(work / "import", "npy", 50, dim)()  # loads the libraries
    return {
        layout: [seconds(_generated(work / "import", layout, count, dim)) for count in sizes]
        for layout in layouts
    }


def teaching(work: Path, sizes: Sizes) -> Seconds:
    """New answers, from imported features, so that no encoder's time hides the rest."""
    records = _generated(work / "teach", "npy", 500, DIM)()
    trained = fsvqa_tf.Answerer.load(fsvqa_tf.train(records, work / "teach/model", epochs=1))

    def measure(answers: int) -> tuple[float, float]:
        vqa = fsvqa_tf.Answerer(trained.model)
        lessons = [
            Question(i, str(i % 500), f"Is {i // 500} so?", (f"new {i // SHOTS}",))
            for i in range(SHOTS * answers)
        ]
        teach = seconds(lambda: vqa.teach_table(lessons, None, records.path))
        return teach, seconds(lambda: vqa.export(work / "teach/served"))

    measure(1)  # traces
    return dict(zip(("teach", "export"), zip(*map(measure, sizes), strict=True), strict=True))


def head(work: Path, questions: int) -> dict[str, float]:
    """Fits the head of a narrow, untrained network to so many questions with 5,000 answers."""
    rng, images = np.random.default_rng(0), questions // 50
    (features := work / "features").mkdir(parents=True)
    _write_hdf5(features, rng.random((images, 2, DIM), "float32"))
    words, answers = rng.zipf(1.3, (questions, 4)) % 9000, rng.zipf(1.2, questions) % 5000
    with (work / "questions.jsonl").open("w") as file:
        for index, (own, answer) in enumerate(zip(words, answers, strict=True)):
            row = {
                "image": index % images,
                "question": " w".join(map(str, own)),
                "answer": f"a{answer}",
            }
            print(json.dumps(row), file=file)
    records = fsvqa_tf.prepare(work / "questions.jsonl", work / "records", features=features)
    network, start = fsvqa_tf.build_model(records, width=32, glimpses=1), time.perf_counter()
    vqa = fsvqa_tf.Answerer.from_training(network, records)
    fitting, [seen] = time.perf_counter() - start, records.features(["0"])
    size = sum(file.stat().st_size for file in vqa.export(work / "served").rglob("*.*"))
    return {"fit": fitting, "export": size / 1e6} | medians(9, ask=lambda: vqa.ask(seen, "1 w2"))


def searching(work: Path, sizes: Sizes, model: Path, records: Path) -> Seconds:
    search = partial(fsvqa_tf.search, records, model_dir=model)
    return {"tune": [seconds(partial(search, work / f"tune{n}", trials=n)) for n in sizes]}


def dppnet(work: Path, sizes: Sizes, daquar: Path, encoder: str) -> Seconds:
    """`train` with an epoch of each stage, on DAQUAR's first questions."""
    questions, spent = read_questions(daquar / "qa.894.raw.train.txt").questions, []
    for count in sizes:
        table = work / f"daquar{count}.json"
        rows = [{"image": q.image, "question": q.text, "answers": q.answers} for q in questions]
        table.write_text(json.dumps(rows[:count]))
        options = {"images": daquar / "images", "encoder": encoder}
        records = fsvqa_tf.prepare(table, work / f"daquar{count}", **options)
        options = {"model": "dppnet", "epochs": 1, "fine_tune_epochs": 1}
        spent.append(seconds(partial(fsvqa_tf.train, records, work / f"dpp{count}", **options)))
    return {"train --model dppnet": spent}
