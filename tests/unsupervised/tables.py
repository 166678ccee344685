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


def people(n=600, seed=0):
    rng = np.random.default_rng(seed)
    own, streets = pd.Series(names(n, seed)), [name.split()[0] for name in names(80, seed + 1)]
    return pd.DataFrame(
        {
            "name": own,
            "email": own.str.lower().str.replace(" ", ".") + "@example.org",
            "phone": [f"020 {number}" for number in rng.integers(10**7, 10**8, n)],
            "street": [f"{rng.integers(1, 200)} {rng.choice(streets)} Road" for _ in range(n)],
            "city": rng.choice(["Ely", "Rye", "Usk", "Ayr", "Bath", "Hull", "York"], n),
            "sex": rng.choice(["F", "M"], n),
            "age": rng.integers(18, 80, n),
            "joined": pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(0, 3000, n), "D"),
        }
    )
