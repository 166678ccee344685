"""What a page says of the voters is true of the whole vote."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics.pairwise import haversine_distances

import nearkin as nk
from nearkin.explain.wording import Wording
from tests.models.estimators import mixed_table
from tests.real_data import shared_path

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")


def words(why):
    return " ".join(str(why).split())


def has_trait(cells, trait):
    if trait["values"] is None:
        return cells.between(trait["low"], trait["high"]).to_numpy()
    return (cells.isin(trait["values"]) | cells.isna() & (None in trait["values"])).to_numpy()


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), k=st.integers(1, 25))
def test_the_cohort_is_measured_on_all_voters_by_weight(seed, k):
    X, classes, _ = mixed_table(120, seed)
    mass = np.random.default_rng(seed).choice([0.2, 1, 4], len(X))
    model = nk.KNNClassifier(k, weights="distance").fit(X, classes, mass)
    (why,) = model.explain(mixed_table(1, seed + 1)[0])
    cohort = why.cohort()
    assert len(cohort)
    for trait in cohort.to_dict("records"):
        cells = X[trait["column"]]
        inside = has_trait(cells.astype(str) if cells.dtype == bool else cells, trait)
        assert trait["share"] == pytest.approx(why.weights @ inside[why.rows])
        assert trait["overall"] == pytest.approx(np.average(inside, weights=mass))
        assert trait["share"] >= max(0.8 - 1e-8, trait["overall"])


def test_one_sentence_tells_the_whole_vote_by_the_predicted_class():
    X = pd.DataFrame({"grade": ["E"] * 40 + ["A"] * 160, "rate": [*range(19, 23)] * 10 + [7] * 160})
    (why,) = nk.KNNClassifier(40).fit(X, ["bad"] * 10 + ["good"] * 190).explain(X[:1])
    sentence = re.search(
        r"40 training rows like this one voted \(mostly (.*?)\): (.*?)\. ", words(why)
    )
    assert sentence[1] == "rate 19 to 22"
    assert why.cohort()["trait"].tolist() == ["19 to 22", "E"]
    assert sentence[2] == '75% are "good", against 95% of all rows'


def test_voters_may_have_a_word_in_common():
    titles = [f"{job} of desk {n}" for job in ("Nurse", "Driver", "Clerk") for n in range(40)]
    X, y = pd.DataFrame({"title": titles}), np.repeat([3.0, 1.0, 2.0], 40)
    model = nk.AutoKNNRegressor(0.1, guides=False, text=["title"]).fit(X, y)
    (why,) = model.explain(pd.DataFrame({"title": ["Nurse of desk 99"]}))
    assert why.cohort()["word"].tolist() == ["nurse"]
    assert 'mostly title with "nurse"' in words(why)


def test_a_bloc_of_light_rows_is_not_hidden_behind_the_listed_ones():
    """The row's own city fills the list, while another holds more of the vote."""
    X = pd.DataFrame({"city": ["Waco"] * 9 + ["Tyler"] * 34 + ["Austin"] * 57})
    X["listings"] = np.arange(100) % 7
    y = X["city"].map({"Waco": 100, "Tyler": 104, "Austin": 300}) + X["listings"]
    model = nk.KNNRegressor(43, encode="vdm").fit(X, y, [3] * 9 + [1] * 91)
    (why,) = model.explain(X[:1])
    by_city = why.to_frame().groupby("city")["weight"].sum()
    assert by_city.idxmax() == "Tyler" != why.to_frame(8)["city"].mode()[0]
    told = f"vote by city: Tyler {by_city['Tyler']:.0%}, Waco {by_city['Waco']:.0%} (as this row)"
    assert told in words(why)
    assert told in why.to_html()


def test_weight_spread_over_all_rows_is_no_third_value_of_a_column():
    X = pd.DataFrame({"union": ["yes"] * 5 + ["no"] * 45})
    (why,) = nk.KNNRegressor(20).fit(X, np.arange(50)).explain(X[:1])
    vote = replace(why.vote, weights=0.8 * why.vote.weights, prior_weight=0.2)
    assert "by union: no 78% and yes 22% (as this row)." in words(replace(why, kept_vote=vote))


def test_one_light_value_is_named_and_not_called_others():
    X = pd.DataFrame({"union": ["yes"] + ["no"] * 49})
    (why,) = nk.KNNRegressor(50).fit(X, np.arange(50)).explain(pd.DataFrame({"union": ["new"]}))
    assert "by union: no 98% and yes 2%." in words(why)


@pytest.mark.parametrize("classify", [False, True])
def test_the_list_is_of_the_heaviest_and_adds_up_to_the_prediction(classify):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(401, 4)), columns=list("abcd"))
    y = 1000 * (np.sign(X["a"]) + (X["b"] > 0) + rng.normal(0, 0.5, len(X)))
    model, y = (nk.AutoKNNClassifier(0.2), y > 900) if classify else (nk.AutoKNNRegressor(0.2), y)
    (why,) = model.fit(X[1:], y[1:]).explain(X[:1])
    lines = re.findall(r"index (\d+) +\S+ +([\d.]+)%", str(why))
    assert [int(row) - 1 for row, _ in lines] == why.rows[:8].tolist()
    outcome, weight = re.search(
        r"other voters +(\S+)(?: True| False)? +([\d.]+)%", str(why)
    ).groups()
    others = np.isin(why.rows, [voter["row"] for voter in why.to_dict(None)["voters"][8:]])
    votes = (y == why.prediction) if classify else y
    rest, targets = why.weights[others], votes[1:].to_numpy(float)[why.rows[others]]
    totals = re.findall(r"(?:other voters|All other rows) .* ([\d.]+)%\n", f"{why}\n")
    assert sum(map(float, [*totals, *dict(lines).values()])) == pytest.approx(100, abs=0.5)
    assert float(weight) == pytest.approx(100 * rest.sum(), abs=0.05)
    mean = np.average(targets, weights=rest) * (100 if classify else 1)
    assert float(outcome.strip("%<>").replace(",", "")) == pytest.approx(mean, abs=1)


def test_an_older_voter_differs_in_its_date():
    months = pd.date_range("2000-01-01", periods=180, freq="MS")
    X = pd.DataFrame({"date": months, "stock": np.arange(180) % 12})
    model = nk.KNNRegressor(3).fit(X, 1000.0 * np.arange(180) + X["stock"])
    (why,) = model.explain(pd.DataFrame({"date": [pd.Timestamp("2017-12-01")], "stock": [11]}))
    assert re.search(r"position 179 +179,011 +33.3% +Dec 2014 .*date\n", str(why))


def test_numbers_and_dates_are_written_as_people_write_them():
    X = pd.DataFrame({"built": [1955, 1990, 2004], "area": [1430, 980.5, 12000]})
    X["sold"] = pd.to_datetime(["2014-03-14 00:00", "2014-03-01 00:00", "2015-01-02 17:30"])
    (why,) = nk.KNNRegressor(3).fit(X, [410_000, 388_123, 1_250_000]).explain(X[:1])
    assert "the model predicts 682,700." in words(why)
    for text in ("1955", "1,430", "980.5", "14 Mar 2014", "1 Mar 2014", "2 Jan 2015 17:30"):
        assert f">{text}<" in why.to_html()


def test_the_interval_is_the_models_and_survives_a_refit():
    X, _, amount = mixed_table()
    model = nk.KNNRegressor().fit(X, amount)
    early, late = model.explain(X[:2])
    expected = model.predict_interval(X[:2])
    assert early.interval == pytest.approx(expected[0])
    assert "(90% interval)" in words(early)
    model.fit(X[:5], amount[:5] + 100)
    assert late.interval == pytest.approx(expected[1])
    assert model.explain(X[:1])[0].interval is None


@pytest.mark.parametrize("centre", [(47.6, -122.3), (-16.8, 179.99)])
def test_voters_with_coordinates_are_mapped_at_their_true_distances(centre):
    spots = np.random.default_rng(0).normal(centre, 0.05, (60, 2))
    spots[:, 1] = (spots[:, 1] + 180) % 360 - 180
    X = pd.DataFrame(spots, columns=["Latitude", "site_lon"])
    (why,) = nk.KNNRegressor(60).fit(X, spots[:, 0]).explain(X[:1])
    cells = why.training.examples.cells
    kilometres = 6371 * haversine_distances(np.radians(spots[:1]), np.radians(spots))[0]
    found = Wording(why).places.distances(cells)
    np.testing.assert_allclose(found, kilometres[why.training.names.positions], 1e-5, 1e-6)
    assert why.to_html().count("<img") == 1
    other = X.set_axis(["plate", "length"], axis=1)
    assert "<img" not in nk.KNNRegressor().fit(other, spots[:, 0]).explain(other[:1])[0].to_html()


def test_the_grid_adds_up_and_marks_those_that_filled_in():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 9)).round(2)).add_prefix("room_")
    X["north"], X["east"] = rng.normal(52, 0.02, 600), rng.normal(0, 0.02, 600)
    X["district"] = ["Fen"] * 4 + ["Hill"] * 596
    y = (400_000 + X.iloc[:, :9] @ np.linspace(5_000, 30_000, 9)).round(-3)
    limits = {"district": 0, ("north", "east"): "50 km"}
    model = nk.AutoKNNRegressor(0.2, voters=5, within=limits).fit(X[1:], y[1:])
    (why,) = model.explain(X[:1])
    page = why.to_html()
    grid = re.search(r"The comparables.*?</table>", page, re.DOTALL)[0]
    lines = [re.findall(r"<t[hd] .*?>(.*?)</t[hd]>", line) for line in grid.split("<tr>")[1:]]
    header, sold, *changes, adjusted, weights = (line[2:] for line in lines)

    def amount(text):
        return float(re.sub(r".*<small>|</small>|[,%]", "", text))

    assert "district" in [line[0] for line in lines]
    for at, name in enumerate(header):
        row = int(re.search(r"index (\d+)", name)[1])
        assert ("filled in" in name) == (row > 3)
        assert amount(sold[at]) == y[row]
        steps = [amount(line[at]) for line in changes if "<small>" in line[at]]
        total = y[row] + sum(steps) + amount(changes[-1][at])
        assert total == pytest.approx(amount(adjusted[at]), abs=50 * len(lines))
    votes, shares = (np.array(list(map(amount, line))) for line in (adjusted, weights))
    assert np.average(votes, weights=shares) == pytest.approx(why.prediction, rel=1e-3)
    assert "2 of the 5 voters" in page
    assert page.count("<img") == 1


def test_a_trend_is_spelt_out_for_the_heaviest_voter():
    rng = np.random.default_rng(0)
    months = rng.integers(0, 60, 400)
    X = pd.DataFrame({"sold": pd.date_range("2010-01", periods=60, freq="MS")[months]})
    X["area"] = rng.uniform(50, 150, 400).round()
    y = (3000 * X["area"] * 1.01**months * rng.lognormal(0, 0.02, 400)).round(-3).rename("price")
    model = nk.AutoKNNRegressor(0.1).fit(X, y, time="sold")
    (why,) = model.explain(X[:1].assign(sold=pd.Timestamp("2015-06-01")))
    row, rise = why.rows[0], why.adjustments[0] / y[why.rows[0]]
    told = f"had {y[row]:,.0f} in {X['sold'][row]:%b %Y}, and price has risen by {rise:.0%} since"
    assert told in words(why)


def test_a_trend_that_adds_an_amount_is_not_given_as_a_share_of_one_voter():
    rng = np.random.default_rng(0)
    months = rng.integers(0, 60, 400)
    X = pd.DataFrame({"sold": pd.date_range("2010-01", periods=60, freq="MS")[months]})
    X["area"] = rng.uniform(50, 1500, 400).round()
    y = (3000 * X["area"] + 20_000 * months + rng.normal(0, 5000, 400)).round(-3).rename("price")
    model = nk.AutoKNNRegressor(0.1).fit(X, y, time="sold")
    assert model.trend_.name == "offset"
    (why,) = model.explain(X[:1].assign(sold=pd.Timestamp("2015-06-01"), area=1400.0))
    told = re.search(r"price has risen by ([\d,]+) since", words(why))
    assert float(told[1].replace(",", "")) == pytest.approx(why.adjustments[0], rel=0.01)


def test_a_forecast_for_one_city_shows_the_city_with_most_of_the_vote():
    table = pd.read_csv(shared_path("data/future/texas_prices.csv.gz"))
    X, y = table.drop(columns=["median", "is_test"]), table["median"]
    past = (table["is_test"] == 0) & (table["date"] >= "2010")
    model = nk.AutoKNNRegressor(0.1).fit(X[past], y[past], time="date")
    for why in model.explain(X[table["is_test"] == 1][::150]):
        by_city = why.to_frame(why.to_dict(1)["n_voters"]).groupby("city")["weight"].sum()
        assert by_city.idxmax() in words(why)
        listed = [int(row) for row in re.findall(r"\n +index (\d+)", str(why))]
        weights = pd.Series(why.weights, X[past].index[why.rows])
        assert len(set(listed)) == 8
        assert weights[listed].tolist() == pytest.approx(why.weights[:8], abs=1e-12)


def test_voters_of_equal_weight_are_listed_nearest_first():
    X = pd.DataFrame({"size": [9.0, 1, 5, 3, 7, 40, 41, 42]})
    (why,) = nk.KNNRegressor(5).fit(X, 2 * X["size"]).explain(pd.DataFrame({"size": [2.5]}))
    assert why.rows.tolist() == [0, 1, 2, 3, 4]
    assert re.findall(r"\n +position (\d+)", str(why)) == list("31240")


def test_identical_voters_that_overflow_the_list_are_summed_up():
    X = pd.DataFrame({"size": [1.0] * 20 + [2.0] * 10 + [9.0] * 30})
    y = np.r_[np.arange(20), np.full(40, 100)]
    same, between = nk.KNNRegressor(25).fit(X, y).explain(pd.DataFrame({"size": [1, 1.1]}))
    told = "20 voters have the same values as this row. They hold 80% of the vote, and their mean"
    assert f"{told} is 9.5" in words(same)
    assert "same values" not in words(between)
