"""Our layers and losses at the paper's size on Keras's JAX backend. Needs no TensorFlow.

    KERAS_BACKEND=jax python -m benchmarks.jax_layers QUESTIONS.jsonl [--precision float32]

The batches are real questions' lengths and grouping by image, already on the device.
"""

import argparse
import json
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import keras
import numpy as np

from benchmarks.paper_size import ANSWERS, ATTRIBUTES, DIM, REGIONS, VOCABULARY, WORDS, composition
from fsvqa_tf.models.network_model import NetworkModel
from fsvqa_tf.models.settings import Sizes, choose_settings
from fsvqa_tf.records.packing import Batching, Packing, question_inputs


def make_batches(questions: Path, batching: Batching, images: int) -> list[Any]:
    rng = np.random.default_rng(0)
    rows = [row for row in map(json.loads, questions.open()) if row["answer_type"] == "other"]
    owners = np.unique([row["image"] for row in rows], return_inverse=True)[1]
    lengths = np.array([len(re.findall(r"\w+", row["question"])) for row in rows])
    words = rng.integers(1, VOCABULARY, (len(rows), WORDS)) * (np.arange(WORDS) < lengths[:, None])
    chosen = np.flatnonzero(rng.permutation(owners.max() + 1)[owners] < images)
    batches = []
    for packed in Packing(words, owners, batching, chosen).batches(rng):
        inputs = question_inputs(packed)
        count = len(packed.image)
        inputs["regions"] = rng.random((count, REGIONS, DIM), "float32").astype("float16")
        inputs["region_mask"] = np.ones((count, REGIONS), bool)
        soft = rng.random((*packed.question_id.shape, ANSWERS)) < 2 / ANSWERS
        batches.append(jax.device_put((inputs, {"soft": soft.astype("float32")})))
    return batches


def rate(step: Callable[[Any], Any], batches: list[Any], passes: int) -> float:
    """Like the baseline, it waits for each step's result before the next."""
    questions = sum(int(inputs["question_mask"].sum()) for inputs, _ in batches)
    seconds = []
    for _ in range(1 + passes):  # the first pass compiles
        start = time.perf_counter()
        for batch in batches:
            float(step(batch))
        seconds.append(time.perf_counter() - start)
    return round(questions / float(np.median(seconds[1:])), 1)


def measure(batches: list[Any], passes: int) -> dict[str, float]:
    names = [list(map(str, range(count))) for count in (ANSWERS, ATTRIBUTES)]
    settings = choose_settings("an", "paper", standardise=False)
    model = NetworkModel(settings, Sizes(VOCABULARY, DIM, DIM, *names, composition()))
    optimizer = keras.optimizers.Adamax(1e-3, global_clipnorm=settings.clip_norm)
    optimizer.build(model.trainable_variables)
    groups = model.trainable_variables, model.non_trainable_variables, optimizer.variables
    state = [[variable.value for variable in group] for group in groups]

    def loss(weights: Any, others: Any, inputs: Any, labels: Any) -> tuple[Any, Any]:
        outputs, others = model.stateless_call(weights, others, inputs, training=True)
        with keras.StatelessScope(zip(groups[0], weights, strict=True)):
            terms = model.loss_terms(inputs, labels, outputs)
        return model.total_loss(terms, inputs["question_mask"].sum()), others

    def update(state: Any, batch: Any) -> tuple[Any, Any]:
        (value, others), gradients = jax.value_and_grad(loss, has_aux=True)(*state[:2], *batch)
        weights, moments = optimizer.stateless_apply(state[2], gradients, state[0])
        return [weights, others, moments], value

    compiled = jax.jit(update, donate_argnums=0)
    predict = jax.jit(lambda *values: model.stateless_call(*values)[0]["answers"].max())

    def train(batch: Any) -> Any:
        state[:], value = compiled(state, batch)
        return value

    return {
        "train": rate(train, batches, passes),
        "predict": rate(lambda batch: predict(*state[:2], batch[0]), batches, passes),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--precision", default="mixed_bfloat16")
    parser.add_argument("--images", type=int, default=3000)
    parser.add_argument("--passes", type=int, default=5)
    options = parser.parse_args()
    keras.config.set_dtype_policy(options.precision)
    batches = make_batches(options.questions, Batching(), options.images)
    about = {"device": jax.devices()[0].device_kind, "precision": options.precision}
    shapes = len({inputs["words"].shape for inputs, _ in batches})
    print(json.dumps({**about, "shapes": shapes, **measure(batches, options.passes)}))


if __name__ == "__main__":
    main()
