"""Every model is a row of settings."""

from dataclasses import dataclass, field, replace
from typing import Any

from fsvqa_tf.errors import UserError


@dataclass(frozen=True)
class Settings:
    model: str = "an"
    size: str = "small"

    network: str = "graph"
    """graph (BGN), or vector: one vector for the question and one for the image."""
    attribute_scores: str = "nodes"
    """nodes (Eq. 8), sum, free (vectors with no scores), or none."""
    distance: str = "squared"
    """f in Eq. 10 and 13: squared or cosine."""
    constraint: float = 0.1
    """λ in Eq. 11 and 14."""
    question: str = "lstm"
    """lstm, gru, words (their summed vectors), or none."""
    fusion: str = "none"
    """How a vector network takes in the image: dynamic, concat, product, or none."""
    pretrained_words: bool = True
    standardise: bool = True
    custom_layers: dict[str, str] = field(default_factory=dict)
    """Registered names of layers that replace image_graph, question_graph or attribute_head."""

    width: int = 256
    glimpses: int = 2
    word_dim: int = 300
    question_width: int = 256
    """The recurrent layer's width in a vector network."""
    candidates: int = 4096
    dropout: float = 0.2
    region_dropout: float = 0.0
    """Dropout on a graph network's features, which stops it memorising few photos."""

    epochs: int = 8
    clip_norm: float = 0.25
    batch_questions: int = 0
    """0 lets the records choose."""
    questions_per_row: int = 16
    fine_tune_epochs: int = 0
    """DPPnet's second stage, which trains the image encoder too."""


_VECTOR: dict[str, Any] = {"network": "vector", "attribute_scores": "none", "constraint": 0.0}
_VECTOR |= {"dropout": 0.5, "clip_norm": 0.1}
MODELS: dict[str, dict[str, Any]] = {
    # Guo and Tao, Table III
    "an": {},
    "lcr": {"attribute_scores": "free", "distance": "cosine"},
    "sum": {"attribute_scores": "sum"},
    "bgn": {"attribute_scores": "none", "constraint": 0.0},
    # Noh et al.'s table: five baselines, then their own four rows
    "question": {**_VECTOR, "question": "words"},
    "image": {**_VECTOR, "question": "none", "fusion": "concat"},
    "q+i": {**_VECTOR, "question": "words", "fusion": "concat"},
    "lstm-q": _VECTOR,
    "lstm-q+i": {**_VECTOR, "fusion": "product"},
    "concat": {**_VECTOR, "question": "gru", "fusion": "concat"},
    "rand-gru": {**_VECTOR, "question": "gru", "fusion": "dynamic", "pretrained_words": False},
    "cnn-fixed": {**_VECTOR, "question": "gru", "fusion": "dynamic"},
    "dppnet": {**_VECTOR, "question": "gru", "fusion": "dynamic", "fine_tune_epochs": 2},
}
SIZES: dict[str, dict[str, dict[str, Any]]] = {
    "small": {"graph": {}, "vector": {"width": 512, "epochs": 10}},
    "paper": {
        "graph": {"width": 1024, "glimpses": 4, "epochs": 13, "batch_questions": 128},
        "vector": {
            **{"width": 2000, "word_dim": 620, "question_width": 2400, "candidates": 40_000},
            **{"epochs": 10, "batch_questions": 100},
        },
    },
}
PAPER_FINE_TUNE_EPOCHS = 6


def choose_settings(model: str = "an", size: str = "small", **changes: Any) -> Settings:
    for kind, name, known in (("model", model, MODELS), ("size", size, SIZES)):
        if name not in known:
            raise UserError(f"Unknown {kind} {name!r}. Choose from {', '.join(known)}.")
    settings = Settings(model, size, **MODELS[model])
    settings = replace(settings, **SIZES[size][settings.network])
    if size == "paper" and settings.fine_tune_epochs:
        settings = replace(settings, fine_tune_epochs=PAPER_FINE_TUNE_EPOCHS)
    settings = replace(settings, **changes)
    for name in ("epochs", "width", "glimpses", "questions_per_row"):
        if getattr(settings, name) < 1:
            raise UserError(f"{name} is {getattr(settings, name)}. Give 1 or more.")
    if not 0 <= settings.constraint < float("inf"):
        raise UserError(f"λ is {settings.constraint}. Give 0 or more.")
    return settings


@dataclass(frozen=True)
class Sizes:
    """What the data decides about a model."""

    words: int
    region_dim: int
    image_dim: int
    answers: list[str]
    attributes: list[str]
    composition: list[list[int]]
    """For each answer, the indices of its attributes."""
