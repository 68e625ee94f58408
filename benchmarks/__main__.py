"""Times every path beside its peer, each in a process of its own, and prints the ratios."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.pretrained import first_and_further, write_questions
from fsvqa_tf.cli.main import TENSORFLOW_DEFAULTS
from fsvqa_tf.reports.tables import markdown

Row = tuple[str, str, str, float, str]  # the path, ours, the peer, the ratio, peak memory
CALL = """
import json, benchmarks.{0}
from pathlib import PosixPath
print(json.dumps(benchmarks.{0}.{1}(*{2!r})))
"""


def spawn(*command: Any, limit: float | None = None) -> dict[str, Any]:
    """The JSON that a command prints last, its seconds and its peak memory.

    With a `limit`, a command that runs past it or fails gives {}.
    """
    start, env = time.perf_counter(), {**TENSORFLOW_DEFAULTS, **os.environ}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=errors, env=env)
        timer = threading.Timer(limit or 3600, process.kill)
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        timer.cancel()
        seconds = time.perf_counter() - start
        out.seek(0), errors.seek(0)
        if limit and status:
            print(f"Stopped or unsupported here: {command}", file=sys.stderr)
            return {}
        if status:
            raise SystemExit(f"{command} failed:\n{errors.read()}")
        last = out.read().strip().rpartition("\n")[2]
    result = json.loads(last) if last.startswith("{") else {}
    print(result, f"{seconds:.0f} s", file=sys.stderr)
    return {**result, "seconds": seconds, "memory": f"{usage.ru_maxrss / 1e6:.1f} GB"}


def call(name: str, *arguments: Any) -> dict[str, Any]:
    return spawn(sys.executable, "-c", CALL.format(*name.split("."), arguments))


def both_modes(key: str, *command: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """A peer in float32, and in its faster mode. Bfloat16 is stopped once it has lost."""
    full = spawn(*command)
    half = spawn(*command, "--bf16", limit=full["seconds"] + 5)
    return full, half if half.get(key, 0) > full[key] else full


def rates(path: str, ours: dict[str, Any], key: str, peer: float) -> Row:
    return path, f"{ours[key]:.4g}/s", f"{peer:.4g}/s", ours[key] / peer, ours["memory"]


def times(path: str, result: dict[str, Any], ours: str, peer: str) -> Row:
    ratio = result[ours] / result[peer]
    return path, f"{result[ours]:.3g} s", f"{result[peer]:.3g} s", ratio, result["memory"]


def fitting(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    """The paper's size, beside the faster mode of the plain PyTorch baseline."""
    baseline = options.torch, Path(__file__).with_name("plain_bgn.py"), "--steps", 3
    full, faster = both_modes("train", *baseline, "--batch", 32, "--steps", 1)  # only to choose
    mode, flags = ("float32", []) if faster is full else ("bfloat16", ["--bf16"])
    for name, varied in (("100 regions", False), ("10 to 100 regions", True)):
        ours = call("training.measure", options.data, work / name, options.images, varied)
        peer = spawn(*baseline, *flags, "--regions", ours["longest"] if varied else 100)
        modes = f"{ours['precision']} / baseline, {mode}"
        yield rates(f"fit, {name}, {modes}", ours, "train", peer["train"])
        yield rates(f"predict, {name}, {modes}", ours, "predict", peer["predict"])


def training(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    """Where the time and the disk go, in float32."""
    made = call("training.make_records", options.data, work, options.images, False, 16)
    in_bytes = call("training.make_records", options.data, work / "bytes", options.images, False, 8)
    ours = call("training.fit_and_predict", work, "float32", True)
    unpacked = call("training.fit_and_predict", work, "float32", False)
    peak, useful = call("training.matrix_product")["flops"], ours["flops"] * ours["train"]
    yield rates("fit / one question per row, 15 slots", ours, "train", unpacked["train"])
    yield (
        "useful arithmetic / large product",
        f"{useful / 1e9:.0f} GFLOP/s",
        f"{peak / 1e9:.0f} GFLOP/s",
        useful / peak,
        "",
    )
    for bits, folder, stored in ((16, work, made), (8, work / "bytes", in_bytes)):
        pipeline = call("training.pipeline", folder)
        yield rates(f"input pipeline per core, {bits} bits / fit", pipeline, "rate", ours["train"])
        yield f"records, {bits} bits / float32 features", "", "", stored["disk"], stored["memory"]


def encoding(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    photos, script = (
        options.data / "coco14k/images",
        Path(__file__).with_name("transformers_siglip.py"),
    )
    peer = both_modes("rate", options.torch, script, photos, 64)[1]
    yield rates(
        "SigLIP 2 / transformers' faster mode",
        call("answering.encoding", photos, 64),
        "rate",
        peer["rate"],
    )


def asking(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    photos = options.data / "coco14k/images"
    result = call("answering.asking", options.model, photos, work)
    yield times("SavedModel, batch 1 / its encoder", result, "served", "encoder")
    yield rates("SavedModel, batch 32 / batch 1", result, "rate_at_32", 1 / result["served"])
    yield (
        "export's size / its weights",
        f"written in {result['export_seconds']:.0f} s",
        "",
        result["export_size"],
        "",
    )
    yield times("ten ask calls on a photo / one", result, "ten", "one")
    yield times("ask_many, ten questions / one", result, "ten_at_once", "one")
    ask = "-m", "fsvqa_tf", "ask", options.model, min(photos.glob("*.jpg")), "What is this?"
    cold, bare = (
        min((spawn(sys.executable, *command) for _ in range(2)), key=lambda run: run["seconds"])
        for command in (ask, ("-c", "import tensorflow"))
    )
    yield times(
        "cold fsvqa ask / import tensorflow", {**cold, "bare": bare["seconds"]}, "seconds", "bare"
    )


def pretrained(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    """Beside BLIP in `transformers`, as its docs use it and with its image encoding reused."""
    photos, script = (
        options.data / "coco14k/images",
        Path(__file__).with_name("transformers_blip.py"),
    )
    table = work / "questions.jsonl"
    rows = write_questions(options.data / "coco14k/val.jsonl", table, options.photos)
    ours = call("pretrained.answering", table, photos)
    ours |= dict(zip(("new", "further"), first_and_further(rows, ours["each"]), strict=True))
    for way in ("documented", "reused"):
        peer = spawn(options.torch, script, way, table, photos)
        same = sum(a == b for a, b in zip(ours["answers"], peer["answers"], strict=True))
        path = f"predict pretrained / {way}, {same} of {len(rows)} answers equal"
        yield rates(
            path, ours | {"rate": len(rows) / ours["whole"]}, "rate", len(rows) / sum(peer["each"])
        )
        for key, spent in zip(
            ("new", "further"), first_and_further(rows, peer["each"]), strict=True
        ):
            yield rates(
                f"ask, a {key} question / {way}", ours | {"rate": 1 / ours[key]}, "rate", 1 / spent
            )
    asked = photos / rows[0]["image"], rows[0]["question"]
    commands = (
        (sys.executable, "-m", "fsvqa_tf", "ask", "pretrained"),
        (options.torch, script, "ask"),
    )
    cold, peer = (
        min((spawn(*one, *asked) for _ in range(2)), key=lambda run: run["seconds"])
        for one in commands
    )
    yield times(
        "cold fsvqa ask pretrained / a script", cold | {"peer": peer["seconds"]}, "seconds", "peer"
    )


def lessons(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    result = call("pretrained.lessons", options.data / "coco14k/images")
    yield times("teach pretrained 40 x 5 photos / encoding them", result, "teach_40", "encoding_40")
    yield times("ask with 5,000 lessons / with 5", result, "ask_5000", "ask_5")
    yield times("one more lesson after 5,000 / encoding its photo", result, "one_more", "encoding")


def teaching(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    for answers in (1, 100):
        result = call("answering.teaching", options.model, options.data / "coco14k/images", answers)
        yield times(f"teach {answers} x 5 photos / encoding them", result, "teach", "encoding")


def scoring(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    for count in (10_000, 214_000):
        result = call("answering.scoring", options.data / "metric/annotations.json", work, count)
        yield times(f"score, {count:,} questions / json.load", result, "score", "load")


def dynamic(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    yield times(
        "dynamic layer / explicit matrix",
        call("dynamic_layer.measure"),
        "fft_seconds",
        "explicit_seconds",
    )


def growth(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    """The ratio is the large input's cost per item over the small one's: at most 1 if linear."""
    layouts = ["tsv", "npz", "npy", "hdf5"]
    archived = [*layouts, "tsv in zip", "npz in zip", "npy in tar", "hdf5 in zip"]
    cnn = "hf://timm/resnet18.a1_in1k"
    for unit, function, sizes, *arguments in (
        ("images of 36 x 2,048", "importing", (200, 1600), layouts, 2048),
        ("images of 36 x 8", "importing", (2000, 16_000), archived, 8),
        ("new answers", "teaching", (250, 2000)),
        ("trials", "searching", (2, 8), options.model, options.records),
        ("questions", "dppnet", (500, 2000), options.data / "daquar", cnn),
    ):
        result = call(f"growth.{function}", work, sizes, *arguments)
        memory, _ = result.pop("memory"), result.pop("seconds")
        for name, (small, large) in result.items():
            path = f"{name}, {sizes[1]:,} {unit} / {sizes[0]:,}, per item"
            ratio = large / small * sizes[0] / sizes[1]
            yield path, f"{large:.3g} s", f"{small:.3g} s", ratio, memory


def head(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    small, large = (call("growth.head", work / str(count), count) for count in (20_000, 650_000))
    for key, unit in (("fit", "s"), ("export", "MB"), ("ask", "s")):
        ours, peer = f"{large[key]:.3g} {unit}", f"{small[key]:.3g} {unit}"
        yield (
            f"{key}, 650,000 questions / 20,000",
            ours,
            peer,
            large[key] / small[key],
            large["memory"],
        )


GROUPS: dict[str, Callable[[argparse.Namespace, Path], Iterator[Row]]] = {
    group.__name__: group
    for group in (
        *(pretrained, lessons, fitting, training, encoding),
        *(asking, teaching, scoring, dynamic, growth, head),
    )
}
NEEDED_BY = {
    "torch": "pretrained fitting encoding",
    "model": "asking teaching growth",
    "records": "growth",
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds coco14k/, daquar/, metric/")
    parser.add_argument("--torch", help="a Python that has torch and transformers")
    parser.add_argument("--model", type=Path, help="a model trained on SigLIP 2 records")
    parser.add_argument("--records", type=Path, help="those records")
    parser.add_argument("--images", type=int, default=1200, help="images in the timed epoch")
    parser.add_argument("--photos", type=int, default=24, help="photos put to `pretrained`")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    options = parser.parse_args()
    for flag, groups in NEEDED_BY.items():
        if not getattr(options, flag) and (needing := set(groups.split()) & set(options.only)):
            parser.error(f"--{flag} is needed for {', '.join(sorted(needing))}")
    with tempfile.TemporaryDirectory() as work:
        rows = [row for name in options.only for row in GROUPS[name](options, Path(work))]
    cells = ([*row[:3], f"{row[3]:.3g}", row[4]] for row in rows)
    print(markdown(["Path / peer", "Ours", "Peer", "Ratio", "Peak memory"], cells))


if __name__ == "__main__":
    main()
