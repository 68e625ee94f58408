"""SigLIP 2: the default encoder. Its photos and its texts share one space."""

import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
import tensorflow as tf
from keras import ops

from fsvqa_tf.encoders.encoder import Encoder, cell_shares
from fsvqa_tf.encoders.siglip_checkpoint import TOKENISER, SiglipCheckpoint
from fsvqa_tf.encoders.siglip_towers import TextTower, VisionTower
from fsvqa_tf.errors import UserError
from fsvqa_tf.hardware import building_in
from fsvqa_tf.progress import progress
from fsvqa_tf.tensors import Tensor

REPOSITORY = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
PROMPT = "a photo of {}."
END_OF_TEXT = 1
TEXT_BATCH = 16


class SiglipEncoder(Encoder):
    def __init__(self, name: str, revision: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.checkpoint = SiglipCheckpoint(name, revision)
        self.spec = self.checkpoint.spec()
        self.tower = VisionTower(self.checkpoint.read, self.checkpoint.vision)
        self.built = True

    def call(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        patches, image = self.tower(pixels / 127.5 - 1)
        grid, width = self.spec.grid, self.spec.region_dim
        if self.tower.side % 2:  # Some patches straddle two cells.
            shares = ops.cast(cell_shares(self.tower.side, grid), patches.dtype)
            return ops.einsum("cp,bpd->bcd", shares, patches), image
        cells = ops.mean(ops.reshape(patches, (-1, grid, 2, grid, 2, width)), axis=(2, 4))
        return ops.reshape(cells, (-1, grid * grid, width)), image

    def copy_files(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        checkpoint = self.checkpoint
        for path in (*checkpoint.weights, *checkpoint.configs, checkpoint.file(TOKENISER)):
            shutil.copyfile(path, folder / path.name)


class SiglipText:
    """Answers to the text tower's vectors, and words to its token embeddings."""

    def __init__(self, name: str, revision: str) -> None:
        self.checkpoint = SiglipCheckpoint(name, revision)
        tokeniser = self.checkpoint.file(TOKENISER)
        try:
            self.pieces = sentencepiece.SentencePieceProcessor(str(tokeniser))
        except (OSError, RuntimeError) as error:
            raise UserError(f"{tokeniser} is missing or damaged. Copy it again.") from error
        self.table = self.checkpoint.slice("text_model.embeddings.token_embedding.weight")
        self.width = self.checkpoint.text.width

    @cached_property
    def tower(self) -> TextTower:
        with building_in("float32"):
            return TextTower(self.checkpoint.read, self.checkpoint.text)

    @cached_property
    def run_tower(self) -> Any:
        return tf.function(self.tower, input_signature=[tf.TensorSpec((None, None, self.width))])

    def token_ids(self, texts: Sequence[str]) -> np.ndarray:
        ids = np.zeros((len(texts), self.checkpoint.text.length), int)
        for row, text in zip(ids, texts, strict=True):
            pieces = [*self.pieces.encode(text.lower())[: len(row) - 1], END_OF_TEXT]
            row[: len(pieces)] = pieces
        return ids

    def embed(self, ids: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(ids, return_inverse=True)
        rows = np.concatenate([self.table[i : i + 1] for i in distinct.tolist()])
        return rows[places.reshape(ids.shape)].astype("float32")

    def text_vectors(self, texts: Sequence[str]) -> np.ndarray:
        vectors = np.zeros((len(texts), self.checkpoint.vision.width), "float32")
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
