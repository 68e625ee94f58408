"""Everything that a model folder holds, in memory. A change makes a new one."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import tensorflow as tf

from fsvqa_tf.answering.scorer import Scorer
from fsvqa_tf.answers.normalise import normalise
from fsvqa_tf.backbones.backbone import TOP, Backbone
from fsvqa_tf.encoders.spec import EncoderSpec
from fsvqa_tf.head.examples import Hold
from fsvqa_tf.head.training import Training
from fsvqa_tf.lessons.history import History
from fsvqa_tf.lessons.learning import Learned, learn


def _token() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Model:
    """A backbone, the head over any training examples, and the lessons."""

    backbone: Backbone
    history: History
    training: Training | None = None
    learned: Learned | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What it was trained on, and how that went."""
    bundled: bool = False
    """Whether the encoder's files travel in the folder."""
    pinned: EncoderSpec | None = None
    """The encoder as training named it, where the backbone reads a local copy."""
    origin: str = field(default_factory=_token)
    """Names what training left. Lessons do not change it, so that need not be saved again."""

    @property
    def mute(self) -> bool:
        """Whether it has forgotten every answer that it could give."""
        return self.backbone.kind == "trained" and not self.backbone.answers

    @property
    def reply_length(self) -> int:
        """How many answers each row of a served reply has."""
        return min(TOP, len(self.backbone.answers)) if self.backbone.kind == "trained" else TOP

    @cached_property
    def scorer(self) -> Scorer:
        return self.scorer_with(tf.convert_to_tensor)

    def scorer_with(self, hold: Hold) -> Scorer:
        return Scorer(self.backbone, self.training, self.learned, hold)

    def taught(self, history: History) -> "Model":
        """With these lessons in place of its own."""
        backbone = self.backbone.taught(history)
        learned = learn(history.in_force, history.rule, backbone.photo_unit, self.learned)
        facts = {**self.facts, "run": None}  # no longer what that run of training gives
        return replace(self, backbone=backbone, history=history, learned=learned, facts=facts)

    def relabelled(self, changes: Mapping[str, str | None]) -> "Model":
        """With each named answer given a new spelling, or forgotten if that is None."""
        history, backbone = self.history, self.backbone
        for name in changes.keys() & {
            n for one in history.lessons for n in one.named(history.rule)
        }:
            spelling = changes[name]
            history = history.renamed(name, spelling) if spelling else history.forgotten(name)
        if not (own := {name: new for name, new in changes.items() if backbone.knows(name)}):
            return self.taught(history)
        names = {name: new and normalise(new, history.rule) for name, new in own.items()}
        training = self.training and self.training.relabelled(names)
        changed = replace(
            self, backbone=backbone.relabelled(own), training=training, origin=_token()
        )
        return changed.taught(history.guessing(names))
