"""Groups and time: found without a flag, and honoured by every kind of fold."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import nearkin
from nearkin import InputError, KNNClassifier, KNNRegressor, Notice, choose_k, compare
from nearkin.evaluate import DefaultFolds
from nearkin.tables.columns import learn_column
from nearkin.tables.related_rows import find_related_rows
from tests.cli.running import fit_knn, printed_table, refusal, run, saved
from tests.evaluate.tables import random_walk, visits
from tests.real_data import shared_path


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def found_in(frame, classify):
    found = find_related_rows(frame.iloc[:, :-1], frame.iloc[:, -1], classify)
    return found and (found.name, "time" if found.groups is None else "groups")


def fitted(frame, *options):
    """What `fit` printed, and what it wrote for programs."""
    result = fit_knn(saved(frame, "t.csv"), "--json", "t.json", "-o", "t.nearkin", *options)
    return result, json.loads(Path("t.json").read_text())


def leads(figures, name):
    return [estimate["figures"][name]["value"] for estimate in figures["estimates"]]


@pytest.mark.parametrize("options", [(), ("--id", "patient_id")])
def test_random_labels_of_repeated_patients_lead_with_chance(options):
    result, figures = fitted(visits(), *options)
    cautious, shuffled = leads(figures, "error")
    assert cautious > 0.4
    assert shuffled < 0.1
    first, second = map(result.stdout.index, ("for new patients", "more rows of these patients"))
    assert first < second
    assert "not clearly better than guessing" in result.stdout
    assert "patient_id" not in nearkin.load("t.nearkin").column_kinds_


@pytest.mark.parametrize("header", [True, False])
def test_a_model_without_its_found_identifier_reads_the_same_kind_of_file(header):
    visits().to_csv("t.csv", index=False, header=header)
    assert "Estimated for new" in fit_knn("t.csv", "-o", "model").stdout
    assert len(printed_table(run("predict", "model", "t.csv"))) == 600
    assert "Scored on 600 rows" in run("score", "model", "t.csv").stdout


def test_a_random_walk_in_any_order_leads_with_later_dates():
    _, figures = fitted(random_walk())
    cautious, shuffled = leads(figures, "rmse")
    assert cautious > 2 * shuffled
    assert [each["question"] for each in figures["estimates"]] == [
        "for later dates",
        "for more rows from the same period",
    ]
    folds = figures["estimates"][0]["folds"]
    assert [fold["training_rows"] for fold in folds] == [100, 200, 300, 400, 500]
    assert folds[0]["from"] == "2020-04-10"
    reordered = fitted(random_walk().sample(frac=1, random_state=0))[1]
    assert leads(reordered, "rmse") == pytest.approx([cautious, shuffled])


@pytest.mark.parametrize(("table", "name"), [(visits, "groups"), (random_walk, "time")])
def test_the_tuning_holds_without_an_estimate_and_shuffle_turns_it_off(table, name):
    fitted(table(), "--folds", 0)
    assert getattr(nearkin.load("t.nearkin").ensemble_.examples, name) is not None
    _, figures = fitted(table(), "--shuffle", "--folds", 2)
    assert getattr(nearkin.load("t.nearkin").ensemble_.examples, name) is None
    assert [each["question"] for each in figures["estimates"]] == ["for new rows"]


@pytest.mark.parametrize("options", [("--keep", "patient_id"), ("--set", "categorical=patient_id")])
def test_an_identifier_that_is_asked_for_is_learned_from_and_still_held_out(options):
    assert leads(fitted(visits(), "--folds", 2, *options)[1], "error")[0] > 0.35
    assert "patient_id" in nearkin.load("t.nearkin").column_kinds_


def test_time_may_be_a_number_that_is_not_learned_from():
    frame = random_walk().assign(day=range(600))
    _, figures = fitted(frame, "--time", "day", "--drop", "day")
    assert figures["estimates"][0]["folds"][-1]["to"] == "599"
    assert "day" not in nearkin.load("t.nearkin").column_kinds_


def test_unrelated_dates_years_and_codes_seldom_raise_an_alarm():
    alarms = 0
    for seed in range(200):
        random = np.random.default_rng(seed)
        rows = random.integers(60, 400)
        frame = pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"])
        frame["day"] = pd.to_datetime(random.integers(rows // 2, size=rows), unit="D")
        frame["customer_id"] = random.integers(rows // 3, size=rows)
        frame["c"], frame["d"] = random.integers(1990, 2020, rows), random.integers(50, size=rows)
        y = frame["a"] * frame["b"] + frame["a"] + random.standard_t(2, rows)
        classify = bool(seed % 2)
        alarms += bool(found_in(frame.assign(y=y > y.quantile(0.9) if classify else y), classify))
    assert alarms <= 4


def test_what_other_columns_explain_is_not_time():
    frame, random = random_walk(), np.random.default_rng(1)
    frame["x"] = np.sin(np.arange(600) / 20) + random.normal(size=600) / 3
    assert found_in(frame.assign(level=frame["x"] + random.normal(size=600) / 3), False) is None


def test_copies_are_not_time():
    unrelated = random_walk().assign(level=np.random.default_rng(1).normal(size=600))
    assert found_in(pd.concat([unrelated] * 3), False) is None


@pytest.mark.parametrize("name", ["car_hire_start", "airborne_date", "date_of_birth"])
def test_a_random_walk_is_time_under_any_name(name):
    assert found_in(random_walk().rename(columns={"day": name}), False) == (name, "time")


def test_the_name_tells_an_age_from_a_trend_and_says_so():
    frame = random_walk().assign(level=np.arange(600) / 100 + random_walk(seed=1)["level"].diff())
    assert found_in(frame[1:].rename(columns={"day": "airborne"}), False) == ("airborne", "time")
    with pytest.warns(Notice, match="by its name gives an age"):
        assert found_in(frame[1:].rename(columns={"day": "DateOfBirth"}), False) is None


def spelt(frequency, spell):
    return lambda n: spell(pd.date_range("1985-01-01", periods=n, freq=frequency))


SPELLINGS = {
    "20200131": spelt("D", lambda days: days.strftime("%Y%m%d").astype(int)),
    "2020013109": spelt("h", lambda hours: hours.strftime("%Y%m%d%H").astype(int)),
    "202001": spelt("MS", lambda months: months.strftime("%Y%m").astype(int)),
    "202053": spelt("W-MON", lambda weeks: weeks.strftime("%G%V").astype(int)),
    "20204": spelt("QS", lambda quarters: quarters.year * 10 + quarters.quarter),
    "2020.01": spelt("MS", lambda months: months.strftime("%Y.%m").astype(float)),
    "2020.4": spelt("QS", lambda quarters: quarters.year + quarters.quarter / 10),
    "2020.08 for February": lambda n: (1985 + np.arange(n) / 12).round(2),
    "2020Q1": spelt("QS", lambda quarters: quarters.to_period().astype(str)),
    "Q1 2020": spelt("QS", lambda quarters: quarters.to_period().strftime("Q%q %Y")),
    "2020-W05": spelt("W-MON", lambda weeks: weeks.strftime("%G-W%V")),
    "year": lambda n: 1880 + np.arange(n),
    "serial": lambda n: 43831 + np.arange(n),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_period_in_any_spelling_is_found_and_evenly_spaced(spelling):
    frame = random_walk(150).assign(day=SPELLINGS[spelling](150)).rename(columns={"day": "a"})
    assert fitted(frame[:140], "--folds", 0)[1]["time"] == "a"
    model = nearkin.load("t.nearkin")
    at = [column.name for column in model.schema_.used].index("a")
    steps = np.diff(model.schema_.cells(frame)[:, at])
    assert steps.max() < 1.11 * steps.min()
    from_file = printed_table(run("predict", "t.nearkin", saved(frame[149:], "new.csv")))
    assert float(from_file["prediction"].iloc[0]) == pytest.approx(model.predict(frame[149:])[0])
    assert "Scored on 10 rows" in run("score", "t.nearkin", saved(frame[140:], "new.csv")).stdout


def test_years_with_fractions_are_dates_and_prices_that_move_by_quarters_are_not():
    years = 1991.5 + np.arange(40) / 4
    column, cells = learn_column("a", years, False)
    assert [column.date_text(cell) for cell in cells[1:3]] == ["1991-10-01", "1992-01-01"]
    prices = np.random.default_rng(0).choice(years, 500)
    assert learn_column("a", prices, False)[0].kind == "number"


def test_digits_that_spell_no_date_are_refused_and_gaps_are_filled_with_digits():
    frame = random_walk(60).assign(day=SPELLINGS["20200131"](60))
    model = KNNRegressor().fit(frame[["day", "x"]], frame["level"])
    as_text = frame.assign(day=pd.to_datetime(frame["day"].astype(str)).astype(str))
    assert model.predict(as_text) == pytest.approx(model.predict(frame))
    with pytest.raises(InputError, match="19850231 in column 'day'"):
        model.predict(frame.assign(day=19850231))
    filled = nearkin.NeighborImputer().fit_transform(frame.mask(np.eye(60, 3, dtype=bool)))
    assert filled["day"].isin(frame["day"]).all()


def test_dates_with_gaps_are_time_and_a_count_is_by_its_name():
    frame = random_walk()
    gappy = frame.assign(day=frame["day"].mask(np.random.default_rng(0).random(600) < 0.3))
    assert found_in(gappy, False) == ("day", "time")
    counted = frame.assign(day=np.arange(600) // 10)
    assert "going by its name" in str(find_related_rows(counted[["day"]], frame["level"], False))


def test_uneven_day_numbers_are_time_and_salaries_in_their_range_are_not():
    random, frame = np.random.default_rng(0), random_walk().drop(columns="day")
    frame.insert(0, "a", np.sort(random.integers(40_000, 45_000, 600)))
    assert found_in(frame, False) == ("a", "time")
    assert found_in(frame.assign(level=frame["a"] + random.normal(0, 500, 600)), False) is None


def test_shops_that_each_wander_in_their_own_way_are_time():
    shops = [random_walk(40, seed).assign(shop=f"s{seed}") for seed in range(60)]
    frame = pd.concat(shops)[["day", "shop", "level"]]
    frame["level"] -= frame.groupby("day")["level"].transform("mean")
    assert found_in(frame, False) == ("day", "time")


def test_one_mistyped_year_is_read_as_missing_with_a_notice():
    frame = random_walk()
    blank = fitted(frame.assign(day=frame["day"].mask(frame.index == 500)))[1]
    frame.loc[500, "day"] += pd.DateOffset(years=9)
    result, figures = fitted(frame)
    assert "'day' holds 2030-05-15" in result.stderr
    assert figures["estimates"][0]["folds"][-1]["to"] == "2021-08-22"
    assert leads(figures, "rmse")[0] == pytest.approx(leads(blank, "rmse")[0], rel=0.02)


def people(name, label, seed=0):
    """Uneven numbers of rows, a strong effect each, and no column that describes them."""
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(350), random.geometric(0.25, 350))
    x, noise = random.normal(size=(2, len(who))).round(3)
    y = 0.3 * x + 2 * random.normal(size=350)[who] + 0.5 * noise
    codes = random.choice(np.arange(10**6, 10**7), 350, replace=False)[who]
    return pd.DataFrame({name: list(map(label, codes.tolist())), "x": x, "y": y})


@pytest.mark.parametrize(
    ("name", "label", "learned"),
    [
        ("cust_no", int, False),
        ("contact", "u{}@example.org".format, False),
        ("household", "H{}".format, False),
        ("mrn", int, False),
        ("ref", int, True),
        ("zone", "Z{}".format, True),
    ],
)
def test_people_are_held_out_under_any_name_and_a_possible_predictor_stays(name, label, learned):
    result, figures = fitted(people(name, label), "--folds", 3)
    new, known = leads(figures, "r2")
    assert figures["group"] == name
    assert new < 0.1
    assert (name in nearkin.load("t.nearkin").column_kinds_) == learned
    assert ("may be an identifier or a predictor" in result.stderr) == learned
    assert ("coverage" in figures["estimates"][0]["figures"]) != learned
    assert name != "zone" or known > 0.5


def test_words_that_repeat_lead_with_the_ordinary_estimate():
    frame = people("town", lambda code: "".join("abcdefghij"[int(n)] for n in str(code)))
    known, new = leads(fitted(frame, "--folds", 3)[1], "r2")
    assert new < 0.1 < 0.5 < known


def test_a_date_that_describes_the_row_costs_little_when_taken_for_time():
    random = np.random.default_rng(0)
    days, grade = random.integers(11_000, size=4000), random.integers(6, size=4000)
    frame = pd.DataFrame({"since": pd.to_datetime(days, unit="D"), "grade": grade})
    frame["pay"] = (80 + 5 * grade - days / 450 + random.normal(0, 4, 4000)).round(2)
    errors = []
    for options, time in ([], "since"), (["--shuffle"], None):
        table = saved(frame[:800], "t.csv")
        run("fit", table, "--target", "pay", "--folds", 0, "-o", "model", *options)
        model = nearkin.load("model")
        assert model.row_names_.time_name == time
        errors.append(np.linalg.norm(model.predict(frame[800:]) - frame["pay"][800:]))
    assert errors[0] < 1.03 * errors[1]


def test_an_identifier_needs_no_telling_name_but_a_measurement_is_none():
    assert found_in(visits().rename(columns={"patient_id": "who"}), True) == ("who", "groups")
    random = np.random.default_rng(0)
    age = random.integers(20, 70, 1000)
    frame = pd.DataFrame(
        {"age": age, "a": age + random.random(1000), "b": -age + random.random(1000)}
    )
    assert found_in(frame.assign(y=age + random.normal(size=1000)), False) is None


@pytest.mark.parametrize(
    ("name", "count", "shared", "found"),
    [
        ("store_id", 40, 0.7, False),
        ("subject", 40, 0.7, True),
        ("store_id", 800, 0.7, True),
        ("manager_id", 800, 0.17, False),
        ("patient_id", 800, 0.17, True),
    ],
)
def test_a_code_that_may_be_a_predictor_needs_more_evidence(name, count, shared, found):
    random = np.random.default_rng(0)
    who, (x, noise) = random.integers(count, size=4000), random.normal(size=(2, 4000))
    y = x + shared**0.5 * random.normal(size=count)[who] + (1 - shared) ** 0.5 * noise
    frame = pd.DataFrame({name: [f"n{each}" for each in who], "x": x, "y": y})
    assert found_in(frame, False) == ((name, "groups") if found else None)


@pytest.mark.parametrize(
    ("name", "classify", "expected"),
    [("psid", True, ("id", "groups")), ("hotel_rates", False, ("arrival_date", "time"))],
)
def test_public_tables(name, classify, expected):
    frame = pd.read_csv(shared_path(f"data/everyday/{name}.csv.gz"))
    assert found_in(frame, classify) == expected


def test_choose_k_and_compare_find_them_in_their_default_folds_only():
    X, y = visits().iloc[:, :-1], visits()["label"]
    model, few = KNNClassifier(1), DefaultFolds(3)
    for error in (
        lambda **more: 1 - choose_k(X, y, ks=[1], **more).scores[1].mean(),
        lambda **more: compare(model, (X, y), **more).means().iloc[0, 0],
    ):
        with pytest.warns(Notice, match="'patient_id' looks like an identifier"):
            assert error(cv=few) > 0.35
        assert error(cv=few, groups="patient_id") > 0.35
        assert error(cv=few, shuffle=True) < 0.1
        assert error(cv=KFold(3, shuffle=True, random_state=0)) < 0.1


def test_choose_k_gives_the_shuffled_score_beside_the_cautious_one():
    X, y = visits().iloc[:, :-1], visits()["label"]
    with pytest.warns(Notice, match="identifier"):
        choice = choose_k(X, y, ks=[1, 3], cv=DefaultFolds(3))
    assert choice.summary()["mean"].max() < 0.65
    assert choice.summary()["shuffled"].min() > 0.9
    assert "for new patients; for more rows of these patients" in choice.reason
    assert choose_k(X, y, ks=[1], cv=DefaultFolds(3), groups="patient_id").shuffled is None


def test_compare_gives_shuffled_scores_only_where_something_was_found():
    walk = random_walk()
    tables = {"plain": (walk[["x"]], walk["level"]), "dated": (walk[["day", "x"]], walk["level"])}
    models = {"one": KNNRegressor(1), "five": KNNRegressor(5)}
    with pytest.warns(Notice, match="time order"):
        result = compare(models, tables, cv=DefaultFolds(3), details=False).select({"five": "5"})
    assert result.datasets["question"].tolist() == ["for new rows", "for later dates"]
    independent = compare(models, tables, cv=DefaultFolds(3), details=False, shuffle=True)
    assert independent.shuffled is None
    assert result.shuffled.means().to_dict() == {
        "5": {"dated": pytest.approx(independent.means().at["dated", "five"])}
    }
    text = " ".join(repr(result).split())
    assert text.index("for later dates") < text.index("for more rows from the same period")


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_groups_and_time_reach_the_fit_of_each_fold(wrap):
    def knows_both(model, X, y):
        examples = (model[-1] if wrap is make_pipeline else model).ensemble_.examples
        return examples.groups is not None and examples.time is not None

    frame = random_walk()
    table, groups = (frame[["day", "x"]], frame["level"]), np.arange(600) // 3
    result = compare(wrap(KNNRegressor()), table, groups=groups, time="day", scoring=knows_both)
    assert result.scores["knows_both"].all()


@pytest.mark.xdist_group("cluster")
def test_a_cluster_gives_the_same_forward_folds(cluster_client):
    frame = random_walk()
    here, there = (
        choose_k(frame[["day", "x"]], frame["level"], ks=[1, 5], time="day", client=client)
        for client in (None, cluster_client)
    )
    assert here.method == "10 forward folds"
    pd.testing.assert_frame_equal(here.scores, there.scores)


def test_the_other_commands_take_time():
    saved(random_walk(), "t.csv")
    assert "forward folds" in run("choose-k", "t.csv", "--target", "last", "--time", "day").stdout
    errors = []
    for options in (["--time", "day"], [], ["--shuffle"]):
        run("compare", "t.csv", "--model", "knn", "--folds", 3, "--jobs", 1, *options)
        errors.append(pd.read_csv("nearkin-compare/runs.csv")["rmse"].mean())
    assert errors[0] == errors[1] > 2 * errors[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--time", "label"], "both --target and --time"),
        (["--time", "patient_id"], "needs numbers, or dates"),
        (["--time", "when"], "patient_id"),
        (["--shuffle", "--group", "patient_id"], "independent"),
    ],
)
def test_refusals(options, message):
    assert message in refusal("fit", saved(visits(), "t.csv"), "--target", "label", *options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "day", "cv": "loo"}, "later rows"),
        ({"time": "day", "cv": 3}, "ignores time"),
        ({"time": "week"}, "names no column"),
        ({"time": [1, 2]}, "time has 2"),
        ({"time": "day", "shuffle": True}, "independent"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    frame = random_walk()
    with pytest.raises(InputError, match=message):
        choose_k(frame[["day", "x"]], frame["level"], **options)
