"""Small tables whose label lies in a text or a vector."""

import numpy as np
import pandas as pd

PRAISE = ["excellent", "wonderful", "delightful", "superb"]
BLAME = ["terrible", "dreadful", "appalling", "rubbish"]
FILLERS = ["room", "staff", "meal", "view", "price", "garden", "pool", "lobby", "window", "towel"]


def reviews(n, seed=0):
    """Comments that all differ, beside a useless number, and whether each is praise."""
    rng = np.random.default_rng(seed)
    good = rng.random(n) < 0.5
    comments = [
        " ".join([*rng.choice(FILLERS, 3), rng.choice(PRAISE if g else BLAME), f"#{seed}-{row}"])
        for row, g in enumerate(good)
    ]
    X = pd.DataFrame({"comment": comments, "nights": rng.integers(1, 9, n)})
    return X, np.where(good, "good", "bad")


def embeddings(n, seed=0, length=24):
    """Two clouds of vectors, beside a useless number."""
    rng = np.random.default_rng(seed)
    side = rng.integers(0, 2, n)
    vectors = (rng.normal(size=(n, length)) + 1.5 * side[:, None]).astype(np.float32)
    return pd.DataFrame({"embedding": list(vectors), "noise": rng.normal(size=n)}), side
