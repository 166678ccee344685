"""The coverage and width of the default model's 90% intervals and sets, on tables' own splits."""

import warnings

import numpy as np
from sklearn.model_selection import GroupShuffleSplit

from benchmarks.common import argument_parser, at_least, load_suite, load_table, print_table
from nearkin import AutoKNNClassifier, AutoKNNRegressor

COVERAGE = 0.9


def covered(model, X, y):
    """Whether each row's target was inside, and the size of its interval or set."""
    if isinstance(model, AutoKNNClassifier):
        sets = model.predict_set(X, COVERAGE)
        return sets[np.arange(len(y)), np.searchsorted(model.classes_, y)], sets.sum(axis=1)
    low, high = model.predict_interval(X, COVERAGE).T
    return (low <= y) & (y <= high), high - low


def constant_width(model, y):
    """Split conformal with absolute errors, on the same held-out predictions."""
    votes = model.cross_fitted_votes_["prediction"]
    return 2 * np.quantile(np.abs(votes - y.to_numpy()[votes.index]), COVERAGE, method="higher")


def arena_rows(data, task, most_rows):
    figures = []
    for table in load_suite(data, "arena"):
        if table.task != task or len(table.y) > most_rows:
            continue
        X, test = table.X.astype(dict.fromkeys(table.categorical, "category")), table.is_test
        model = AutoKNNRegressor() if task == "regression" else AutoKNNClassifier()
        inside, sizes = covered(model.fit(X[~test], table.y[~test]), X[test], table.y[test])
        unit = constant_width(model, table.y[~test]) if task == "regression" else 1
        figures.append((inside.mean(), sizes.mean() / unit))
        row = [table.name, f"{figures[-1][0]:.1%}", f"{figures[-1][1]:.2f}"]
        if task == "classification":
            counts = table.y[~test].value_counts()
            by_class = [inside[table.y[test] == c].mean() for c in counts.index[counts >= 200]]
            row += at_least(min(by_class), 0.85, "{:.1%}")
        yield row
    coverage, size = np.mean(figures, axis=0)
    yield ["mean", f"{coverage:.1%}", f"{size:.2f}"]


def special_rows(data):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (8000, 6))
    noisy = X[:, 2] > 0
    y = 3 * np.sin(3 * X[:, 0]) + 2 * X[:, 1] + rng.normal(0, np.where(noisy, 2, 0.2))
    inside, _ = covered(AutoKNNRegressor().fit(X[:3000], y[:3000]), X[3000:], y[3000:])
    yield ["Tenfold noise: the calm half", f"{inside[~noisy[3000:]].mean():.1%}"]
    yield ["Tenfold noise: the noisy half", f"{inside[noisy[3000:]].mean():.1%}"]

    table = load_table(data, "everyday", "psid")
    people, whole = table.X.pop("id"), table.X.assign(**{table.y.name: table.y})
    yield ["psid: sets for new people", new_groups(AutoKNNClassifier(), table.X, table.y, people)]
    wage = whole.pop("wage")
    yield ["psid: intervals of `wage`", new_groups(AutoKNNRegressor(), whole, wage, people)]


def new_groups(model, X, y, groups):
    """The coverage over several splits, since that of 199 people swings by some points."""
    shares = []
    for train, test in GroupShuffleSplit(10, test_size=1 / 3, random_state=0).split(X, y, groups):
        model.fit(X.iloc[train], y.iloc[train], groups=groups.iloc[train])
        shares.append(covered(model, X.iloc[test], y.iloc[test])[0].mean())
    return f"{np.mean(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})"


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=["intervals", "sets", "special"])
    parser.add_argument("--most-rows", type=float, default=np.inf, help="skip longer tables")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    data, most_rows = arguments.data, arguments.most_rows
    parts = {
        "intervals": (
            ["Table", "Coverage", "Width over constant"],
            arena_rows(data, "regression", most_rows),
        ),
        "sets": (
            ["Table", "Coverage", "Classes in a set", "Worst class of 200 rows", "Target", "Met"],
            arena_rows(data, "classification", most_rows),
        ),
        "special": (["Case", "Coverage"], special_rows(data)),
    }
    for name, part in parts.items():
        if arguments.only in (None, name):
            print_table(name.title(), *part)


if __name__ == "__main__":
    main()
