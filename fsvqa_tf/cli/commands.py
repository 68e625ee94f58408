"""Each command calls its workflow and returns the result: as a JSON value, and as text.

Imports are inside the functions, so that a command loads only what it uses.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fsvqa_tf.errors import UserError
from fsvqa_tf.reports.tables import fewshot_markdown, markdown, paper_tables_markdown, printable
from fsvqa_tf.reports.teaching import benchmark_text, lessons_text, teaching_text, training_text

Result = tuple[Any, str]


def _check_not_input(out: str, *inputs: str) -> None:
    """An input may be a file that fsvqa wrote, which it would otherwise replace."""
    if Path(out).resolve() in {Path(file).resolve() for file in inputs}:
        raise UserError(f"{out} is one of the inputs. Name a new file to write.")


def _listing(values: Mapping[str, Any]) -> Result:
    def shown(value: Any) -> str:
        if isinstance(value, Mapping):
            flat = (pair for pair in value.items() if not isinstance(pair[1], Mapping))
            return ", ".join(f"{name} {part}" for name, part in flat)
        return ", ".join(value) if isinstance(value, list) else str(value)

    lines = (f"{name}: {shown(value)}" for name, value in values.items() if value != {})
    return values, "\n".join(map(printable, lines))


def demo(out: str) -> Result:
    from fsvqa_tf.workflows.demo import demo

    rows = demo(out)
    accuracy = info(f"{out}/model")[0]["validation_after_training"]["network_base"]
    return rows, (
        f"Base accuracy on validation: {accuracy:.1f}%\n\n{fewshot_markdown(rows)}\n\n"
        f'Next: fsvqa ask {out}/model {out}/images/val00000.png "Which colours are there?"'
    )


def prepare(folders: str | None = None, question: Sequence[str] = (), **options: Any) -> Result:
    from fsvqa_tf.sources.folders import read_folders
    from fsvqa_tf.workflows.prepare import prepare

    if (folders is None) != ("train" in options) or (question and folders is None):
        raise UserError("Give either --train, with question files, or --folders and --question.")
    if folders is not None:
        options["train"] = read_folders(folders, question)
    records = prepare(**options)
    return info(options["out"]) if records else (None, "This part is stored.")


def train(settings: str | None = None, **options: Any) -> Result:
    from fsvqa_tf.benchmark.searched import read_searched
    from fsvqa_tf.workflows.train import train

    if settings:
        options.setdefault("constraint", read_searched(settings).base_constraint)
    parts = ("image_graph", "question_graph", "attribute_head")
    options["custom_layers"] = {part: options.pop(part) for part in parts if part in options}
    out = train(**options)
    if out is None:
        return None, "This worker is done; the chief saves the model."
    described, text = info(str(out))
    return described, f"{text}\n\n{training_text(described['validation_after_training'])}"


def fewshot(plot: str | None = None, **options: Any) -> Result:
    from fsvqa_tf.reports.picture_files import check_picture
    from fsvqa_tf.workflows.fewshot import fewshot_table

    if plot:
        check_picture(plot)
    rows = fewshot_table(**options)
    if plot and rows:
        from fsvqa_tf.reports.pictures import plot_shots

        plot_shots(rows, plot)
    return rows, fewshot_markdown(rows)


def teach(folders: str | None = None, question: Sequence[str] = (), **options: Any) -> Result:
    from fsvqa_tf.sources.folders import read_folders
    from fsvqa_tf.workflows.teach import teach

    if (folders and options["examples"]) or (question and not folders):
        raise UserError("Give either question files, or --folders and --question.")
    if folders:
        options["examples"] = read_folders(folders, question)
    report = teach(**options)
    return report, teaching_text(options["out"], report)


def lessons(model: str) -> Result:
    from fsvqa_tf.workflows.info import lessons

    listed = lessons(model)
    return listed, lessons_text(listed)


def benchmark(folders: str | None = None, question: Sequence[str] = (), **options: Any) -> Result:
    from fsvqa_tf.workflows.teaching_benchmark import teaching_benchmark

    if folders is None or len(question) != 1:
        raise UserError("Give --folders, and one --question to teach them with.")
    rows = teaching_benchmark(folders=folders, question=question[0], **options)
    return rows, benchmark_text(rows)


def info(path: str, all_answers: bool = False) -> Result:
    from fsvqa_tf.workflows.info import info

    return _listing(info(path, all_answers))


def ask(
    model: str,
    image: str,
    question: str,
    features: str | None = None,
    encoder: str | None = None,
    plot: str | None = None,
    min_score: float = 0,
) -> Result:
    from fsvqa_tf.answerer import Answerer
    from fsvqa_tf.answering.answers import DO_NOT_KNOW

    if plot:
        from fsvqa_tf.reports.picture_files import check_picture

        _check_not_input(plot, image)
        check_picture(plot)
    answerer = Answerer.load(model, encoder)
    seen = answerer.features(image, features) if features else image
    answers = answerer.ask(seen, question, min_score=min_score)
    if plot:
        from fsvqa_tf.reports.pictures import plot_answer

        photo = image if Path(image).is_file() else None
        plot_answer(answerer.explain(seen, question, photo), plot)
    sources = [", ".join(map(str, answer.lessons)) for answer in answers]
    text = "\n".join(
        f"{score:.3f}  {printable(answer)}{source and f'  (lessons {source})'}"
        for (answer, score), source in zip(answers, sources, strict=True)
    )
    if answers == [DO_NOT_KNOW]:
        text = (
            "I do not know." if question.strip() else "The question is empty, so it has no answer."
        )
    return [answer._asdict() | {"lessons": answer.lessons} for answer in answers], text


def predict(
    model: str,
    out: str,
    asked: Sequence[str] = (),
    question: Sequence[str] = (),
    encoder: str | None = None,
    layout: str | None = None,
    **options: Any,
) -> Result:
    from fsvqa_tf.answerer import Answerer
    from fsvqa_tf.sources.folders import ask_of_each
    from fsvqa_tf.sources.questions import question_set
    from fsvqa_tf.sources.results import check_results_path, write_results

    _check_not_input(out, *asked)
    reading = {name: options.pop(name) for name in ("columns", "encoding") if name in options}
    if bool(asked) == bool(question) or (question and "images" not in options):
        raise UserError("Give either question files, or --question and --images.")
    if question:
        questions = ask_of_each(options["images"], question)
    else:
        questions = question_set(asked, False, skip_bad="skip_bad" in options, **reading)
    check_results_path(out, questions, layout)
    answers = Answerer.load(model, encoder).predict(questions, **options)
    write_results(out, questions, answers, layout)
    return None, f"Wrote {len(answers):,} answers to {out}."


def score(**options: Any) -> Result:
    from fsvqa_tf.workflows.score import score

    scores = score(confusions=True, **options)
    # Unless mistakes were asked for, the JSON has the official tool's fields and no others.
    confusions = scores["confusions"] if "mistakes" in options else scores.pop("confusions")
    unlisted = ("perQuestionType", "confusions")
    text = _listing({name: value for name, value in scores.items() if name not in unlisted})[1]
    if confusions:
        rows = ([c["answer"], c["predicted"], c["count"]] for c in confusions)
        text += "\n\n" + markdown(["Right answer", "Predicted", "Times"], rows)
    return scores, text


def export(model: str, out: str, encoder: str | None = None) -> Result:
    from fsvqa_tf.answerer import Answerer

    return None, str(Answerer.load(model, encoder).export(out))


def serve(**options: Any) -> Result:
    from fsvqa_tf.web.server import serve

    serve(**options)
    return None, "Stopped."


def tables(**options: Any) -> Result:
    from fsvqa_tf.workflows.tables import paper_tables

    measured = paper_tables(**options)
    return measured, paper_tables_markdown(measured)


def tune(**options: Any) -> Result:
    from fsvqa_tf.workflows.search import search

    result = search(**options)
    best = result["best"] or {"by_shots": {}}
    rows = (
        [k, best["base_lambda"], f"{b['lambda']:.3g}", b["init"], b["top1"]]
        for k, b in best["by_shots"].items()
    )
    return result, markdown(["Shots", "Base λ", "Novel λ", "Init", "Top-1 on dev %"], rows)
