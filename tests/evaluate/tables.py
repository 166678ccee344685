"""Small tables for the tests of choosing and comparing."""

import json

import numpy as np
import pandas as pd


def blobs(rows=60, classes=("a", "b", "c"), seed=0):
    """Overlapping classes on three numeric columns."""
    random = np.random.default_rng(seed)
    codes = np.arange(rows) % len(classes)
    X = random.normal(size=(rows, 3)) + codes[:, None]
    return pd.DataFrame(X, columns=list("uvw")), np.array(classes)[codes]


def mixed(rows=60, classes=("a", "b", "c"), seed=0):
    """As `blobs`, with a category (some levels rare) and missing cells."""
    X, y = blobs(rows, classes, seed)
    random = np.random.default_rng(seed)
    X["kind"] = np.where(random.random(rows) < 0.5, y, random.choice(list("pqrstuvw"), rows))
    return X.mask(random.random(X.shape) < 0.05), y


def slope(rows=50, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 2))
    return X, 3 * X[:, 0] + random.normal(size=rows)


def noise(rows=300, seed=0):
    """Random labels, with categories of many levels that a leak would memorise."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({f"c{j}": random.integers(rows // 3, size=rows).astype(str) for j in range(5)})
    return X.assign(x=random.normal(size=rows)), random.permutation(np.arange(rows) % 2).astype(str)


def write_suite(folder, tables):
    folder.mkdir(parents=True)
    catalog = {}
    for name, (X, y) in tables.items():
        X.assign(label=y).to_csv(folder / f"{name}.csv", index=False)
        categorical = list(X.select_dtypes(exclude="number"))
        catalog[name] = {"task": "classification", "target": "label", "categorical": categorical}
    (folder / "catalog.json").write_text(json.dumps(catalog))
    return folder


def visits(patients=100, each=6, seed=0):
    """Near-identical visits, with one random label for each patient."""
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(patients), each)
    cells = random.normal(size=(patients, 4))[who] + random.normal(size=(len(who), 4)) / 50
    frame = pd.DataFrame(cells.round(4), columns=list("abcd"))
    labels = random.permutation(np.array(["ill", "well"])[np.arange(patients) % 2])
    return frame.assign(patient_id=[f"P{number}" for number in who], label=labels[who])


def random_walk(rows=600, seed=0):
    random = np.random.default_rng(seed)
    days, level = pd.date_range("2020-01-01", periods=rows), random.normal(size=rows).cumsum()
    return pd.DataFrame({"day": days, "x": random.integers(2, size=rows), "level": level.round(3)})


def rare_defaults(rows=2000, seed=0):
    """About 6% are bad, and never likelier than not: no model can lower the error."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 5)).round(3), columns=[*"abc", "debt", "rate"])
    risk = 0.35 / (1 + np.exp(3 - 1.5 * (frame["debt"] + frame["rate"])))
    return frame.assign(status=np.where(random.random(rows) < risk, "bad", "good"))
