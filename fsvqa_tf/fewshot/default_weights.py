"""The head's weights where the dev split is too small to fit them."""

WEIGHTS = {
    **{
        f"{view} {kind}{norm}": [weight] * 4
        for view in ("hidden", "words", "image", "attended")
        for kind, weight in (("posterior", 0.1), ("prior", 0.0))
        for norm in ("", " norm")
    },
    "similarity": [0.5] * 4,
    "typical similarity": [0.0] * 4,
    "constant": [0.0, 0.0, 0.0, 8.0],
    "logit": [0.0, 0.0, 0.0, 0.5],
}
BALANCE = (5.0, -0.5)
