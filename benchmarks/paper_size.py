"""The sizes of the paper's section IV, which the baseline has too."""

REGIONS, DIM, WIDTH, WORDS = 100, 2048, 1024, 15
VOCABULARY, ANSWERS, ATTRIBUTES = 20_000, 2584, 2108


def composition() -> list[list[int]]:
    """Distinct answers of 1.2 attributes each, on average."""
    return [[i] if i < ATTRIBUTES else [i - ATTRIBUTES, i - ATTRIBUTES + 1] for i in range(ANSWERS)]
