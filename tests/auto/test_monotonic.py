"""A column with a declared direction never moves the prediction the other way."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import nearkin as nk
from tests.cli.running import invoke, run

DIRECTIONS = {"late": 1, "income": -1}


def loans(n_rows, seed):
    """The risk dips at three late payments, against the declared direction."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "late": rng.integers(6, size=n_rows).astype(float),
            "income": rng.lognormal(size=n_rows),
            "region": rng.choice(list("abc"), n_rows),
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(400, size=n_rows), "D"),
        }
    )
    risk = 0.6 * X["late"] - 2 * (X["late"] == 3) - np.log(X["income"]) + (X["region"] == "a")
    X.loc[rng.random(n_rows) < 0.05, "income"] = np.nan
    return X, (risk + rng.logistic(size=n_rows)).to_numpy()


def steps(model, rows, column, values):
    """Rows × the changes in the answer as the column takes each value in turn."""
    table = rows.loc[rows.index.repeat(len(values))].assign(**{column: np.tile(values, len(rows))})
    answers = (
        model.predict_proba(table)[:, 1] if hasattr(model, "classes_") else model.predict(table)
    )
    return np.diff(answers.reshape(len(rows), -1))


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([4, 60, 400]), st.booleans(), st.booleans())
def test_no_reversal_even_after_edits(seed, n_rows, classify, dated):
    X, risk = loans(n_rows + 30, seed)
    y = np.where(risk > np.median(risk[:n_rows]), "yes", "no") if classify else risk
    model = (nk.AutoKNNClassifier if classify else nk.AutoKNNRegressor)(
        0.1, monotonic_cst=DIRECTIONS
    )
    model.fit(X[:n_rows], y[:n_rows], np.arange(n_rows) % 3 + 1, time="day" if dated else None)
    for _ in range(2):
        assert steps(model, X[-10:], "late", np.arange(-1, 8, 0.5)).min() >= -1e-12
        assert steps(model, X[-10:], "income", np.geomspace(0.01, 50, 40)).max() <= 1e-12
        model.add_rows(X[n_rows:], y[n_rows:][::-1], refit=False, force=True)


@pytest.mark.parametrize("names", [("bad", "good"), ("yes", "no")])
def test_it_is_still_an_accurate_vote_of_rows_that_is_saved(names, tmp_path):
    (X, risk), (new, new_risk) = loans(800, 0), loans(500, 1)
    y, sign = np.where(risk > 2, *names), 1 if names[0] > names[1] else -1
    directions = [sign, -sign, 0, 0]
    nk.save(nk.AutoKNNClassifier(0.1, monotonic_cst=directions).fit(X, y), tmp_path / "model")
    model = nk.load(tmp_path / "model")
    assert roc_auc_score(new_risk > 2, sign * model.predict_proba(new)[:, 1]) > 0.76
    assert (sign * steps(model, new[:20], "late", np.arange(6.0))).min() >= -1e-12
    (why,) = model.explain(new[:1])
    assert_allclose(
        [why.weights[y[why.rows] == c].sum() for c in model.classes_], why.probabilities
    )
    assert "score alone" in " ".join(str(why).split())


@pytest.mark.parametrize("sign", [1, -1])
def test_a_date_with_a_direction_keeps_its_trend(sign):
    X, risk = loans(400, 0)
    days = (X["day"] - X["day"].min()).dt.days
    y, past = sign * (days / 10 + np.sin(days / 20) * 3) + risk, days < 340
    model = nk.AutoKNNRegressor(0.1, monotonic_cst={"day": sign}).fit(X[past], y[past], time="day")
    assert np.abs(model.predict(X[~past]) - y[~past]).mean() < 5
    assert (sign * steps(model, X[:5], "day", pd.date_range("2019-12", periods=900))).min() > -1e-12


def test_one_wild_target_does_not_flatten_the_order():
    X, risk = loans(600, 0)
    wild = np.where(risk == np.sort(risk)[200], 1e6, risk)
    clean, model = (
        nk.AutoKNNRegressor(0.1, monotonic_cst=DIRECTIONS).fit(X, y) for y in (risk, wild)
    )
    assert np.median(np.abs(model.predict(X) - clean.predict(X))) < 0.4
    assert steps(model, X[:10], "late", np.arange(-1, 8, 0.5)).min() >= -1e-12


def test_a_series_of_directions_is_read_by_its_names():
    X, risk = loans(200, 0)
    directions = pd.Series({"income": -1, "late": 1, "day": 0, "region": 0})
    models = [nk.AutoKNNRegressor(0.1, monotonic_cst=d) for d in (directions, DIRECTIONS)]
    assert_allclose(*(model.fit(X, risk).predict(X) for model in models))


def test_a_date_may_have_a_direction():
    X, risk = loans(300, 0)
    model = nk.AutoKNNRegressor(0.1, monotonic_cst={"day": 1})
    model.fit(X, risk + 3 * (X["day"].dt.weekday == 0) - X["day"].dt.month, time="day")
    assert steps(model, X[:5], "day", pd.date_range("2019-12", periods=500)).min() >= -1e-12


@pytest.mark.parametrize(
    ("parameters", "n_classes", "message"),
    [
        ({"monotonic_cst": {"region": 1}}, 2, "'region', which is a category"),
        ({"monotonic_cst": {"late": 1}}, 3, "two classes"),
        ({"monotonic_cst": {"lateness": 1}}, 2, "not a column"),
        ({"monotonic_cst": {"late": 2}}, 2, "1, 0 or -1"),
        ({"monotonic_cst": [1]}, 2, "each of the 4"),
        ({"monotonic_cst": {"late": 1}, "voters": 5}, 2, "Leave out"),
    ],
)
def test_what_cannot_be_kept_is_refused(parameters, n_classes, message):
    with pytest.raises(nk.InputError, match=message):
        nk.AutoKNNClassifier(**parameters).fit(loans(60, 0)[0], np.arange(60) % n_classes)


def test_the_command_takes_directions_and_says_which_class_they_speak_of(tmp_path):
    X, risk = loans(300, 0)
    X.assign(status=np.where(risk > 2, "bad", "good")).to_csv(tmp_path / "loans.csv", index=False)
    given = ["--target", "status", "--falls", "Late", "--rises", "income", "--set", "effort=0.1"]
    printed = run("fit", tmp_path / "loans.csv", *given, "--folds", 0, "-o", tmp_path / "m").stdout
    assert '"good" only falls with late' in " ".join(printed.split())
    assert steps(nk.load(tmp_path / "m"), X[:20], "late", np.arange(6.0)).max() <= 1e-12


def test_directions_meant_for_the_other_class_get_a_notice(recwarn):
    X, risk = loans(400, 0)
    y = np.where(risk > 2, "bad", "good")
    nk.AutoKNNClassifier(0.1, monotonic_cst={"late": -1, "income": 1, "day": 1}).fit(X, y)
    assert not [one for one in recwarn if "go against" in str(one.message)]
    with pytest.warns(nk.Notice, match="for 'late' and 'income'. .* probability of 'good'"):
        nk.AutoKNNClassifier(0.1, monotonic_cst=DIRECTIONS).fit(X, y)


def test_a_number_that_goes_against_its_direction_gets_a_notice():
    with pytest.warns(nk.Notice, match="direction given for 'late'. Unless"):
        nk.AutoKNNRegressor(0.1, monotonic_cst={"late": -1, "income": -1}).fit(*loans(200, 0))


def test_the_command_spells_out_directions_and_doubts_them_before_it_fits(tmp_path, monkeypatch):
    def stop(*_):
        raise nk.InputError("The long work begins.")

    monkeypatch.setattr(nk.AutoKNNClassifier, "_choose", stop)
    X, risk = loans(300, 0)
    X.assign(status=np.where(risk > 2, "bad", "good")).to_csv(tmp_path / "loans.csv", index=False)
    told = invoke("fit", tmp_path / "loans.csv", "--target", "status", "--rises", "late").stderr
    assert "More 'late' can only make 'good' more likely, and 'bad' less" in told
    assert "go against the direction given for 'late'" in told
    assert "If you meant 'bad', reverse them.\nError: The long work begins." in told


@pytest.mark.filterwarnings("ignore::nearkin.Notice")
@pytest.mark.parametrize("blanks", [0, 2])
def test_an_unknown_cell_does_not_pass_for_the_rarer_of_two_categories(blanks):
    X, risk = loans(600, 0)
    X["record"] = np.where(np.arange(600) % 6, "no", "yes")
    y = risk + 5 * (X["record"] == "yes")
    X.loc[X.index[1 : 1 + blanks], "record"] = None
    model = nk.AutoKNNRegressor(0.1, monotonic_cst=DIRECTIONS).fit(X, y)
    no, yes, *unknown = (model.predict(X[:50].assign(record=v)) for v in ("no", "yes", None, "new"))
    assert (yes - no).mean() > 3
    assert_allclose(unknown, [no, no])


def test_the_report_says_which_class_the_directions_speak_of(tmp_path):
    X, risk = loans(120, 0)
    X.assign(status=np.where(risk > 2, "bad", "good")).to_csv(tmp_path / "loans.csv", index=False)
    given = ["--target", "status", "--falls", "late", "--set", "effort=0.1", "--folds", 2]
    run("fit", tmp_path / "loans.csv", *given, "--report", tmp_path / "report.html")
    assert "only falls with</dt><dd>late" in (tmp_path / "report.html").read_text("utf-8")
