"""The model folder on disk. See docs/storage.md."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fsvqa_tf.encoders.catalogue import locate_encoder, reopen_encoder
from fsvqa_tf.encoders.spec import EncoderSpec
from fsvqa_tf.errors import UserError
from fsvqa_tf.fewshot.bank import AnswerBank
from fsvqa_tf.fewshot.bayes_head import BayesHead
from fsvqa_tf.fewshot.ranking import Ranking
from fsvqa_tf.fewshot.space import View
from fsvqa_tf.fewshot.views import Backbone
from fsvqa_tf.files import PathLike, atomic, read_manifest
from fsvqa_tf.hardware import building_in
from fsvqa_tf.models.networks import find_layer
from fsvqa_tf.sources.word_vectors import WordTable
from fsvqa_tf.store.trained_model import TrainedModel
from fsvqa_tf.text.tokeniser import Tokeniser

FORMAT_VERSION = 1
MANIFEST, NETWORK, ARRAYS, ENCODER = "model.json", "network.keras", "arrays.npz", "encoder"


def check_destination(path: Path, overwrite: bool) -> None:
    """Nothing is replaced unasked, and nothing but a model folder ever is."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not (path / MANIFEST).exists():
        raise UserError(f"{path} exists and is not a model folder. Choose another --out.")
    if not overwrite:
        raise UserError(f"{path} already holds a model. Choose another --out, or pass --overwrite.")
    ours = (MANIFEST, NETWORK, ARRAYS, ENCODER)
    if others := [file.name for file in path.iterdir() if file.name not in ours]:
        raise UserError(f"Replacing {path} would lose {', '.join(others)}. Move that out first.")


def save_model(model: TrainedModel, path: PathLike, overwrite: bool = False) -> None:
    path = Path(path)
    check_destination(path, overwrite)
    backbone, head = model.backbone, model.head
    groups: dict[str, Mapping[str, Any]] = {
        "bank": vars(model.bank),
        "base": vars(head.base),
        "ranking": model.ranking.arrays(),
        **{f"view.{name}": vars(view) for name, view in head.views.items()},
    }
    if model.word_table:
        words = np.frombuffer(json.dumps(model.word_table.words).encode(), "uint8")
        groups["word_table"] = {"words": words, "vectors": model.word_table.vectors}
    if backbone.encoder is not None:
        groups["tuned"] = {str(i): w for i, w in enumerate(backbone.encoder.get_weights())}
    manifest = {
        "format_version": FORMAT_VERSION,
        "encoder": asdict(model.pinned or model.spec),
        "settings": asdict(backbone.network.settings),
        "normalise": model.rule,
        "training": model.training,
        "head": {"weights": head.weights, "balance": head.balance, "calibration": head.calibration},
        "max_words": backbone.tokeniser.max_words,
        "vocabulary": backbone.tokeniser.vocabulary,
    }
    with atomic(path) as folder:
        folder.mkdir()
        backbone.network.save(folder / NETWORK)
        arrays = {
            f"{g}/{name}": value for g, group in groups.items() for name, value in group.items()
        }
        np.savez(folder / ARRAYS, **arrays)
        if model.bundled and model.spec.kind != "imported":
            reopen_encoder(model.spec).copy_files(folder / ENCODER)
        (folder / MANIFEST).write_text(json.dumps(manifest, ensure_ascii=False), encoding="utf-8")


def read_model_manifest(path: Path) -> dict[str, Any]:
    return read_manifest(path / MANIFEST, FORMAT_VERSION, "model", "train")


@contextmanager
def _reading(file: Path) -> Iterator[Path]:
    try:
        yield file
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{file} is missing or damaged ({error}). Restore it from a copy."
        ) from error


def read_arrays(path: Path, prefix: str = "") -> dict[str, dict[str, Any]]:
    groups: dict[str, dict[str, Any]] = {}
    with _reading(path / ARRAYS) as file, np.load(file) as arrays:
        for key in arrays:
            if key.startswith(prefix):
                (group, name), value = key.split("/"), arrays[key]
                groups.setdefault(group, {})[name] = value if value.ndim else value.item()
    return groups


def load_model(path: PathLike, encoder: PathLike | None = None) -> TrainedModel:
    """`encoder` is a folder with the encoder's files, where they are not to be downloaded."""
    path = Path(path)
    manifest = read_model_manifest(path)
    for name in manifest["settings"]["custom_layers"].values():
        find_layer(name)
    groups = read_arrays(path)
    with _reading(path / NETWORK) as file, building_in("float32"):
        network = keras.saving.load_model(file, compile=False)

    spec, bundled = EncoderSpec(**manifest["encoder"]), (path / ENCODER).is_dir()
    if encoder or bundled:
        spec = replace(spec, name=locate_encoder(encoder or path / ENCODER), revision="")
    tuned = None
    if "tuned" in groups:
        tuned = reopen_encoder(spec)
        tuned.set_weights(list(groups["tuned"].values()))
    backbone = Backbone(network, Tokeniser(manifest["vocabulary"], manifest["max_words"]), tuned)
    views = {name: View(**groups[f"view.{name}"]) for name in backbone.dims}
    table = groups.get("word_table")
    return TrainedModel(
        backbone=backbone,
        spec=spec,
        rule=manifest["normalise"],
        head=BayesHead(views, AnswerBank(**groups["base"]), **manifest["head"]),
        bank=AnswerBank(**groups["bank"]),
        word_table=WordTable(json.loads(table["words"].tobytes()), table["vectors"])
        if table
        else None,
        training=manifest["training"],
        bundled=bundled,
        pinned=EncoderSpec(**manifest["encoder"]),
        solved=Ranking(**groups["ranking"]),
    )
