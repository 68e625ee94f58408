"""SigLIP 2: the default encoder. Its photos and its texts share one space."""

import re
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
import tensorflow as tf
from keras import ops
from safetensors import SafetensorError, safe_open

from fsvqa_tf.encoders.encoder import Encoder
from fsvqa_tf.encoders.siglip_towers import TextTower, VisionTower
from fsvqa_tf.encoders.spec import EncoderSpec
from fsvqa_tf.errors import UserError
from fsvqa_tf.files import digest
from fsvqa_tf.hardware import building_in
from fsvqa_tf.progress import progress
from fsvqa_tf.tensors import Tensor

REPOSITORY = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
WEIGHTS, TOKENISER = "model.safetensors", "tokenizer.model"
PROMPT = "a photo of {}."
END_OF_TEXT = 1
TEXT_BATCH = 16


class Checkpoint:
    """The published files, from a folder or from the Hugging Face hub."""

    def __init__(self, name: str, revision: str) -> None:
        self.name, self.revision = name, revision
        try:
            self.tensors = safe_open(self.file(WEIGHTS), "np")
        except (OSError, SafetensorError) as error:
            raise UserError(f"Cannot read {WEIGHTS} of the encoder {name}: {error}") from error
        self.read = self.tensors.get_tensor
        self.names: list[str] = self.tensors.keys()

    def file(self, name: str) -> Path:
        if not self.revision:
            return Path(self.name) / name
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.name, name, revision=self.revision))
        except OSError as error:
            raise UserError(
                f"Cannot download {name} of {self.name}: {error}\nWith no network, pass --encoder "
                f"a folder that holds its {WEIGHTS} and {TOKENISER}, or use --encoder pixels."
            ) from error

    def depth(self, tower: str) -> int:
        pattern = re.compile(rf"{tower}\.encoder\.layers\.\d+\.mlp\.fc1\.bias")
        return sum(1 for name in self.names if pattern.fullmatch(name))

    def spec(self) -> EncoderSpec:
        embeddings = "vision_model.embeddings"
        patches, width = self.tensors.get_slice(
            f"{embeddings}.position_embedding.weight"
        ).get_shape()
        patch = self.tensors.get_slice(f"{embeddings}.patch_embedding.weight").get_shape()[-1]
        side = round(patches**0.5)
        # Any training moves the biases, and they are few enough to read at every start.
        biases = b"".join(self.read(name).tobytes() for name in self.names if name.endswith("bias"))
        return EncoderSpec(
            kind="siglip2",
            name=self.name,
            revision=self.revision,
            fingerprint=digest(biases),
            region_dim=width,
            image_dim=width,
            size=side * patch,
            grid=side // 2,
            preprocessing="squeezed, bilinear; scaled to [-1, 1]; patches averaged 2 x 2",
        )


class SiglipEncoder(Encoder):
    def __init__(self, name: str = REPOSITORY, revision: str = REVISION, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.checkpoint = Checkpoint(name, revision)
        self.spec = self.checkpoint.spec()
        self.tower = VisionTower(self.checkpoint.read, self.checkpoint.depth("vision_model"))
        self.built = True

    def call(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        patches, image = self.tower(pixels / 127.5 - 1)
        grid, width = self.spec.grid, self.spec.region_dim
        cells = ops.mean(ops.reshape(patches, (-1, grid, 2, grid, 2, width)), axis=(2, 4))
        return ops.reshape(cells, (-1, grid * grid, width)), image

    def copy_files(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in (WEIGHTS, TOKENISER):
            shutil.copyfile(self.checkpoint.file(name), folder / name)


class SiglipText:
    """Answers to the text tower's vectors, and words to its token embeddings."""

    def __init__(self, name: str = REPOSITORY, revision: str = REVISION) -> None:
        self.checkpoint = Checkpoint(name, revision)
        self.pieces = sentencepiece.SentencePieceProcessor(str(self.checkpoint.file(TOKENISER)))
        self.table = self.checkpoint.tensors.get_slice(
            "text_model.embeddings.token_embedding.weight"
        )
        self.width: int = self.table.get_shape()[1]

    @cached_property
    def tower(self) -> TextTower:
        with building_in("float32"):
            return TextTower(self.checkpoint.read, self.checkpoint.depth("text_model"))

    @cached_property
    def run_tower(self) -> Any:
        return tf.function(self.tower, input_signature=[tf.TensorSpec((None, None, self.width))])

    def token_ids(self, texts: Sequence[str]) -> np.ndarray:
        ids = np.zeros((len(texts), self.tower.transformer.length), int)
        for row, text in zip(ids, texts, strict=True):
            pieces = [*self.pieces.encode(text.lower())[: len(row) - 1], END_OF_TEXT]
            row[: len(pieces)] = pieces
        return ids

    def embed(self, ids: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(ids, return_inverse=True)
        rows = np.concatenate([self.table[i : i + 1] for i in distinct.tolist()])
        return rows[places.reshape(ids.shape)].astype("float32")

    def text_vectors(self, texts: Sequence[str]) -> np.ndarray:
        vectors = np.zeros((len(texts), self.width), "float32")
        with progress(None, len(texts), "Encoding answers", "answers") as bar:
            for start in range(0, len(texts), TEXT_BATCH):
                ids = self.token_ids(texts[start : start + TEXT_BATCH])
                vectors[start : start + len(ids)] = self.run_tower(self.embed(ids))
                bar.update(len(ids))
        return vectors

    def answer_vectors(self, answers: Sequence[str]) -> np.ndarray:
        return self.text_vectors([PROMPT.format(answer.replace("_", " ")) for answer in answers])

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Each word's mean token embedding, as it stands after a space. Every word has one."""
        vectors = np.zeros((len(words), self.width), "float32")
        for vector, word in zip(vectors, words, strict=True):
            vector[:] = self.embed(np.array(self.pieces.encode(f" {word}"))).mean(0)
        return vectors
