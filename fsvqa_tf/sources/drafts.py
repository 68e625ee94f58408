"""From a table's drafts to its questions: what only the whole table can tell about a row."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec

from fsvqa_tf.answers.normalise import fold
from fsvqa_tf.progress import say
from fsvqa_tf.sources.cells import Answers
from fsvqa_tf.sources.choices import by_text, is_mark, resolve_choices
from fsvqa_tf.sources.columns import lacks, plain
from fsvqa_tf.sources.question import NO_ID, BadRow, Question
from fsvqa_tf.sources.reading import Reading
from fsvqa_tf.sources.rows import Draft, heading_of

AGREEMENT = 0.1
"""Annotators repeat each other in most rows. Lists that do so in a smaller share are spellings."""
STRAYS = 0.02
"""Up to this share of answers may look like lists by chance."""
_SEVERAL = re.compile(r"""^\[(?:['"]|[-0-9.\s]+\]$|[^,]*+,.*\]$)|[\w)](?:#[^\W\d]| ?\| ?\w)""")
_EITHER_FILE = (
    *("image", "photo", "literal", "numbered", "single", "choices", "correct"),
    *("annotator", "answer_type", "question_type", "answer_fault"),
)


def join_answers(tables: Collection[list[Draft]], reading: Reading) -> None:
    """Move the rows that have only an id and an answer to the questions with those ids.

    The result is what one table with the columns of both would give.
    """
    given: dict[int | str, list[Draft]] = defaultdict(list)
    asked = False
    for drafts in tables:
        for draft in drafts:
            if _only_answers(draft):
                given[draft.id].append(draft)
        drafts[:] = [draft for draft in drafts if not _only_answers(draft)]
        asked = asked or any(draft.fields for draft in drafts)
    for drafts in tables if given else ():
        drafts[:] = [joined for draft in drafts for joined in _with_answers(draft, given)]
    left = [rows[0] for rows in given.values()]
    if left and not asked:
        reading.problems.append(f"{left[0].where}: {lacks('question', reading.headings)}")
    elif left:
        mend = (
            "there is no `question`, and no unanswered one has this id. Add it, or remove the row."
        )
        reading.bad_rows += [f"{draft.where}: {mend}" for draft in left]


def settle(drafts: list[Draft], reading: Reading) -> list[Question | BadRow]:
    """One question, or one problem, for each of a table's questions."""
    _read_numbered([draft for draft in drafts if any(draft.numbered)], reading)
    _read_listed([d for d in drafts if (d.key or d.single) and d.answers.listed and not d.choices])
    resolve_choices(drafts, reading.problems if reading.need_answers else [])
    _doubt_literals(drafts)
    drafts = _merge_annotators(drafts)
    _mark_spellings(drafts, reading)
    _unify_types(drafts)
    shared = [draft for draft in drafts if draft.shared_id and draft.id != NO_ID]
    if len({draft.id for draft in shared}) < len(shared):
        for draft in shared:
            draft.id = NO_ID
    return [_question(draft, reading.need_answers) for draft in drafts]


def _only_answers(draft: Draft) -> bool:
    return not (draft.fault or "question" in draft.fields or draft.shared_id)


def _with_answers(draft: Draft, given: dict[int | str, list[Draft]]) -> list[Draft]:
    """A draft for each of the rows that answer it, which are taken from `given`."""
    if draft.answers.texts or draft.id == NO_ID or draft.id not in given:
        return [draft]
    return [
        msgspec.structs.replace(
            draft,
            **{name: getattr(row, name) or getattr(draft, name) for name in _EITHER_FILE},
            where=f"{draft.where} and {row.where}",
            fields=draft.fields | row.fields,
            answers=row.answers,
            shared_id=False,
        )
        for row in given.pop(draft.id)
    ]


def _pool(draft: Draft, rows: Sequence[Draft]) -> None:
    """Give a draft the answers of several rows, as votes."""
    draft.answers = Answers(tuple(text for row in rows for text in row.answers.texts))
    draft.answer_fault = next((row.answer_fault for row in rows if row.answer_fault), "")


def _repeats(texts: Iterable[str]) -> bool:
    filled = [text for text in texts if text]
    return len(set(filled)) < len(filled)


def _read_numbered(drafts: list[Draft], reading: Reading) -> None:
    """`answer_1`, `answer_2` and so on are annotators, unless they are a quiz's choices."""
    drafts = [d for d in drafts if "answers" not in d.fields or not d.answers.texts]
    if not drafts:
        return
    first = drafts[0]
    whole = heading_of(first, "numbered")[-1] in "01a" and len(first.fields["numbered"]) > 1
    agreeing = sum(_repeats(map(fold, draft.numbered)) for draft in drafts)
    distinct = whole and agreeing < AGREEMENT * len(drafts) and not first.choices
    beside = [(d.answers.texts[0], d.numbered) for d in drafts if d.answers.texts]
    among = sum(bool(by_text(answer, numbered)) for answer, numbered in beside)
    picks = sum(bool(is_mark(answer) or by_text(answer, numbered)) for answer, numbered in beside)
    if distinct and (heading_of(first, "index0", "index1", "correct") or 2 * picks > len(beside)):
        for draft in drafts:
            draft.choices = draft.numbered
        return
    if (
        distinct
        and not beside
        and (len(drafts) > 1 or all(first.numbered))
        and all(sum(map(bool, d.numbered)) > 2 for d in drafts)
    ):
        listed = ",".join(first.fields["numbered"])
        reading.problems.append(
            f"{first.where}: the numbered answers do not agree, so they may be a quiz's choices. "
            f"Give --columns choices={listed}, or votes= or accepted= with the same headings."
        )
    used = {heading for headings in first.fields.values() for heading in headings}
    asking = [h for h in reading.headings if h not in used and plain(h).endswith("question")]
    if asking and agreeing < AGREEMENT * len(drafts):
        answers = ",".join(first.fields.get("answer", ()) + first.fields["numbered"])
        reading.problems.append(
            f"{first.where}: a numbered answer may belong to `{asking[0]}`. If so, give --columns "
            f"question={heading_of(first, 'question')},{asking[0]} answer={answers}; if not, "
            f"--columns votes={answers}."
        )
    # An `answer` that is always one of the numbered ones is their verdict, not another vote.
    verdict = heading_of(first, "answer") != "answer" or (whole and among == len(beside))
    for draft in drafts:
        own = () if verdict else draft.answers.texts
        draft.answers = Answers((*own, *filter(None, draft.numbered)), listed=True)


def _read_listed(drafts: list[Draft]) -> None:
    """A list under `answers` is a quiz's choices if it never repeats and a cell picks from it."""
    picks = [(draft.key or draft.single, draft.answers.texts) for draft in drafts]
    if sum(_repeats(texts) for _, texts in picks) >= AGREEMENT * len(picks):
        return
    if not all(len(texts) > 1 and (is_mark(pick) or by_text(pick, texts)) for pick, texts in picks):
        return
    # A usual spelling beside the accepted ones is the first of them, or one of just two.
    later = any(not by_text(pick, texts[:1]) for pick, texts in picks)
    foreign = any(not by_text(pick, texts) for pick, texts in picks)
    if drafts[0].key or foreign or (later and all(len(texts) > 2 for _, texts in picks)):
        for draft, (pick, texts) in zip(drafts, picks, strict=True):
            draft.choices, draft.answers = texts, Answers(() if draft.key else (pick,))


def _doubt_literals(drafts: list[Draft]) -> None:
    """`plum#damson`, `plum | damson` and `[1, 2]` may each be one answer, or two."""
    texts = ((draft, text) for draft in drafts if draft.literal for text in draft.answers.texts)
    doubted = [(d, text) for d, text in texts if not d.choices and _SEVERAL.search(text)]
    for draft, text in doubted if len(doubted) > STRAYS * len(drafts) else ():
        field, heading = "accepted" if "#" in text else "answers", draft.fields["answer"][0]
        draft.answer_fault = (
            f"{text!r:.60} may be one answer or several. Give --columns {field}={heading} for "
            f"several, or --columns verbatim={heading} for one."
        )


def _merge_annotators(drafts: list[Draft]) -> list[Draft]:
    """Rows that repeat a question are votes if they name their annotators, or share an id."""
    groups: dict[Any, list[Draft]] = defaultdict(list)
    turns: Counter[Any] = Counter()
    for index, draft in enumerate(drafts):
        same: Any = draft.image, draft.photo, draft.text, draft.choices
        if draft.fault or not (draft.annotator or (draft.id != NO_ID and not draft.shared_id)):
            same = index
        elif draft.annotator:
            # A plain `id` may number the rows. An annotator's second go is another question.
            same = (*same, draft.id if heading_of(draft, "id") not in ("", "id") else None)
            turns[same, draft.annotator] += 1
            same = same, turns[same, draft.annotator]
        else:
            same = same, draft.id
        groups[same].append(draft)
    several = [rows for rows in groups.values() if len(rows) > 1]
    differ = any(len({row.answers for row in rows}) > 1 for rows in several)
    if not (turns or differ or 2 * sum(map(len, several)) > len(drafts)):
        return drafts  # A few exact copies are a mistake, which their ids will report.
    for rows in several:
        _pool(rows[0], rows)
    return [rows[0] for rows in groups.values()]


def _mark_spellings(drafts: list[Draft], reading: Reading) -> None:
    lists = [draft for draft in drafts if draft.answers.listed and len(draft.answers.texts) > 1]
    if sum(_repeats(draft.answers.texts) for draft in lists) >= AGREEMENT * len(lists):
        return
    for draft in lists:
        draft.answers = Answers(draft.answers.texts, (1.0,) * len(draft.answers.texts))
    if reading.need_answers:
        fields = lists[0].fields
        several = fields.get("answer", ()) + fields.get("numbered", ())
        heading = ",".join(fields.get("answers") or several) or "HEADING"
        say(
            f"The lists of answers from {lists[0].where} on are read as accepted spellings, each "
            f"wholly right. If they are annotators' votes, give --columns votes={heading}."
        )


def _unify_types(drafts: list[Draft]) -> None:
    """A stray "Other" among "other" would be filtered out and scored apart, so respell it."""
    for field in ("answer_type", "question_type"):
        usual: dict[str, str] = {}
        types = Counter(getattr(draft, field) for draft in drafts).most_common()
        spelling = {kind: usual.setdefault(fold(kind), kind) for kind, _ in types}
        for draft in drafts if len(usual) < len(spelling) else ():
            setattr(draft, field, spelling[getattr(draft, field)])


def _question(draft: Draft, need_answers: bool) -> Question | BadRow:
    if fault := draft.fault or (need_answers and draft.answer_fault):
        return BadRow(draft.id, f"{draft.where}: {fault}", draft.image, draft.text)
    answers = Answers() if draft.answer_fault else draft.answers
    return Question(
        id=draft.id,
        image=draft.image,
        photo=draft.photo,
        text=draft.text,
        answers=answers.texts,
        answer_type=draft.answer_type,
        question_type=draft.question_type,
        choices=tuple(filter(None, draft.choices)),
        where=draft.where,
        credits=answers.credits,
    )
