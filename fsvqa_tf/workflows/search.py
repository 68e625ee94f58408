"""The search for λ, on KerasTuner. Trials are scored on the dev split."""

import os
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import keras_tuner

from fsvqa_tf.benchmark import searched
from fsvqa_tf.benchmark.heads import paper_head
from fsvqa_tf.benchmark.paper_head import INITIALISATIONS, NovelSettings
from fsvqa_tf.benchmark.protocol import NovelTask, check_split, check_task
from fsvqa_tf.errors import UserError
from fsvqa_tf.files import PathLike, digest, remembered, write_json
from fsvqa_tf.progress import say
from fsvqa_tf.records.records import Records
from fsvqa_tf.reports.picture_files import check_picture
from fsvqa_tf.reports.pictures import plot_search
from fsvqa_tf.workflows.fewshot import open_task, trained_manifest
from fsvqa_tf.workflows.fitting import Run, fit_backbone

BASE_LAMBDAS = (0.0, 0.1, 0.2, 0.5)
LAMBDA_RANGE = (0.01, 100.0)
PLOT = "lambda.png"
Trial = dict[str, Any]


class LambdaTuner(keras_tuner.RandomSearch):
    def __init__(self, measure: Callable[[Trial], dict[str, float]], **kwargs: Any) -> None:
        super().__init__(objective=keras_tuner.Objective("top1", "max"), overwrite=True, **kwargs)
        self.measure = measure

    def run_trial(self, trial: Any, **_: Any) -> dict[str, float]:
        try:
            return self.measure(dict(trial.hyperparameters.values))
        except Exception as error:  # KerasTuner would swallow any other kind, and skip the trial.
            raise keras_tuner.errors.FatalError from error

    def search(self, **kwargs: Any) -> None:
        try:
            super().search(**kwargs)
        except keras_tuner.errors.FatalError as fatal:
            raise fatal.__cause__ or fatal from None


def search(
    records: Records | PathLike,
    out: PathLike,
    *,
    model_dir: PathLike | None = None,
    trials: int = 20,
    shots: Sequence[int] = (1, 5, 10),
    seeds: int = 2,
    seed: int = 0,
    model: str = "an",
    size: str = "small",
    word_vectors: str | None = None,
    **changes: Any,
) -> dict[str, Any]:
    """Search the novel stage's λ and initialisation; without `model_dir`, the base stage's λ too.

    The sequence of trials is seeded and each result is kept as it comes, so a second run
    passes straight over the finished ones. A worker returns only the trials that it ran.

    The keywords are the flags of `fsvqa tune`.

    >>> search("records/mine", "tuning", model_dir="model", trials=20)["best"]
    """
    records, out, shots = Records.of(records), Path(out), sorted(set(shots))
    check_task(records, shots, seeds)
    check_split(records, "dev")
    if trials < 1 or shots[0] < 1:
        raise UserError("--trials and --shots must be 1 or more.")
    searched.check_destination(out / searched.FILE)
    check_picture(out / PLOT)
    role = os.environ.get("KERASTUNER_TUNER_ID", "tuner0")
    run = partial(Run, model, size, seed, word_vectors)
    space = keras_tuner.HyperParameters()
    space.Float("lambda", *LAMBDA_RANGE, sampling="log")
    space.Choice("init", INITIALISATIONS)
    if model_dir:
        manifest = trained_manifest(model_dir)
        space.Fixed("base_lambda", float(manifest["settings"]["constraint"]))
        backbone = digest(manifest)
    else:
        space.Choice("base_lambda", BASE_LAMBDAS)
        backbone = run(changes=changes).fingerprint(records)

    @cache
    def task(base_lambda: float) -> NovelTask:
        if model_dir:
            return open_task(model_dir, records, shots, seeds)[1]
        trained = run(changes={**changes, "constraint": base_lambda})
        return NovelTask(
            fit_backbone(records, trained, out / "backbones" / role), records, shots, seeds
        )

    def run_trial(values: Trial) -> dict[str, float]:
        novel = task(values["base_lambda"])
        head = paper_head(novel, NovelSettings(values["lambda"], values["init"]))
        scores = {f"top1_{k}_shot": novel.measure(head, k, "dev")["top1"] for k in shots}
        top1 = round(sum(scores.values()) / len(scores), 2)
        say("λ {lambda:.3g}, {init}, base λ {base_lambda}: {0}% on dev".format(top1, **values))
        return {"top1": top1, **scores}

    finished: list[Trial] = []

    def measure(values: Trial) -> dict[str, float]:
        key = [values, backbone, records.fingerprint, shots, seeds]
        scores = remembered(out / "trials", key, partial(run_trial, values))
        finished.append(values | scores)
        return scores

    # KerasTuner empties the folder that it is given, and `out/trials` has all that must last.
    with tempfile.TemporaryDirectory() as directory:
        tuner = LambdaTuner(
            measure,
            hyperparameters=space,
            max_trials=trials,
            seed=seed + 1,
            directory=directory,
            project_name=role,
        )
        tuner.search(verbose=0)
        if "chief" in role:
            names = ["top1", *(f"top1_{k}_shot" for k in shots)]
            finished = [
                trial.hyperparameters.values
                | {name: trial.metrics.get_last_value(name) for name in names}
                for trial in tuner.oracle.get_best_trials(trials)
            ]
    result = {"best": _best(finished, shots) if finished else None, "trials": finished}
    if finished and ("chief" in role or "KERASTUNER_ORACLE_IP" not in os.environ):
        searched.check_destination(out / searched.FILE)
        write_json(out / searched.FILE, result["best"])
        plot_search(finished, shots, out / PLOT)
    return result


def _best(trials: list[Trial], shots: Sequence[int]) -> Trial:
    best = max(trials, key=lambda trial: trial["top1"])
    alike = [trial for trial in trials if trial["base_lambda"] == best["base_lambda"]]
    by_shots = {}
    for count in shots:
        top = max(alike, key=lambda trial, name=f"top1_{count}_shot": trial[name])  # type: ignore[misc]
        by_shots[str(count)] = {
            "lambda": top["lambda"],
            "init": top["init"],
            "top1": top[f"top1_{count}_shot"],
        }
    return {**best, "by_shots": by_shots}
