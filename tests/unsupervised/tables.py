import numpy as np
import pandas as pd

SYLLABLES = ["ka", "ri", "mon", "el", "tho", "su", "van", "der", "li", "os", "bre", "nu"]


def staff(n=300, seed=0):
    """Pay follows age, the grade follows pay, and the town follows nothing."""
    rng = np.random.default_rng(seed)
    age = rng.uniform(20, 65, n).round(1)
    pay = (1000 * age + rng.normal(0, 1500, n)).round()
    return pd.DataFrame(
        {
            "age": age,
            "pay": pay,
            "grade": np.array(["junior", "middle", "senior"])[np.digitize(pay, [35e3, 50e3])],
            "town": rng.choice(["Ely", "Rye", "Usk"], n),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, n), "D"),
            "hours": rng.normal(38, 4, n).round(2),
        }
    )


def names(n, seed=0):
    parts = np.random.default_rng(seed).choice(SYLLABLES, (n, 2, 3))
    return [" ".join("".join(word).title() for word in name) for name in parts]
