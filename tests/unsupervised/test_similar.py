import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

import nearkin as nk
from tests.unsupervised.tables import names, staff

PEOPLE = staff().assign(name=names(300))


def test_numbers_give_scikit_learns_neighbours():
    X = np.random.default_rng(0).normal(size=(80, 4)) * [1, 10, 100, 1000]
    ours, theirs = (
        nk.SimilarRows(3).fit(X).kneighbors(),
        NearestNeighbors(n_neighbors=3).fit(scale(X)).kneighbors(),
    )
    assert_allclose(ours, theirs)


def test_similar_rows_come_with_the_columns_in_which_they_differ():
    query = PEOPLE.iloc[17].copy()
    query["hours"] += 0.5
    query["name"] = query["name"][:-1] + "x"
    found = nk.SimilarRows().fit(PEOPLE).similar(query, 3)
    assert found["row"][0] == 17 and found["name"][0] == PEOPLE["name"][17]
    assert found["differs_in"][0] == ["name", "hours"]
    assert found["distance"].is_monotonic_increasing


def test_a_misspelt_name_alone_finds_its_row():
    model = nk.SimilarRows(1).fit(PEOPLE[["name"]])
    misspelt = PEOPLE[["name"]][:50].map(lambda name: name.upper() + "E")
    assert (model.kneighbors(misspelt)[1][:, 0] == np.arange(50)).mean() > 0.9


def test_rows_entered_twice_are_found_and_no_others():
    again = PEOPLE.iloc[[5, 50, 100, 150, 5]].reset_index(drop=True)
    again.loc[1, "town"] = "Ayr"
    again.loc[2, "name"] += "e"
    again.loc[3, ["pay", "hours"]] += [20, 0.05]
    assert nk.SimilarRows().fit(PEOPLE).duplicates().empty
    found = nk.SimilarRows().fit(pd.concat([PEOPLE, again], ignore_index=True)).duplicates()
    assert found["row"].tolist() == [300, 301, 302, 303, 304]
    assert found["duplicate_of"].tolist() == [5, 50, 100, 150, 5]
    assert [sorted(d) for d in found["differs_in"]] == [
        [],
        ["town"],
        ["name"],
        ["hours", "pay"],
        [],
    ]


def test_columns_that_go_together_make_no_strangers_duplicates():
    X = load_breast_cancer().data
    found = nk.SimilarRows().fit(np.vstack([X, X[7] * 1.002])).duplicates()
    assert found[["row", "duplicate_of"]].to_numpy().tolist() == [[569, 7]]


def test_a_copy_with_one_wrong_cell_is_found_among_coarse_columns():
    X = load_digits().data[:600]
    again = X[:20] + 9 * np.eye(20, 64, 18)
    found = nk.SimilarRows().fit(np.vstack([X, again])).duplicates()
    assert found["duplicate_of"].tolist() == list(range(20))


def test_many_copies_all_point_to_the_first():
    found = nk.SimilarRows().fit(np.repeat([[0.0, 1], [2, 3]], 5000, axis=0)).duplicates()
    assert found["duplicate_of"].value_counts().to_dict() == {0: 4999, 5000: 4999}


def test_a_saved_model_finds_the_same_rows(tmp_path):
    model = nk.SimilarRows().fit(PEOPLE.set_axis([f"p{n}" for n in range(300)]))
    nk.save(model, tmp_path / "m")
    query = PEOPLE[:3].assign(name="Somebody New")
    pd.testing.assert_frame_equal(nk.load(tmp_path / "m").similar(query), model.similar(query))
    assert model.similar(PEOPLE[:1])["index"][0] == "p0"


@pytest.mark.parametrize("rows", [1, 2])
def test_tiny_tables(rows):
    model = nk.SimilarRows().fit(PEOPLE[:rows])
    assert len(model.similar(PEOPLE[:1])) == rows and model.duplicates().empty
