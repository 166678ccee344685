from datetime import date, datetime, time
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.impute import KNNImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import nearkin as nk
from nearkin.views.covariance import fit_covariance
from tests.unsupervised.tables import names, staff

WHOLE = staff()
HIDDEN = np.random.default_rng(1).random(WHOLE.shape) < 0.1
GAPPY = WHOLE.mask(HIDDEN)


@pytest.fixture(scope="module")
def imputer():
    return nk.NeighborImputer().fit(GAPPY)


def test_only_the_gaps_change_and_every_column_keeps_its_type(imputer):
    before = GAPPY.copy()
    filled = imputer.transform(GAPPY)
    assert filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled.mask(HIDDEN), before)
    pd.testing.assert_frame_equal(GAPPY, before)


def test_numbers_and_categories_follow_the_columns_that_bear_on_them(imputer):
    filled = imputer.transform(GAPPY)
    gaps = GAPPY["pay"].isna() & GAPPY["age"].notna()
    assert (filled["pay"] - WHOLE["pay"])[gaps].std() < 2500
    assert (filled["grade"] == WHOLE["grade"])[GAPPY["grade"].isna()].mean() > 0.85


def test_it_beats_scikit_learns_imputer_where_few_columns_matter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 10))
    X[:, 1] = X[:, 0] + rng.normal(0, 0.2, 400)
    gappy = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    ours, theirs = (m.fit_transform(gappy) - X for m in (nk.NeighborImputer(), KNNImputer()))
    assert np.linalg.norm(ours) < 0.92 * np.linalg.norm(theirs)


def test_the_donors_weights_give_the_filled_number(imputer):
    donors, filled = imputer.donors(GAPPY).query("column == 'age'"), imputer.transform(GAPPY)
    assert set(donors["query"]) == set(np.flatnonzero(GAPPY["age"].isna()))
    assert (donors["age"].to_numpy() == GAPPY["age"].to_numpy()[donors["row"]]).all()
    for query, own in donors.groupby("query"):
        rest = (1 - own["weight"].sum()) * GAPPY["age"].mean()
        assert own["weight"] @ own["age"] + rest == pytest.approx(filled["age"][query])


@pytest.mark.parametrize("codes", [[10, 20, 50, 90], [1.0, 2.0], range(60601, 60661)])
def test_a_column_of_codes_gets_a_value_that_it_has(codes):
    code = pd.Series(np.random.default_rng(0).choice(codes, 300))
    assert nk.NeighborImputer().fit_transform(WHOLE.assign(c=code[40:]))["c"].isin(code[40:]).all()


def test_the_code_of_most_donors_goes_before_their_mean():
    code = WHOLE["town"].map({"Ely": 10, "Rye": 50, "Usk": 90}).mask(WHOLE.index % 5 == 0, 50)
    table = pd.DataFrame({"town": WHOLE["town"], "code": code[30:]})
    filled = nk.NeighborImputer().fit_transform(table)[:30]
    assert filled["code"].equals(filled["town"].map({"Ely": 10.0, "Rye": 50.0, "Usk": 90.0}))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("cust", np.random.default_rng(0).permutation(300) + 1000),
        ("customer_no", np.random.default_rng(0).integers(0, 10**6, 300)),
        ("tel", np.random.default_rng(0).integers(10**9, 10**10, 300)),
        ("card", pd.array(10**18 + np.arange(300), "Int64")),
        ("cancelled_on", WHOLE["joined"].where(WHOLE.index > 260)),
        ("ward", WHOLE["grade"].astype(str).where(WHOLE["town"] != "Ely")),
    ],
)
def test_an_identifier_or_a_nearly_empty_column_is_filled_only_on_request(name, values):
    table = WHOLE.assign(**{name: pd.Series(values)[20:]})
    with pytest.warns(nk.Notice, match=f"gaps in '{name}' stay"):
        pd.testing.assert_frame_equal(nk.NeighborImputer().fit_transform(table), table)
    for fill in (name, True):
        filled = nk.NeighborImputer(fill=fill).fit_transform(table)[name]
        assert filled.isin(table[name].dropna()).all()


def test_order_and_batch_play_no_part(imputer):
    filled = imputer.transform(GAPPY)
    shuffled = nk.NeighborImputer().fit(GAPPY.sample(frac=1, random_state=0).iloc[:, ::-1])
    pd.testing.assert_frame_equal(shuffled.transform(GAPPY)[filled.columns], filled)
    pd.testing.assert_frame_equal(imputer.transform(GAPPY[:9].assign(extra=1)), filled[:9])


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([3, 8], "Int64"),
        ([3.5, 8.5], "float32"),
        ([True, False], "boolean"),
        ([True, False], object),
        ([7, 11], "category"),
        (["007", "None"], "string"),
        (pd.to_datetime(["2024-01-01", "2024-06-01"]).tz_localize("Asia/Tokyo"), None),
        (pd.to_timedelta([1, 5], "h"), None),
        (["31/01/2024", "02/03/2024"], object),
        (["08:30", "17:00"], object),
        ([date(2024, 1, 1), date(2024, 6, 1)], object),
        ([time(8, 30), time(17)], object),
        (pd.period_range("2024", periods=2, freq="M"), None),
        (pd.cut([1, 9], 2), "category"),
        ([Decimal("1.25"), Decimal("7.50")], object),
        (pd.to_datetime(["2024-01-01", "2024-06-01"]).tz_localize("dateutil/Europe/Oslo"), None),
    ],
)
def test_a_filled_cell_has_its_columns_type(values, dtype):
    whole = pd.DataFrame({"side": [0, 1] * 15, "value": pd.Series([*values] * 15, dtype=dtype)})
    gappy = whole.assign(value=whole["value"].mask(whole.index < 2))
    pd.testing.assert_frame_equal(nk.NeighborImputer().fit_transform(gappy), whole)


def test_polars_and_arrow_tables_come_back_as_they_went_in(imputer):
    polars, arrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    for table in (polars.from_pandas(GAPPY), arrow.Table.from_pandas(GAPPY)):
        filled = imputer.transform(table)
        assert type(filled) is type(table) and filled["joined"].to_numpy().dtype.kind == "M"
        assert_allclose(filled["pay"], imputer.transform(GAPPY)["pay"])


@pytest.mark.parametrize(
    ("values", "kind", "details"),
    [
        ([10**18 + 1, 2 * 10**18 + 3], "int64", ()),
        ([2**63 + 1, 2**63 + 10**9], "uint64", ()),
        ([Decimal("1.25"), Decimal("7.50")], "decimal128", (9, 2)),
        ([b"\xff\x00", b"ab"], "binary", ()),
        (["a", "b"], "string_view", ()),
        ([datetime(2020, 1, 1), datetime(2021, 1, 1)], "timestamp", ("ns", "+05:00")),
    ],
)
def test_every_type_of_arrow_and_polars_is_filled_in_kind(values, kind, details, tmp_path):
    polars, arrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    whole, gappy = (
        arrow.table({"side": [0, 1] * 15, "v": arrow.array(cells, getattr(arrow, kind)(*details))})
        for cells in (values * 15, [None, None, *values * 14])
    )
    nk.save(nk.NeighborImputer().fit(gappy), tmp_path / "m")
    for convert in (arrow.table, polars.from_arrow):
        filled = nk.load(tmp_path / "m").transform(convert(gappy))
        assert filled.equals(convert(whole))


def test_a_constant_fills_its_column_and_an_empty_column_stays_empty():
    imputer = nk.NeighborImputer().fit(WHOLE.assign(firm="Acme", blank=np.nan))
    with pytest.warns(nk.Notice, match="cannot tell 'blank'"):
        filled = imputer.transform(WHOLE[:2].assign(firm=None, blank=np.nan))
    assert filled["firm"].tolist() == ["Acme"] * 2 and filled["blank"].isna().all()


def test_whole_days_stay_whole_days(imputer):
    assert imputer.transform(GAPPY)["joined"].isin(WHOLE["joined"]).all()


def test_nobody_is_given_another_rows_name():
    table = GAPPY.assign(name=names(300)).mask(np.eye(300, 7, 6, dtype=bool))
    with pytest.warns(nk.Notice, match="cannot tell 'name'"):
        filled = nk.NeighborImputer().fit_transform(table)
    assert filled.isna().sum().sum() == 1 and pd.isna(filled["name"][0])


@pytest.mark.parametrize("n_towns", [0, 40, 400])
def test_a_column_of_many_levels_tells_the_cells_that_follow_from_it(n_towns):
    rng = np.random.default_rng(0)
    codes, of_code = rng.integers(0, 300, 3000), rng.permutation(300)
    value = pd.Series(of_code[codes])
    value = (value % n_towns).map("town {}".format) if n_towns else value * 1.0
    table = pd.DataFrame({"postcode": [f"P{c}" for c in codes], "noise": rng.normal(size=3000)})
    filled = nk.NeighborImputer().fit_transform(table.assign(value=value[200:]))["value"]
    assert ((filled == value) if n_towns else (filled - value).abs() < 10)[:200].mean() > 0.95


def test_one_wild_cell_spoils_no_other_fill(imputer):
    wild = GAPPY.copy()
    wild.loc[wild["age"].first_valid_index(), "age"] = -9_999_999
    gaps = GAPPY["pay"].isna() & GAPPY["age"].notna()
    assert (nk.NeighborImputer().fit_transform(wild)["pay"] - WHOLE["pay"])[gaps].std() < 2500


def test_it_works_in_a_pipeline_and_from_a_file(imputer, tmp_path):
    X = GAPPY[["age", "hours", "pay"]]
    assert (
        make_pipeline(nk.NeighborImputer(), Ridge()).fit(X, WHOLE["age"]).score(X, WHOLE["age"])
        > 0.95
    )
    nk.save(imputer, tmp_path / "m")
    pd.testing.assert_frame_equal(
        nk.load(tmp_path / "m").transform(GAPPY), imputer.transform(GAPPY)
    )


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_gaps_are_put_at_their_gaussian_expectation(seed, width):
    rng = np.random.default_rng(seed)
    points, missing = (
        rng.normal(size=(20, 6)) @ rng.normal(size=(6, width)),
        rng.random((20, width)) < 0.4,
    )
    fitted = fit_covariance(points, missing)
    for row, gaps, completed in zip(
        points - fitted.means, missing, fitted.completed(points, missing), strict=True
    ):
        known = np.linalg.solve(fitted.matrix[np.ix_(~gaps, ~gaps)], row[~gaps])
        assert_allclose(completed, fitted.matrix[:, ~gaps] @ known, atol=1e-7)
    matrix, scatter = fitted.matrix, 0.0
    for known in ~missing:
        scatter += matrix - matrix[:, known] @ np.linalg.solve(
            matrix[known][:, known], matrix[known]
        )
    assert_allclose(fitted.uncertainty(missing), scatter, atol=1e-6)
