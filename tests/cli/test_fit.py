import re

import numpy as np
import pandas as pd
import pytest

import nearkin
from tests.cli.running import fit_knn, loans, printed_error, printed_table, refusal, run, saved
from tests.real_data import shared_path


def noise(rows):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 4)).round(3), columns=list("abcd"))
    return frame.assign(label=random.choice(["x", "y"], rows))


def test_prints_what_it_read_and_how_well_it_does(table):
    result = fit_knn(table)
    for expected in ("income", "housing", "outcome", "10-fold cross-validation on 60 rows"):
        assert expected in result.stdout
    assert re.search(r"Error +0.0% \(95% interval 0.0% to 6.\d%\)", result.stdout)
    assert re.search(r"Majority-class error +50.0%", result.stdout)
    assert re.search(r"bad +30 +100.0% +100.0%", result.stdout)
    assert "not saved" in result.stderr


def test_credit_approval_with_no_cleaning(tmp_path):
    source, model = shared_path("files/crx.data"), tmp_path / "crx.nearkin"
    assert printed_error(run("fit", source, "--target", "last", "--folds", 3, "-o", model)) < 0.17
    assert type(nearkin.load(model)) is nearkin.AutoKNNClassifier
    predictions = printed_table(run("predict", model, source))
    assert list(predictions) == ["prediction", "p_+", "p_-", "unfamiliar"]
    assert len(predictions) == 690
    assert set(predictions["prediction"]) == {"+", "-"}


def test_a_row_number_is_left_out_unless_kept():
    glass = shared_path("files/glass.data")
    assert printed_error(fit_knn(glass)) > 0.25
    assert printed_error(fit_knn(glass, "--keep", 1)) < 0.2


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("adaptive", "AdaptiveKNNClassifier"),
        ("fasbir", "FASBIRClassifier"),
        ("iknn", "ikNNClassifier"),
    ],
)
def test_each_model_is_reachable(table, tmp_path, name, kind):
    path = tmp_path / "model"
    options = ["--model", name, "--set", "n_neighbors=3", "--folds", 2, "-o", path]
    assert printed_error(run("fit", table, "--target", "OUTCOME", *options)) < 0.1
    model = nearkin.load(path)
    assert (type(model).__name__, model.n_neighbors) == (kind, 3)
    assert list(printed_table(run("predict", path, table))["prediction"][:2]) == ["good", "bad"]


def test_a_numeric_target_gets_rmse_and_r2(table, tmp_path):
    path = tmp_path / "model"
    result = run("fit", table, "--target", "income", "--model", "knn", "-o", path)
    assert 0.8 < float(re.search(r"RMSE +([\d.]+) \(95%", result.stdout)[1]) < 1.4
    assert float(re.search(r"R² +([\d.]+)", result.stdout)[1]) > 0.97
    assert list(printed_table(run("predict", path, table))) == ["prediction", "unfamiliar"]


def test_task_overrides_the_guess(tmp_path):
    ratings = saved(loans(classes=(1, 2, 3)), tmp_path / "ratings.csv")
    assert "Precision" in fit_knn(ratings).stdout
    assert "RMSE" in fit_knn(ratings, "--task", "regression").stdout


def test_a_doubled_table_of_random_labels_scores_chance(tmp_path):
    doubled = saved(pd.concat([noise(200)] * 2), tmp_path / "doubled.csv")
    result = fit_knn(doubled, "--set", "n_neighbors=1")
    assert printed_error(result) > 0.4
    assert "Identical rows are kept together" in result.stderr


def test_groups_stop_a_leak_between_related_rows(tmp_path):
    patients = noise(100)
    patients.insert(0, "patient", [f"P{number}" for number in range(100)])
    visits = pd.concat([patients.assign(a=patients["a"] + visit / 1000) for visit in range(3)])
    path = saved(visits, tmp_path / "visits.csv")
    assert printed_error(fit_knn(path, "--set", "n_neighbors=1", "--drop", "patient")) < 0.1
    assert printed_error(fit_knn(path, "--set", "n_neighbors=1", "--group", "patient")) > 0.35


def test_class_weights_name_classes_as_typed(tmp_path):
    path = saved(loans(classes=("007", "7", "-1", "a=b", "Die")), tmp_path / "codes.csv")
    weights = ["007=2", "7=3", "-1=0.5", "a=b=4", "DIE=10"]
    fit_knn(path, *(f"--class-weight={weight}" for weight in weights), "-o", tmp_path / "model")
    expected = {"007": 2, "7": 3, "-1": 0.5, "a=b": 4, "Die": 10}
    assert nearkin.load(tmp_path / "model").class_weight == expected


def test_a_weighted_class_of_one_row_survives_the_folds(tmp_path):
    frame = loans(21)
    frame.loc[20, "outcome"] = "rare"
    result = fit_knn(saved(frame, tmp_path / "rare.csv"), "--class-weight", "rare=2")
    assert re.search(r"rare +1 +\S+ +0.0% +1", result.stdout)


def test_a_class_weight_halves_the_missed_deaths(tmp_path):
    def missed_and_false_alarms(*options):
        table = shared_path("data/uci20/hepatitis.csv")
        result = run("fit", table, "--target", "last", "--folds", 5, *options)
        return tuple(map(int, re.search(r"DIE +32 .*% +(\d+) +(\d+)", result.stdout).groups()))

    missed, alarms = missed_and_false_alarms()
    fewer, more = missed_and_false_alarms("--class-weight", "DIE=10")
    assert fewer <= missed / 2
    assert more > alarms


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--set", "n_neighbors"], "such as n_neighbors=7"),
        (["--set", "neighbours=3"], "n_neighbors"),
        (["--set", "weights=heavy"], "'uniform'"),
        (["--set", "n_neighbors=0"], "at least 1"),
        (["--class-weight", "ugly=2"], "The classes are 'bad' and 'good'"),
        (["--class-weight", "bad=lots"], "must be a number"),
        (["--class-weight", "bad=-1"], "0 or more"),
        (["--class-weight", "bad=2", "--class-weight", "BAD=3"], "twice"),
        (["--class-weight", "bad=2", "--target", "income"], "--task classification"),
        (["--target", "result"], "outcome"),
        (["--folds", 1], "2 or more"),
    ],
)
def test_a_mistake_gets_one_message_and_no_file(table, tmp_path, options, expected):
    target = [] if "--target" in options else ["--target", "last"]
    command = ["fit", table, *target, "--model", "knn", "-o", tmp_path / "model"]
    assert expected in refusal(*command, *options)
    assert list(tmp_path.iterdir()) == [table]


def test_one_row_gives_a_model_and_no_estimate(tmp_path):
    result = fit_knn(saved(loans(1), tmp_path / "one.csv"), "-o", tmp_path / "model")
    assert "no estimate" in result.stderr
    assert list(nearkin.load(tmp_path / "model").predict(loans(2))) == ["good", "good"]


def test_a_missing_table_is_named(tmp_path):
    assert "absent.csv" in refusal("fit", tmp_path / "absent.csv", "--target", "last")


def test_hostile_text_stays_text_in_the_terminal(tmp_path):
    frame = loans(classes=("[bold]", "\x1b[2Jgone")).rename(columns={"housing": "\x1b]0;title\x07"})
    result = fit_knn(saved(frame, tmp_path / "hostile.csv"))
    assert "[bold]" in result.stdout
    assert r"\x1b[2Jgone" in result.stdout
    assert not {"\x1b", "\x07"} & set(result.output)


def test_a_column_set_categorical_is_listed_so(tmp_path):
    noise(12).round().to_csv(tmp_path / "t.csv", index=False)
    printed = fit_knn(tmp_path / "t.csv", "--set", "categorical=a", "--folds", 0).stdout
    assert re.search(r"Numbers +3: b, c, d\n +Categories +1: a\n", printed)
