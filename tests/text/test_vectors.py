import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone, is_classifier

import nearkin as nk
from nearkin.errors import InputError
from nearkin.evaluate.comparison.contenders import contender
from nearkin.tables.schema import code_table
from tests.models.estimators import answers, each_estimator
from tests.text.tables import embeddings

pytestmark = pytest.mark.filterwarnings("error::nearkin.errors.Notice")

X, y = embeddings(120)
NEW, TRUTH = embeddings(40, seed=1)


@each_estimator
def test_every_estimator_learns_from_vectors(model, tmp_path):
    model = clone(model).fit(X, y)
    assert model.score(NEW, TRUTH) > (0.85 if is_classifier(model) else 0.6)
    assert "embedding" in str(model.explain(NEW[:1])[0])
    nk.save(model, tmp_path / "m.nearkin")
    coded = code_table(NEW, None)
    np.testing.assert_array_equal(
        answers(nk.load(tmp_path / "m.nearkin"), coded), answers(model, NEW)
    )


def test_a_vector_weighs_as_much_as_one_number():
    def points(table):
        vectors = np.stack(table["embedding"]).astype(float)
        spread = np.sqrt(np.stack(X["embedding"]).astype(float).var(axis=0).sum())
        return np.column_stack([vectors / spread, table["noise"] / X["noise"].std(ddof=0)])

    distances, rows = nk.KNNClassifier(p=2).fit(X, y).kneighbors(NEW, 3)
    expected = cdist(points(NEW), points(X))
    np.testing.assert_array_equal(rows, expected.argsort(axis=1)[:, :3])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :3])


def test_lists_come_in_any_frame_and_may_be_missing():
    lists = [None if row == 3 else vector.tolist() for row, vector in enumerate(X["embedding"])]
    columns = {"embedding": lists, "noise": X["noise"].tolist()}
    fixed = pa.array(lists, pa.list_(pa.float32(), 24))
    expected = nk.KNNClassifier().fit(pd.DataFrame(columns), y).kneighbors(NEW)[0]
    for table in (
        pl.DataFrame(columns),
        pl.DataFrame(columns, schema_overrides={"embedding": pl.Array(pl.Float32, 24)}),
        pa.table(columns),
        pa.table(columns | {"embedding": fixed}),
        pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    ):
        np.testing.assert_allclose(nk.KNNClassifier().fit(table, y).kneighbors(NEW)[0], expected)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([1.0, 2.0], "a list of length 2 in column 'embedding', whose lists have length 24"),
        (["a", "b"], "needs a list of numbers"),
        ("text", "needs a list of numbers"),
        ([np.inf] * 24, "infinity in column 'embedding'"),
    ],
)
def test_a_bad_list_is_named(cell, message):
    spoilt = X.assign(embedding=[cell if row == 5 else v for row, v in enumerate(X["embedding"])])
    with pytest.raises(InputError, match=f"Row 5 .*{message}"):
        nk.KNNClassifier().fit(spoilt, y)
    with pytest.raises(InputError, match=f"Row 5 .*{message}"):
        nk.KNNClassifier().fit(X, y).predict(spoilt)


def test_a_vector_far_from_the_rest_is_unfamiliar():
    model = nk.KNNClassifier().fit(X, y)
    assert model.unfamiliar(NEW).mean() < 0.2
    assert model.unfamiliar(NEW.assign(embedding=NEW["embedding"] * 5)).all()


def test_peers_in_a_comparison_get_the_vectors_numbers():
    table = X.assign(embedding=X["embedding"].mask(X.index == 3))
    assert contender("svm", "classification").fit(table, y).score(NEW, TRUTH) > 0.9


def test_vectors_of_any_magnitude():
    big, new = (
        t.assign(embedding=[v.astype(float) * 1e200 for v in t["embedding"]]) for t in (X, NEW)
    )
    expected = nk.KNNClassifier().fit(X, y).kneighbors(NEW)[0]
    np.testing.assert_allclose(nk.KNNClassifier().fit(big, y).kneighbors(new)[0], expected)


def test_an_explanation_finds_near_vectors_alike():
    query = X[:1].assign(embedding=[X["embedding"][0] + 0.05])
    columns = nk.KNNClassifier(1).fit(X, y).explain(query)[0].compare_columns()
    assert 0 < columns["difference"].max() < 0.05 < columns["usual_difference"].min()


def test_relevance_has_one_entry_for_the_vector():
    relevance = nk.AutoKNNClassifier(0.1).fit(X, y).column_relevance_
    assert list(relevance) == ["embedding", "noise"]
    assert relevance["embedding"] > 0.8


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_automatic_model_reads_vectors_of_any_size(size):
    old, new = (
        (table.assign(embedding=[size * v.astype(float) for v in table["embedding"]]), side)
        for table, side in (embeddings(150), embeddings(40, seed=1))
    )
    assert nk.AutoKNNClassifier(0.1).fit(*old).score(*new) > 0.95
