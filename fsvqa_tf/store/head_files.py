"""The solved head as JSON values and arrays, so that opening a model solves nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fsvqa_tf.head.blend import Blend
from fsvqa_tf.head.choosing import Labelled
from fsvqa_tf.head.examples import Examples
from fsvqa_tf.head.kernel import Kernel
from fsvqa_tf.head.regression import Regression
from fsvqa_tf.head.training import Calibration, Training
from fsvqa_tf.head.vectors import Distances, Vectors
from fsvqa_tf.store.arrays import VECTORS, fields_of

Values = Mapping[str, Any]


def settings_of(examples: Examples) -> dict[str, Any]:
    kernel = examples.regression.kernel
    return {
        "kernel": {**kernel._asdict(), "spread": kernel.spread._asdict()},
        "photo_unit": examples.regression.photo_unit,
        "blend": examples.blend._asdict(),
    }


def examples_from(
    settings: Values, names: Sequence[str], given: Labelled, weights: np.ndarray
) -> Examples:
    kernel = Kernel(**{**settings["kernel"], "spread": Distances(**settings["kernel"]["spread"])})
    regression = Regression(kernel, settings["photo_unit"], given.vectors.unit(), weights)
    return Examples(tuple(names), given, regression, Blend(**settings["blend"]))


def training_settings(training: Training) -> dict[str, Any]:
    return {
        **settings_of(training.examples),
        "calibration": training.calibration._asdict(),
        "radii": training.radii,
        "unlearned": training.unlearned,
        "forgotten": training.forgotten,
    }


def training_arrays(training: Training) -> dict[str, Any]:
    """A training example keeps its vectors and its label, and no text or name."""
    examples, cells = training.examples, training.examples.labels.tocoo()
    return {
        **fields_of(examples.labelled.vectors, VECTORS),
        "names": np.array(examples.names, str),
        "photos": examples.photos,
        "weights": examples.regression.weights,
        "label_rows": cells.row,
        "label_columns": cells.col,
        "label_credits": cells.data,
    }


def training_from(settings: Values, arrays: Values) -> Training:
    cells = arrays["label_credits"], (arrays["label_rows"], arrays["label_columns"])
    labels = sparse.csr_array(cells, arrays["weights"].shape)
    given = Labelled(Vectors(*(arrays[name] for name in VECTORS)), labels, arrays["photos"])
    examples = examples_from(settings, arrays["names"].tolist(), given, arrays["weights"])
    radii, unlearned = tuple(settings["radii"]), tuple(settings["unlearned"])
    return Training(
        examples,
        Calibration(**settings["calibration"]),
        radii,
        unlearned,
        settings["forgotten"],
    )
