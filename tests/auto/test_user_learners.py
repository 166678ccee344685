"""The user's own estimators join the guide, as far as they earn it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import nearkin
from nearkin import AutoKNNClassifier, AutoKNNRegressor, InputError
from nearkin.views.outside import Outside

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")

RNG = np.random.default_rng(0)
X = pd.DataFrame({"serial": RNG.permutation(10**5)[:700], "size": RNG.normal(size=700)})
REMAINDERS = X["serial"].to_numpy() % 3


def remainders(frame):
    return frame[["serial"]] % 3


def knowing(last):
    """Only it knows that the serial number's remainder matters."""
    return make_pipeline(FunctionTransformer(remainders), OneHotEncoder(), last)


def learners_in(model):
    encodings = (e for m in model.members_ for e in m.space.view.basis.encodings)
    fits = (fit for e in encodings if isinstance(e, Outside) for fit in e.read.fits)
    return {name.split(",")[0] for name, _, _ in fits}


class Noise(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return 50 * np.sin(1000 * X["size"])


@pytest.fixture(scope="module")
def model():
    guides = [Noise(), knowing(LinearRegression())]
    return AutoKNNRegressor(0.1, guides=guides).fit(X[:500], 100 + 10.0 * REMAINDERS[:500])


def test_a_learner_takes_its_share_where_only_it_can_solve_the_table(model):
    y = 100 + 10.0 * REMAINDERS
    assert AutoKNNRegressor(0.1).fit(X[:500], y[:500]).score(X[500:], y[500:]) < 0.1
    assert model.score(X[500:], y[500:]) > 0.95
    assert learners_in(model) == {"guides[1]"}
    (why,) = model.explain(X[500:501])
    assert why.weights @ y[why.rows] == pytest.approx(model.predict(X[500:501])[0])


def test_a_useless_learner_gets_none():
    y = (X["size"] > 0) + 0.1 * REMAINDERS
    fitted = AutoKNNRegressor(0.1, guides=[Noise()]).fit(X, y)
    assert not learners_in(fitted)
    assert_array_equal(fitted.predict(X), AutoKNNRegressor(0.1).fit(X, y).predict(X))


@pytest.mark.parametrize("last", [LogisticRegression(), RidgeClassifier()])
@pytest.mark.parametrize("names", [["z", "a", "m"], ["yes", "no", "no"]])
def test_classifiers_serve_with_probabilities_or_without(last, names):
    y = np.array(names)[REMAINDERS]
    fitted = AutoKNNClassifier(0.1, guides=[knowing(last)]).fit(X[:300], y[:300])
    assert fitted.score(X[500:], y[500:]) > 0.97


def test_it_pickles_and_save_says_why_it_will_not(model, tmp_path):
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    with pytest.raises(InputError, match=r"holds no code.*Noise.*pickle"):
        nearkin.save(model, tmp_path / "model.nearkin")
    assert not list(tmp_path.iterdir())


def test_a_learner_that_fails_is_named():
    table = X.assign(shop=np.array(["north", "south", "east"])[REMAINDERS])
    guides = [Noise(), LinearRegression()]
    with pytest.raises(InputError, match=r"guides\[1\], a LinearRegression, failed.*convert"):
        AutoKNNRegressor(0.1, guides=guides).fit(table[:100], table["size"][:100])


@pytest.mark.parametrize("guides", [LinearRegression(), [LinearRegression], [], ["trees"], None])
def test_anything_but_a_list_of_estimators_is_refused(guides):
    with pytest.raises(InputError, match="list of scikit-learn estimators"):
        AutoKNNRegressor(guides=guides).fit(X, REMAINDERS)


def test_catboost_takes_its_categories_with_gaps_and_rare_and_new_ones():
    catboost = pytest.importorskip("catboost")
    kinds = np.where(np.arange(len(X)) == 0, 3, X["serial"] % 5 % 3)
    categories = {
        "shop": np.array(["north", "south", None, "east"])[kinds],
        "till": pd.Categorical(kinds - 1),
        "open": pd.array(np.array([True, False, None, True])[kinds], "boolean"),
    }
    settings = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    learner = make_pipeline(
        FunctionTransformer(lambda frame: frame.assign(serial=frame["serial"] % 3)),
        catboost.CatBoostRegressor(20, 0.5, cat_features=list(categories), **settings),
    )
    fitted = AutoKNNRegressor(0.1, guides=[learner])
    fitted.fit(X.assign(**categories)[:100], 10.0 * REMAINDERS[:100])
    new = X[500:].assign(shop="west", till=9, open=None)
    assert fitted.score(new, 10.0 * REMAINDERS[500:]) > 0.8


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_last_step_of_a_pipeline(routing):
    given = []

    class Weighed(Noise):
        def fit(self, X, y, sample_weight=None):
            given.append(sample_weight / (1 + X["serial"].to_numpy() % 3))
            self.fitted_ = True
            return self

    model = AutoKNNRegressor(0.1, guides=[make_pipeline(FunctionTransformer(), Weighed())])
    with config_context(enable_metadata_routing=routing):
        model.fit(X[:60], X["size"][:60], sample_weight=1 + REMAINDERS[:60])
    assert_allclose(np.concatenate(given), 1 / np.mean(1 + REMAINDERS[:60]))


def quoted_remainders(texts):
    return (texts.str.extract(r"(\d+)").astype(float) % 3).fillna(-1)


def test_learners_get_the_users_columns_with_new_texts_and_after_an_edit():
    table = X.assign(
        note=[f"a note on item {n}" for n in X["serial"]],
        flag=X["size"] > 1,
        same="always",
        day=pd.to_datetime(X["serial"] % 400, unit="D", utc=True).dt.tz_convert("Europe/Paris"),
        shop=pd.Categorical(np.where(X["size"] > 0, 7, 12)),
    )
    seen = []
    parts = make_column_transformer(
        (
            make_pipeline(
                FunctionTransformer(quoted_remainders), OneHotEncoder(handle_unknown="ignore")
            ),
            "note",
        )
    )
    spy = FunctionTransformer(lambda frame: seen.append(frame) or frame)
    fitted = AutoKNNRegressor(0.1, guides=[make_pipeline(spy, parts, LinearRegression())])
    # As categories, new notes would not reach it, so it must not shine on held-out ones.
    fitted.set_params(text=None).fit(table[:300], REMAINDERS[:300] * 1.0)
    assert np.corrcoef(fitted.cross_fitted_votes_["prediction"], REMAINDERS[:300])[0, 1] < 0.3
    fitted.set_params(text=["note"])
    fitted.fit(table[:300], REMAINDERS[:300] * 1.0)
    fitted.add_rows(table[300:320], REMAINDERS[300:320] * 1.0, refit=False)
    assert_allclose(fitted.predict(table[315:325]), REMAINDERS[315:325], atol=0.2)
    asked = next(frame for frame in seen[::-1] if len(frame) == 10)
    assert asked.to_dict("list") == table[315:325].to_dict("list")
