"""A published model's files and tensors, from a folder or from the Hugging Face hub."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from fsvqa_tf.encoders.download import downloading
from fsvqa_tf.errors import UserError
from fsvqa_tf.files import digest, read_json

WEIGHTS, CONFIG, VOCABULARY = "model.safetensors", "config.json", "vocab.txt"
SHARDS = "model-*-of-*.safetensors"
WEIGHTS_VARIABLE = "FSVQA_WEIGHTS"
MOST_MAPPED = 1 << 27  # bytes


class Checkpoint:
    """`name` is a folder or, given a revision, a repository on the hub.

    The repository `owner/model` is read from `$FSVQA_WEIGHTS/model` where that folder exists.
    `role` is what a message says that the checkpoint was meant to be.
    """

    vocabulary = VOCABULARY
    """The tokeniser's file."""
    otherwise = ""
    """Ends the advice for working with no network."""

    def __init__(self, name: str, revision: str, role: str) -> None:
        self.name, self.revision, self.role = name, revision, role
        self.folder = _supplied(name) if revision else Path(name)
        self.weights = [self.file(WEIGHTS)]
        if self.folder and not self.weights[0].exists():
            self.weights = sorted(self.folder.glob(SHARDS)) or self.weights
        self._map()
        self.names = sorted(self._holders)

    def _map(self) -> None:
        """Map the weights afresh, so that what has been read stops counting as memory in use."""
        try:
            files = [safe_open(path, "np") for path in self.weights]
        except (OSError, SafetensorError) as error:
            raise self.refusal(f"its {WEIGHTS} cannot be read ({error})") from error
        self._holders = {key: file for file in files for key in file.keys()}  # noqa: SIM118
        self._bytes_read = 0

    def file(self, name: str) -> Path:
        """Where one of the files is, downloaded if need be."""
        if self.folder:
            return self.folder / name
        from huggingface_hub import hf_hub_download

        offline = (
            f"run `hf download {self.name} {WEIGHTS} {CONFIG} {self.vocabulary} --revision "
            f"{self.revision} --local-dir weights/{Path(self.name).name}` on a machine that has "
            f"one, copy the folder `weights` here, and set {WEIGHTS_VARIABLE} to its path"
            f"{self.otherwise}"
        )
        with downloading(f"{name} of {self.name}", offline):
            return Path(hf_hub_download(self.name, name, revision=self.revision))

    def needed(self, name: str) -> Path:
        """A file that the model cannot run without."""
        if not (path := self.file(name)).is_file():
            raise self.refusal(f"it lacks {name}. Copy the whole checkpoint again")
        return path

    def config(self, part: str = "") -> dict[str, Any]:
        """The settings in config.json, or those of one `part` of the model."""
        config = read_json(self.needed(CONFIG))
        settings = (config.get(part) or {}) if part and isinstance(config, dict) else config
        if not (config and isinstance(settings, dict)):
            raise self.refusal(f"its {CONFIG} is not a model's. Copy the checkpoint's own")
        return settings

    def read(self, name: str) -> np.ndarray:
        """A whole tensor, in float32."""
        tensor = self._holder(name).get_tensor(name)
        self._bytes_read += tensor.nbytes
        if self._bytes_read > MOST_MAPPED:
            self._map()
        return tensor.astype("float32", copy=False)

    def slice(self, name: str) -> Any:
        """A tensor that stays on disk until it is indexed."""
        return self._holder(name).get_slice(name)

    def fingerprint(self) -> str:
        """A digest of the biases. Any training moves them, and they are quick to read."""
        biases = (name for name in self.names if name.endswith("bias"))
        return digest(b"".join(self._holder(name).get_tensor(name).tobytes() for name in biases))

    def refusal(self, reason: str) -> UserError:
        """The error for a checkpoint that cannot be used."""
        return UserError(f"Cannot use {self.folder or self.name} as {self.role}: {reason}.")

    def _holder(self, name: str) -> Any:
        if name not in self._holders:
            raise self.refusal(f"its weights lack {name}. Copy the whole checkpoint again")
        return self._holders[name]


def _supplied(repository: str) -> Path | None:
    root = os.environ.get(WEIGHTS_VARIABLE)
    folder = Path(root, Path(repository).name).expanduser() if root else None
    return folder if folder and folder.is_dir() else None
