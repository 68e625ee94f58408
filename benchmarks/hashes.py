"""CNN-FIXED's accuracy with our additive hashes, and with the paper's independent ones.

python -m benchmarks.hashes RECORDS [--seeds 3] [--word-vectors SOURCE]
"""

import argparse
import json
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow as tf
from keras import ops

from fsvqa_tf.layers.hashed_dynamic_dense import HashedDynamicDense
from fsvqa_tf.models import networks
from fsvqa_tf.records.records import Records
from fsvqa_tf.tensors import Tensor
from fsvqa_tf.workflows.fitting import Run, fit_network


class IndependentlyHashed(HashedDynamicDense):
    """Each cell of the matrix draws its own candidate and sign, so the matrix must be built."""

    def call(self, inputs: Tensor, candidates: Tensor) -> Tensor:
        signed = ops.transpose(ops.concatenate([candidates, -candidates], -1), (2, 0, 1))
        shape = self.units, inputs.shape[-1]
        cells = np.random.default_rng(self.seed).integers(signed.shape[0], size=shape)
        matrices = ops.take(signed, cells, axis=0)  # (units, in_dim, rows, slots)
        outputs = ops.sum(matrices * ops.transpose(inputs)[..., None], axis=1)
        return ops.transpose(outputs, (1, 2, 0)) + self.bias


def accuracy(records: Records, run: Run) -> float:
    """In percent of all validation questions; one with no base answer counts as wrong."""
    with tempfile.TemporaryDirectory() as work:
        network = fit_network(records, run, Path(work) / "run", tf.distribute.get_strategy())[0]
    on_base = network.evaluate(records.dataset("val"), verbose=0, return_dict=True)["accuracy"]
    counts = records.manifest["counts"]["val"]
    return round(100 * on_base * counts["base"] / counts["questions"], 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Records)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--word-vectors")
    options = parser.parse_args()
    runs = [Run("cnn-fixed", "small", seed, options.word_vectors) for seed in range(options.seeds)]
    for layer in (HashedDynamicDense, IndependentlyHashed):
        with mock.patch.object(networks, "HashedDynamicDense", layer):
            figures = [accuracy(options.records, run) for run in runs]
        print(json.dumps({layer.__name__: figures}), flush=True)


if __name__ == "__main__":
    main()
