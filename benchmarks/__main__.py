"""Times every path beside its peer, each in a process of its own, and prints the ratios."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.pretrained import enlarged, first_and_further, write_questions
from benchmarks.timing import Row, both_modes, call, quickest, rates, spawn, times
from fsvqa_tf.reports.tables import markdown


def fitting(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    """The paper's size, beside the faster mode of the plain PyTorch baseline."""
    baseline = options.torch, Path(__file__).with_name("plain_bgn.py")
    full, faster = both_modes("train", *baseline, "--batch", 32, "--steps", 1)  # only to choose
    mode, flags = ("float32", []) if faster is full else ("bfloat16", ["--bf16"])
    for name, varied in (("100 regions", False), ("10 to 100 regions", True)):
        ours = call("training.measure", options.data, work / name, options.images, varied)
        peer = spawn(*baseline, *flags, "--regions", ours["longest"] if varied else 100)
        modes = f"{ours['precision']} / baseline, {mode}"
        for call_name, key in (("fit", "train"), ("predict", "predict")):
            yield rates(f"{call_name}, {name}, {modes}", ours, key, peer[key])
            yield rates("the same in its first pass", ours, f"first_{key}", peer[key])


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
    full, faster = both_modes("rate", options.torch, script, photos, 64)
    peers = {"float32": full} | ({} if faster is full else {"bfloat16": faster})
    for precision, peer in peers.items():
        ours = call("answering.encoding", photos, 64, precision)
        yield rates(f"SigLIP 2 / transformers, in {precision}", ours, "rate", peer["rate"])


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
    cold, bare = quickest((sys.executable, *ask), (sys.executable, "-c", "import tensorflow"))
    yield times(
        "cold fsvqa ask / import tensorflow", {**cold, "bare": bare["seconds"]}, "seconds", "bare"
    )


def pretrained(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    """Beside BLIP in `transformers`, as its docs use it and with its image encoding reused."""
    peer = options.torch, Path(__file__).with_name("transformers_blip.py")
    small, table = options.data / "coco14k/images", work / "questions.jsonl"
    for count, large in ((options.photos, False), (max(options.photos // 8, 2), True)):
        rows = write_questions(options.data / "coco14k/val.jsonl", table, count)
        photos = enlarged(small, rows, work / "large") if large else small
        case = f"{count} photos of {'12 megapixels' if large else '224 x 224'}"
        ours = call("pretrained.answering", table, photos)
        own = (ours["whole"] / len(rows), *first_and_further(rows, ours["each"]), ours["best_only"])
        for way in ("documented", "reused"):
            theirs = spawn(*peer, way, table, photos)
            same = sum(a == b for a, b in zip(ours["answers"], theirs["answers"], strict=True))
            new, further = first_and_further(rows, theirs["each"])
            paths = {
                f"predict, {same} of {len(rows)} answers equal": sum(theirs["each"]) / len(rows),
                "ask, a new photo": new,
                "ask, a further question": further,
                "the same with top=1": further,
            }
            for (path, spent), mine in zip(paths.items(), own, strict=True):
                yield rates(f"{path}, {case} / {way}", ours | {"rate": 1 / mine}, "rate", 1 / spent)
    asked = small / rows[0]["image"], rows[0]["question"]
    command = sys.executable, "-m", "fsvqa_tf", "ask", "pretrained"
    cold, script = quickest((*command, *asked), (*peer, "ask", *asked))
    cold["peer"] = script["seconds"]
    yield times("cold fsvqa ask pretrained / a script", cold, "seconds", "peer")


def exported(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    write_questions(options.data / "coco14k/val.jsonl", table := work / "questions.jsonl", 35)
    result = call("pretrained.exported", table, options.data / "coco14k/images", work)
    equal = "{equal_at_1} and {equal_at_8} of {questions} answers equal at batches 1 and 8"
    yield times(f"taught SavedModel / ask, {equal.format(**result)}", result, "served", "ask")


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
        memory, *_ = map(result.pop, ("memory", "seconds", "peak"))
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


def memory(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    """The commands' peak memory on ten times the images. The network is too narrow to count."""
    fsvqa, peaks = (sys.executable, "-m", "fsvqa_tf"), []
    for count in (2000, 20_000):
        call("growth.write_features", own := work / f"memory{count}", "npy", count, 2048)
        sources = "--train", own / "questions.json", "--features", own / "features"
        narrow = "--epochs", 1, "--width", 32
        peaks.append(
            {
                "prepare": spawn(*fsvqa, "prepare", *sources, "--out", own / "records"),
                "train": spawn(*fsvqa, "train", own / "records", *narrow, "--out", own / "model"),
            }
        )
    for name in peaks[0]:
        small, large = (peak[name] for peak in peaks)
        path = f"{name}'s memory, 20,000 images / 2,000"
        yield path, large["memory"], small["memory"], large["peak"] / small["peak"], ""


GROUPS: dict[str, Callable[[argparse.Namespace, Path], Iterator[Row]]] = {
    group.__name__: group
    for group in (
        *(pretrained, exported, lessons, fitting, training, encoding),
        *(asking, teaching, scoring, dynamic, growth, head, memory),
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
    parser.add_argument("--photos", type=int, default=64, help="photos put to `pretrained`")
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
