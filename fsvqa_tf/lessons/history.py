"""The lessons in the order of their teaching, and the changes that can be made to them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from fsvqa_tf.answers.normalise import normalise
from fsvqa_tf.errors import raise_problems
from fsvqa_tf.lessons.lesson import Lesson


@dataclass(frozen=True)
class History:
    """A lesson that was replaced is kept, so that undoing the later one brings it back."""

    rule: str
    lessons: tuple[Lesson, ...] = ()
    next_id: int = 1
    """No id is used twice, even after its lesson has gone."""

    @cached_property
    def _by_subject(self) -> dict[tuple[str, int | str], Lesson]:
        return {lesson.subject(self.rule): lesson for lesson in self.lessons}

    @cached_property
    def in_force(self) -> tuple[Lesson, ...]:
        return tuple(sorted(self._by_subject.values(), key=lambda lesson: lesson.id))

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Each taught answer's first spelling, by its name, in the order of first teaching."""
        spellings: dict[str, str] = {}
        for spelling in dict.fromkeys(text for one in self.in_force for text in one.labels):
            spellings.setdefault(normalise(spelling, self.rule), spelling)
        return spellings

    def added(self, lessons: Iterable[Lesson]) -> "History":
        """With ids for those that say something new. Of several on one subject, the last counts."""
        new: list[Lesson] = []
        for subject, lesson in {one.subject(self.rule): one for one in lessons}.items():
            held = self._by_subject.get(subject)
            if held is None or held.named(self.rule) != lesson.named(self.rule):
                new.append(replace(lesson, id=self.next_id + len(new)))
        return History(self.rule, (*self.lessons, *new), self.next_id + len(new)) if new else self

    def undone(self, ids: Collection[int]) -> "History":
        missing = sorted(set(ids) - {lesson.id for lesson in self.lessons})
        raise_problems(
            [f"There is no lesson {one}. `fsvqa lessons` lists them." for one in missing]
        )
        return replace(self, lessons=tuple(one for one in self.lessons if one.id not in ids))

    def renamed(self, name: str, spelling: str) -> "History":
        """`name`, and any answer that the new spelling already names, become that spelling."""
        names = {name, normalise(spelling, self.rule)}

        def changed(lesson: Lesson) -> Lesson:
            if names.isdisjoint(lesson.named(self.rule)):
                return lesson
            labels: dict[str, float] = {}
            for text, credit in lesson.labels.items():
                labels.setdefault(spelling if normalise(text, self.rule) in names else text, credit)
            return replace(lesson, labels=labels)

        return replace(self, lessons=tuple(map(changed, self.lessons)))

    def guessing(self, names: Mapping[str, str | None]) -> "History":
        """After some of the backbone's own answers got these names, or went where that is None."""

        def changed(lesson: Lesson) -> Lesson:
            guesses: dict[str, float] = {}
            for guess, chance in lesson.guesses.items():
                if name := names.get(guess, guess):
                    guesses.setdefault(name, chance)
            return replace(lesson, guesses=guesses)

        return replace(self, lessons=tuple(map(changed, self.lessons)))

    def forgotten(self, name: str) -> "History":
        """What a forgotten lesson had replaced was wrong, so that goes with it."""
        ended = {
            subject
            for subject, lesson in self._by_subject.items()
            if normalise(lesson.answer, self.rule) == name
        }
        kept = []
        for lesson in self.lessons:
            if lesson.subject(self.rule) in ended or normalise(lesson.answer, self.rule) == name:
                continue
            labels = {t: c for t, c in lesson.labels.items() if normalise(t, self.rule) != name}
            kept.append(lesson if labels == lesson.labels else replace(lesson, labels=labels))
        return replace(self, lessons=tuple(kept))
