"""The commands and their flags. A flag that is left out takes its workflow's default."""

import argparse
from collections.abc import Sequence
from typing import Any

from fsvqa_tf import __version__
from fsvqa_tf.models.settings import MODELS, SIZES

Parser = argparse.ArgumentParser


def part(text: str) -> tuple[int, int]:
    index, count = map(int, text.split("/"))
    if not 1 <= index <= count:
        raise ValueError(text)
    return index, count


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError("give a number from 0 to 1")
    return float(text)


class Columns(argparse.Action):
    """Gathers the words FIELD=HEADING into a dict."""

    def __call__(self, parser: Parser, options: Any, words: Any, flag: str | None = None) -> None:
        for field, equals, heading in (word.partition("=") for word in words):
            if not (equals and heading):
                parser.error(f"--columns takes FIELD=HEADING, not {field!r}. Name files before it.")
            options.columns = getattr(options, "columns", {}) | {field: heading}


FILES = {"nargs": "+", "metavar": "Q"}
SWITCH = {"action": "store_true"}
FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "model": ("a model folder, or the word `pretrained`", {"metavar": "MODEL"}),
    "records": ("a records folder", {"metavar": "RECORDS"}),
    "path": ("a records folder or a model folder", {"metavar": "RECORDS|MODEL"}),
    "questions": ("the question file or files", FILES),
    "asked": ("the question file or files", {**FILES, "nargs": "*", "default": ()}),
    "examples": (
        "question files with the examples to learn from",
        {**FILES, "nargs": "*", "default": ()},
    ),
    "image": ("a photo; with --features, the image's name or id", {"metavar": "IMAGE"}),
    "question": ("the question, in quotes", {"metavar": "QUESTION"}),
    "results": ("the file that `predict` wrote", {"metavar": "RESULTS"}),
    "--out": ("where to write", {"required": True}),
    "--train": ("the training question file or files", FILES),
    "--folders": ("photos in one subfolder for each answer, named after it", {"metavar": "DIR"}),
    "--question": (
        "the question or questions to ask of every photo, each in quotes",
        {"nargs": "+", "metavar": "TEXT"},
    ),
    "--columns": (
        "the heading of each field that is not found unaided, as in answer=Diagnosis",
        {"nargs": "+", "action": Columns, "metavar": "FIELD=HEADING"},
    ),
    "--encoding": ("the question files' encoding, such as gbk or cp1251", {"metavar": "NAME"}),
    "--skip-bad": ("go on without bad rows and unreadable photos, and list them", SWITCH),
    "--layout": (
        "the JSON results' fields (default: by the questions' format); "
        "VQA's server wants all of test2015, even for test-dev",
        {"choices": ["vqa", "gqa", "vizwiz"]},
    ),
    "--mistakes": ("write the wrong answers to a .csv or .xlsx file", {"metavar": "FILE"}),
    "--val": ("validation questions (default: a fifth of the photos)", FILES),
    "--images": ("the folder of photos", {"metavar": "DIR"}),
    "--features": ("region features in place of photos", {"metavar": "PATH"}),
    "--encoder": ("siglip2 (default), pixels, a keras-hub preset, or a folder", {}),
    "--encoder-dir": (
        "a folder with the model's encoder, in place of downloading it",
        {"dest": "encoder", "metavar": "DIR"},
    ),
    "--with-encoder": ("copy the encoder into the new folder, for use with no network", SWITCH),
    "--protocol": ("pin the paper's split", {"choices": ["paper"]}),
    "--answer-types": ("keep only these answer types", {"nargs": "+", "metavar": "TYPE"}),
    "--normalise": ("default: vqa for VQA's formats, else plain", {"choices": ["vqa", "plain"]}),
    "--base-min": (
        "questions that make an answer a base answer (default: 3 to 40, by size)",
        {"type": int, "metavar": "N"},
    ),
    "--novel-min": (
        "questions that make it novel (default: a quarter of that)",
        {"type": int, "metavar": "N"},
    ),
    "--novel": (
        "composed: only novel answers made of base attributes",
        {"choices": ["any", "composed"]},
    ),
    "--part": (
        "encode only this share of the images; then run once without it",
        {"type": part, "metavar": "I/N"},
    ),
    "--precision": (
        "default: the fastest that is safe here",
        {"choices": ["auto", "float32", "float16", "bfloat16"]},
    ),
    "--bits": (
        "bits for each value of a region: 8 takes about half the disk of 16, the default",
        {"type": int, "choices": [16, 8]},
    ),
    "--model": (
        "default: an, the paper's BGN with the attribute network",
        {"choices": list(MODELS)},
    ),
    "--size": ("small (default) suits a CPU", {"choices": list(SIZES)}),
    "--epochs": ("the schedule is stretched over them", {"type": int, "metavar": "N"}),
    "--fine-tune-epochs": (
        "epochs that also train the image encoder",
        {"type": count, "metavar": "N"},
    ),
    "--width": ("the width of the network's layers", {"type": int, "metavar": "N"}),
    "--lambda": (
        "the weight of the attribute constraint (default 0.1)",
        {"type": float, "dest": "constraint", "metavar": "X"},
    ),
    "--batch-questions": (
        "questions per step (default: 16 to 128, by size)",
        {"type": count, "metavar": "N"},
    ),
    "--questions-per-row": (
        "most questions that share an image's row",
        {"type": int, "metavar": "N"},
    ),
    "--xla": (
        "compile the training step (default: for a long run on one GPU)",
        {"action": argparse.BooleanOptionalAction},
    ),
    "--repeatable": ("on a GPU, give the same weights to the last bit; it is slower", SWITCH),
    "--shuffle-images": ("a control: train with the wrong images", SWITCH),
    "--seed": ("default 0", {"type": count, "metavar": "N"}),
    "--word-vectors": ("a GloVe or fastText file, or a spaCy pipeline", {"metavar": "SOURCE"}),
    "--settings": ("the settings.json that the λ search left", {"metavar": "FILE"}),
    "--import": (
        "modules or .py files that define your own layers",
        {"nargs": "+", "dest": "imports", "metavar": "MODULE"},
    ),
    "--image-graph": ("your layer in place of the image graph", {"metavar": "CLASS"}),
    "--question-graph": ("your layer in place of the question graph", {"metavar": "CLASS"}),
    "--attribute-head": ("your layer in place of the attribute head", {"metavar": "CLASS"}),
    "--overwrite": ("replace the model at --out", SWITCH),
    "--shots": ("examples per new answer", {"nargs": "+", "type": count, "metavar": "K"}),
    "--seeds": ("how many draws of the examples", {"type": int, "metavar": "N"}),
    "--heads": (
        "default: paper bayes; docs/commands.md lists the others",
        {"nargs": "+", "metavar": "HEAD"},
    ),
    "--split": ("default: val", {"choices": ["val", "dev"]}),
    "--one-ranking": ("also rank the taught answers against the base answers", SWITCH),
    "--gallery": ("draw questions on which the first two heads differ", {"metavar": "PNG"}),
    "--attribute": ("the attribute for Table IV", {"metavar": "WORD"}),
    "--plot": ("also draw the result", {"metavar": "PNG"}),
    "--answers": ("answers to learn from their text alone", {"nargs": "+", "metavar": "TEXT"}),
    "--undo": (
        "the ids of lessons to remove",
        {"nargs": "+", "type": int, "metavar": "ID"},
    ),
    "--rename": (
        "give an answer another name",
        {"nargs": 2, "action": "append", "metavar": ("OLD", "NEW")},
    ),
    "--all-answers": ("also list every answer", SWITCH),
    "--thing": ("what the photos show, for the reworded questions (default: item)", {}),
    "--test": ("folders of photos to ask about (default: those not taught)", {"metavar": "DIR"}),
    "--unrelated": ("a folder of photos that should get no taught name", {"metavar": "DIR"}),
    "--forget": ("answers to remove", {"nargs": "+", "metavar": "TEXT"}),
    "--check": ("questions to score before and after", FILES),
    "--min-score": (
        "below this confidence, from 0 to 1, the answer is empty",
        {"type": share, "metavar": "X"},
    ),
    "--open-ended": ("ignore the questions' listed choices", SWITCH),
    "--network-only": ("leave out the head, as the papers do", SWITCH),
    "--wups": ("also WUPS at 0.9 and 0.0; needs WordNet", SWITCH),
    "--per-question": ("also each question's accuracy", SWITCH),
    "--model-dir": (
        "a trained model; without one, the base stage's λ is searched too",
        {"metavar": "MODEL"},
    ),
    "--trials": ("default 20", {"type": int, "metavar": "N"}),
    "--port": ("default 8501; 0 takes any that is free", {"type": count, "metavar": "N"}),
    "--host": ("default 127.0.0.1; any other address requires a token", {"metavar": "H"}),
    "--read-only": ("refuse every change", SWITCH),
    "--json": ("print one JSON value and nothing else", SWITCH),
}

TRAINING = "--size --epochs --width --batch-questions --seed --word-vectors --repeatable"
LOADING = "--encoder-dir --import"
READING = "--columns --encoding --skip-bad"
COMMANDS = {
    "demo": ("Run everything on drawn scenes, with no download.", "--json"),
    "prepare": (
        "Turn questions and photos, or features, into records.",
        "--train --val --images --features --folders --question --out --encoder --protocol "
        "--answer-types --normalise --base-min --novel-min --novel --part --precision --bits "
        f"{READING} --json",
    ),
    "train": (
        "Train a model on records. Run it again to continue after a stop.",
        f"records --out --model {TRAINING} --lambda --settings --fine-tune-epochs --precision "
        "--questions-per-row --shuffle-images --import --image-graph --question-graph "
        "--attribute-head --xla --overwrite --json",
    ),
    "fewshot": (
        "Measure how well the novel answers are learned from k examples.",
        "model records --shots --seeds --heads --split --settings --one-ranking --plot --gallery "
        "--import --json",
    ),
    "teach": (
        "Learn, undo, rename or forget, into a new model folder.",
        "model examples --images --features --folders --question --answers --undo --rename "
        f"--forget --check --out --overwrite --with-encoder {READING} {LOADING} --json",
    ),
    "lessons": ("List a model's lessons.", "model --json"),
    "benchmark": (
        "Measure how well the names of folders of photos are taught.",
        f"model --folders --question --thing --test --unrelated --shots --seeds {LOADING} --json",
    ),
    "info": ("Describe records or a model.", "path --all-answers --json"),
    "ask": (
        "Answer a question about one photo.",
        f"model image question --features --min-score --plot {LOADING} --json",
    ),
    "predict": (
        "Answer a file of questions, or one question about every photo of a folder.",
        "model asked --question --images --features --out --min-score --open-ended "
        f"--network-only --layout {READING} {LOADING}",
    ),
    "score": (
        "Score predictions by VQA accuracy.",
        f"results questions --wups --per-question --mistakes {READING} --json",
    ),
    "export": ("Write a SavedModel for TF Serving, as the next version.", f"model --out {LOADING}"),
    "serve": (
        "Serve a page to ask, teach and correct, and TF Serving's REST calls.",
        f"--port --host --read-only {LOADING}",
    ),
    "tables": (
        "Measure the few-shot paper's Tables I-IV on any records.",
        f"records --out {TRAINING} --shots --seeds --attribute --json",
    ),
    "tune": (
        "Search λ and the initialisation on the dev split.",
        f"records --model-dir --out --trials --shots --seeds --model {TRAINING} --import --json",
    ),
}


def parse(arguments: Sequence[str]) -> dict[str, Any]:
    """The `command`, and the options that were given."""
    parser = Parser("fsvqa", description="Answers questions about images, and learns new answers.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, flags) in COMMANDS.items():
        command = commands.add_parser(
            name, help=purpose, description=purpose, argument_default=argparse.SUPPRESS
        )
        for flag in flags.split():
            meaning, settings = FLAGS[flag]
            if flag.startswith("--") and settings.get("nargs") == "+":  # It may be given again.
                settings = {"action": "extend", **settings}
            command.add_argument(flag, help=meaning, **settings)
    commands.choices["demo"].add_argument("--out", default="demo", help="default: demo")
    served = "a model folder, changed in place (default: pretrained, in a folder of its own)"
    commands.choices["serve"].add_argument("model", nargs="?", metavar="MODEL", help=served)
    if arguments and arguments[0] in COMMANDS:  # lets files stand after flags too
        options = commands.choices[arguments[0]].parse_intermixed_args(arguments[1:])
        return {"command": arguments[0], **vars(options)}
    return vars(parser.parse_args(arguments))
