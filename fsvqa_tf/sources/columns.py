"""Which of a table's headings hold which field."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from fsvqa_tf.answers.normalise import fold
from fsvqa_tf.errors import UserError

Named = tuple[tuple[str, str], ...]
"""What `--columns` says: pairs of a field and its heading."""
Fields = dict[str, tuple[str, ...]]
"""Each field's headings. There are several where each choice or annotator has a column."""

# Each field's headings, without case, spaces or punctuation. The earliest that is present wins.
HEADINGS = {
    "image": "decodedimage image imagepath imagefile imagefilename imagename img imgpath imgname "
    "photo picture filename file imageid imgid images photos pictures imagepaths imagefiles "
    "imagelocalname imgfile imgfilename photopath photoname photofile photoid filepath figurepath "
    "figure imageurl imgurl photourl path url",
    "question": "question questiontext query questions prompt prefix sent instruction problem "
    "user text input q",
    "answers": "answers directanswers gtanswers",
    "answer": "answer answertext label groundtruth gtanswer gt multiplechoiceanswer response "
    "suffix target output completion assistant ans labels responses annotations solution a",
    "votes": "",
    "weights": "answerscores answerweights weights scores",
    "accepted": "acceptedanswers acceptableanswers alternativeanswers alternateanswers "
    "answeraliases validanswers",
    "verbatim": "verbatimanswer",
    "choices": "choices multiplechoices options answerchoices answeroptions candidates "
    "distractors wronganswers incorrectanswers",
    "correct": "correctanswer correctchoice correctoption correctindex correctidx answerindex "
    "answeridx answerlabel answerletter answerkey rightanswer correctedanswer correct",
    "index0": "correctchoiceidx",
    "index1": "",
    "id": "questionid qid id qaid",
    "annotator": "annotator annotatorid workerid worker rater raterid labeler labeller "
    "completedby annotatedby annotationid assignmentid answerid",
    "answer_type": "answertype",
    "question_type": "questiontype",
}
ANSWER_FIELDS = ("answers", "answer", "votes", "accepted", "verbatim", "numbered")
KEY_FIELDS = ("index0", "index1", "correct")
"""The fields that tell which choice is right."""

_NAMES = {field: names.split() for field, names in HEADINGS.items()}
_CHOICE = "(?:choice|option|opt|distractor|wrong|wronganswer|incorrectanswer)([0-9]+|[a-j])"


@dataclass(frozen=True)
class Columns:
    """Where a table with certain headings keeps each field."""

    questions: tuple[Fields, ...]
    """The fields of each question in a row. Only a wide table has more than one."""
    used: frozenset[str]
    repeated: tuple[str, ...]
    """Headings that are in use and appear twice."""

    @cached_property
    def fields(self) -> Fields:
        """The fields of a row's first question."""
        return self.questions[0]

    @cached_property
    def missing(self) -> list[str]:
        """The required fields that have no column."""
        return [field for field in ("image", "question") if field not in self.fields]

    @cached_property
    def has_answers(self) -> bool:
        """Whether any column gives an answer or picks a choice."""
        return not self.fields.keys().isdisjoint(ANSWER_FIELDS + KEY_FIELDS)

    @cached_property
    def answers_only(self) -> bool:
        """Whether these are answers, by id, to the questions of another file."""
        ids = [plain(heading) for heading in self.fields.get("id", ())]
        return "question" in self.missing and self.has_answers and ids not in ([], ["id"])


def named_columns(columns: Mapping[str, str] | None) -> Named:
    """What `--columns` says, checked, in a form that can be a cache's key."""
    named = tuple((fold(field), str(heading)) for field, heading in (columns or {}).items())
    for field, _ in named:
        if field not in HEADINGS:
            raise UserError(f"--columns has no field {field!r}. Use {', '.join(HEADINGS)}.")
    return named


@lru_cache(maxsize=1024)
def plain(heading: str) -> str:
    """Mechanical Turk writes `Input.image` and `Answer.label`, and pandas `data.image`."""
    return re.sub(r"^(?:input|answer|data)\.(?=[a-z]{2})|[\W_]", "", fold(heading))


def matching(wanted: str, headings: Iterable[str]) -> tuple[str, ...]:
    """The heading that `--columns` names, or the several that it lists with commas."""
    known = {plain(h) or h: h for h in headings} | {h: h for h in headings}
    for names in ([wanted], wanted.split(",")):
        found = [known.get(name) or known.get(plain(name)) for name in names]
        if all(found):
            return tuple(filter(None, found))
    return ()


@lru_cache(maxsize=256)
def find_columns(headings: tuple[str, ...], named: Named = ()) -> Columns:
    """Give each field the heading that `named` has for it, or else a usual one."""
    given = {field: matching(wanted, headings) for field, wanted in named}
    taken = {heading for found in given.values() for heading in found}
    free = {plain(heading): heading for heading in reversed(headings) if heading not in taken}
    # A column that the user names for the answers is not overruled by one that we would find.
    answered = not given.keys().isdisjoint((*ANSWER_FIELDS, "index0", "index1"))
    closed = {*given, *(ANSWER_FIELDS + KEY_FIELDS if answered else ())}

    found: Fields = {"choices": _take_choices(free), "numbered": ()}
    for field, names in _NAMES.items():
        if name := next((name for name in names if name in free), None):
            found[field] = (free[name],)
    found.setdefault("image", tuple(_series(free, "image([0-9]+)").values()))
    found["numbered"] = tuple(_series(free, "(?:answer|ans)([0-9]+|[a-j])").values())
    fields = {f: h for f, h in found.items() if h and f not in closed}
    fields |= {field: found for field, found in given.items() if found}

    questions = _listed_pairs(fields) if "question" in given else _numbered_pairs(fields, free)
    used = frozenset(h for fields in questions for found in fields.values() for h in found)
    everything = [heading if heading in taken else plain(heading) for heading in headings]
    repeated = [
        h for h in headings if h in used and everything.count(h if h in taken else plain(h)) > 1
    ]
    return Columns(questions, used, tuple(repeated))


def lacks(field: str, headings: Iterable[str]) -> str:
    """The message for a field that has no column."""
    return (
        f"the `{field}` column is missing. The headings are {', '.join(headings):.400}. "
        f"Add it, or name it with --columns {field}=HEADING."
    )


def _series(free: Mapping[str, str], pattern: str) -> dict[int, str]:
    """The headings that end in a number or a letter, by that number, in order."""
    marks = {m[1]: heading for name, heading in free.items() if (m := re.fullmatch(pattern, name))}
    return dict(sorted((int(m) if m.isdigit() else ord(m) - 96, h) for m, h in marks.items()))


def _take_choices(free: dict[str, str]) -> tuple[str, ...]:
    """A column for each choice: `option_1`, `Choice A`, or plain `A`, `B` and so on."""
    series = _series(free, _CHOICE)
    if not series and {"a", "b"} <= free.keys():
        series = _series(free, "([a-j])")
        del free["a"]
    return tuple(series.values())


def _listed_pairs(fields: Fields) -> tuple[Fields, ...]:
    """`--columns question=q_en,q_de answer=a_en,a_de` pairs the columns in their order."""
    count = len(fields.get("question", ()))
    if count < 2:
        return (fields,)
    own = [f for f in ("question", *ANSWER_FIELDS) if f in fields]
    return tuple(fields | {f: fields[f][i : i + 1] for f in own} for i in range(count))


def _numbered_pairs(fields: Fields, free: Mapping[str, str]) -> tuple[Fields, ...]:
    """`question2` or `q2` goes with `answer2` or `a2`, and a plain `question` is the first."""
    asked = _series(free, "(?:question|q)([0-9]+)")
    answered = _series(free, "(?:answer|ans|a|label)([0-9]+)")
    plain_answers = not fields.keys().isdisjoint({*ANSWER_FIELDS, *KEY_FIELDS} - {"numbered"})
    if not asked or ("question" in fields and plain_answers and not answered):
        return (fields,)
    own = {"question", "choices", *ANSWER_FIELDS, *KEY_FIELDS}
    shared = {field: found for field, found in fields.items() if field not in own}
    first = {field: found for field, found in fields.items() if field != "numbered"}
    series = {
        "question": asked,
        "answer": answered,
        "answers": _series(free, "answers([0-9]+)"),
        "choices": _series(free, "(?:choices|options)([0-9]+)"),
        "image": _series(free, "image([0-9]+)"),
    }
    pairs = {
        number: shared | {f: (found[number],) for f, found in series.items() if number in found}
        for number in sorted({*asked, *answered})
    }
    if "question" in fields and (plain_answers or 1 in asked):
        return (first, *pairs.values())
    return tuple({1: first, **pairs, **{1: first | pairs.get(1, {})}}.values())
