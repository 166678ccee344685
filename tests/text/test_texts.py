import pickle
import uuid
import zipfile
from copy import copy, deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import nearkin as nk
from nearkin.core.indexes import Queries
from nearkin.errors import InputError, Notice
from nearkin.tables.folds import default_folds
from nearkin.tables.schema import code_table
from nearkin.tables.texts import are_phrases
from nearkin.views.content import Content
from nearkin.views.ngrams import READ_CHARACTERS, fit_ngrams
from tests.text.tables import reviews

pytestmark = pytest.mark.filterwarnings("error::nearkin.errors.Notice")

X, y = reviews(240)
NEW, TRUTH = reviews(60, seed=1)


def quick(**parameters):
    return nk.AutoKNNClassifier(0.1, n_jobs=1, **parameters)


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.fixture(scope="module")
def model():
    return quick().fit(X, y)


def test_new_texts_are_read_and_give_no_notice(model):
    assert model.column_kinds_ == {"comment": "text", "nights": "number"}
    assert model.text_columns_ == ["comment"]
    assert model.score(NEW, TRUTH) > 0.95
    assert model.column_relevance_["comment"] > 0.8
    assert model.unfamiliar(NEW).mean() < 0.15


def test_an_explanation_shows_texts_as_typed(model):
    (explanation,) = model.explain(NEW[:1].assign(comment="Superb  POOL"))
    assert "Superb" in str(explanation)
    assert set(explanation.to_frame()["comment"]) <= set(X["comment"])


def test_a_row_is_answered_alike_in_any_batch_and_from_any_frame(model):
    whole = model.predict_proba(NEW)
    alone = np.vstack([model.predict_proba(NEW[row : row + 1]) for row in range(5)])
    np.testing.assert_allclose(alone, whole[:5], atol=1e-12)
    columns = NEW.to_dict("list")
    coded = code_table(pd.concat([NEW, X]), None).take(np.arange(len(NEW)))
    for table in (pl.DataFrame(columns), pa.table(columns), NEW.astype("category"), coded):
        np.testing.assert_allclose(model.predict_proba(table), whole, atol=1e-12)


def test_order_does_not_matter(model):
    order = np.random.default_rng(0).permutation(len(X))
    shuffled = quick().fit(X.iloc[order, ::-1], y[order])
    np.testing.assert_array_equal(shuffled.predict_proba(NEW), model.predict_proba(NEW))


def test_a_saved_model_reads_new_texts(model, tmp_path):
    nk.save(model, tmp_path / "m.nearkin")
    loaded = nk.load(tmp_path / "m.nearkin")
    np.testing.assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))


def test_a_fit_keeps_no_word_of_rows_without_weight(tmp_path):
    secret = X.assign(comment=X["comment"].mask(X.index < 9, X["comment"] + " xylophone"))
    weighted = quick().fit(secret, y, sample_weight=X.index >= 9)
    without = quick().fit(X[9:], y[9:])
    query = NEW.assign(comment=NEW["comment"] + " xylophone")
    np.testing.assert_array_equal(weighted.predict_proba(query), without.predict_proba(query))
    nk.save(weighted, tmp_path / "m.nearkin")
    stored = contents(tmp_path / "m.nearkin")
    assert b"dreadful" in stored
    assert b"xylophone" not in stored


def test_cells_may_be_mixed_freely_but_need_the_table_of_their_texts(model):
    X = NEW.assign(comment=NEW["comment"] + " today")
    queries, expected = model.training_rows().queries(X), model.predict_proba(X)[[3, 1]]
    cells = np.where(True, queries.cells[[3, 1]], 0.0)
    with pytest.raises(LookupError, match="without its table"):
        model.ensemble_.predict(Queries(cells), 1)
    sent = pickle.dumps(Queries(cells, new=queries.new.only(cells)))
    np.testing.assert_array_equal(model.ensemble_.predict(pickle.loads(sent), 1), expected)


@pytest.mark.parametrize(
    "odd", [None, "", "´", "😀", "最高の部屋", "\0", "a" * 500_000], ids=range(7)
)
def test_any_text_is_answered(model, odd):
    assert np.isfinite(model.predict_proba(NEW[:1].assign(comment=[odd]))).all()


def test_random_labels_score_at_chance():
    rng = np.random.default_rng(0)
    table = reviews(900)[0].assign(shop=[f"s{code}" for code in rng.integers(0, 400, 900)])
    labels = rng.integers(0, 2, 900)
    model = quick().fit(table[:500], labels[:500])
    assert model.text_columns_ == []
    with pytest.warns(Notice, match=r"neutral: \d+, in 'shop'\."):
        assert np.abs(model.predict_proba(table[500:]) - 0.5).mean() < 0.06
    votes = model.cross_fitted_votes_
    assert np.mean(votes.idxmax(axis=1) == labels[votes.index]) < 0.58


def test_text_that_only_repeats_another_column_is_not_used():
    assert quick().fit(X.assign(stars=(y == "good") * 4), y).text_columns_ == []


@pytest.mark.parametrize(
    "names",
    [
        [f"P{row:04}" for row in range(120)],
        [f"Sample no. {row}" for row in range(120)],
        [f"{'case' if row < 60 else 'control'} {row}" for row in range(120)],
        [f"P{row // 2:04}" for row in range(120)],
        [str(uuid.UUID(int=row * 3**70)) for row in range(120)],
    ],
)
def test_identifiers_are_not_read(names):
    table = pd.DataFrame({"name": names, "x": np.arange(120) % 7})
    assert quick().fit(table, np.arange(120) < 60).text_columns_ == []


def test_identifiers_are_not_read_where_some_rows_are_copied():
    rows = np.arange(150) % 110
    table = pd.DataFrame({"name": [f"P{row:04}" for row in rows], "x": rows % 7})
    assert quick().fit(table, rows < 55).text_columns_ == []


def test_a_few_phrases_with_a_number_in_each_are_read():
    senior = np.arange(120) % 3 == 0
    titles = [f"{'senior' if s else 'junior'} clerk of desk {row}" for row, s in enumerate(senior)]
    assert quick().fit(pd.DataFrame({"title": titles}), senior).text_columns_ == ["title"]


def test_the_text_parameter():
    for parameters in ({"text": None}, {"categorical": ["comment"]}):
        with pytest.warns(Notice, match="not seen in training"):
            quick(**parameters).fit(X, y).predict(NEW)
    joined, new = (t.assign(comment=t["comment"].str.replace(" ", "_")) for t in (X, NEW))
    assert quick(text="comment").fit(joined, y).score(new, TRUTH) > 0.9
    with pytest.raises(InputError, match="text names 'remark', which is not a column"):
        quick(text=["remark"]).fit(X, y)
    with pytest.raises(InputError, match="text names 'nights', which holds numbers"):
        quick(text=["nights"]).fit(X, y)


def test_other_models_take_text_as_categories():
    assert nk.KNNClassifier().fit(X, y).column_kinds_["comment"] == "category"


def test_ngrams_are_scikit_learns_tf_idf():
    texts = [text.split(" #")[0] for text in X["comment"][:40]]
    ngrams, rows = fit_ngrams(texts)
    plain = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), min_df=2, sublinear_tf=True)
    expected = plain.fit_transform(texts)
    np.testing.assert_allclose((rows @ rows.T).toarray(), (expected @ expected.T).toarray(), 1e-5)
    start = "pool " * (READ_CHARACTERS // 5)
    long, short = ngrams.rows([start + "superb", start]).toarray()
    np.testing.assert_array_equal(long, short)


def test_added_rows_keep_their_new_texts_until_they_are_removed(model, tmp_path):
    added = NEW[:1].assign(comment="superb xylophone")
    nk.save(copy(model).add_rows(added, ["good"]), tmp_path / "m.nearkin")
    grown = nk.load(tmp_path / "m.nearkin")
    voters = grown.explain(added)[0].to_frame().set_index("row")
    assert voters["comment"][len(X)] == "superb xylophone"
    nk.save(grown.remove_rows([len(X)]), tmp_path / "m.nearkin")
    assert b"xylophone" not in contents(tmp_path / "m.nearkin")
    np.testing.assert_array_equal(grown.predict_proba(NEW), model.predict_proba(NEW))


def test_the_first_digits_of_a_new_postcode_are_read():
    codes = np.random.default_rng(0).integers(0, 1500, 700) + np.arange(700) % 2 * 70_000 + 10_000
    table, west = (
        pd.DataFrame({"postcode": codes.astype(str), "x": np.arange(700) % 7}),
        codes > 50_000,
    )
    assert quick().fit(table[:450], west[:450]).score(table[450:], west[450:]) > 0.95


def test_phrases_without_spaces_are_read_though_numbers_touch_their_words():
    ranks, trades = ["高级", "初级", "首席", "实习"], ["司机", "厨师", "护士", "会计", "电工"]
    titles = [f"{ranks[row % 4]}{trades[row % 5]}{row}号" for row in range(120)]
    table, senior = pd.DataFrame({"title": titles}), np.arange(120) % 4 == 0
    assert quick().fit(table[:100], senior[:100]).score(table[100:], senior[100:]) == 1
    assert not are_phrases([f"订单{row}号" for row in range(120)])


def test_text_that_only_shifts_the_odds_of_a_small_table_is_mostly_kept():
    topics, kept = np.array(["printer jam", "login failure", "refund request", "server outage"]), 0
    fillers = ["again", "today", "urgent", "please", "kindly", "office", "remote", "laptop"]
    for rng in map(np.random.default_rng, range(10)):
        topic = rng.integers(4, size=400)
        notes = [" ".join([name, *rng.choice(fillers, 3)]) for name in topics[topic]]
        table = pd.DataFrame({"note": notes, "size": rng.normal(size=400)})
        labels = rng.random(400) < np.array([0.05, 0.1, 0.25, 0.45])[topic]
        kept += len(quick().fit(table, labels).text_columns_)
    assert kept >= 9


def test_text_that_only_names_a_group_is_seldom_kept():
    groups, kept = np.arange(1200) // 20, 0
    for rng in map(np.random.default_rng, range(5)):
        labels = rng.permutation(np.arange(60) % 2)[groups]
        names = ["".join(rng.choice(list("abcdefgh"), 7)) for _ in range(60)]
        notes = [f"visit of {names[g]} {''.join(rng.choice(list('xyzuvw'), 4))}" for g in groups]
        size = rng.normal(size=60)[groups] + rng.normal(size=1200) / 100
        table = pd.DataFrame({"note": notes, "size": size, "age": rng.normal(size=60)[groups]})
        model = nk.AutoKNNClassifier(0.2, guides=False).fit(table, labels, groups=groups)
        kept += len(model.text_columns_)
    assert kept <= 1


def test_a_file_whose_text_coordinates_do_not_fit_is_refused(model, tmp_path):
    damaged = deepcopy(model)
    for encoding in damaged.members_[0].space.view.basis.encodings:
        if isinstance(encoding, Content):
            object.__setattr__(encoding.projection, "matrix", encoding.projection.matrix[1:])
    nk.save(damaged, tmp_path / "m.nearkin")
    with pytest.raises(InputError, match="texts are inconsistent"):
        nk.load(tmp_path / "m.nearkin")


def test_copies_are_found_in_a_table_of_one_text():
    texts, y = X[["comment"]].drop_duplicates()[:200], np.random.default_rng(0).normal(size=200)
    rows = np.r_[0:200, 0:80]
    with pytest.warns(nk.Notice, match="80 of 280 rows repeat"):
        assert default_folds(texts.iloc[rows], y[rows], stratify=False).copies_together
    codes = pd.DataFrame({"shop": [f"shop {row}" for row in rows]})
    assert not default_folds(codes, y[rows], stratify=False).copies_together
    assert "copies" in nk.AutoKNNRegressor(0.1).fit(texts.iloc[rows], y[rows]).view_weights_


@pytest.mark.parametrize("part", ["buckets", "idf", "matrix", "n_given"])
def test_a_text_model_that_was_spoilt_before_it_was_sealed_is_damaged(model, part, tmp_path):
    spoilt = deepcopy(model)
    encodings = (e for member in spoilt.members_ for e in member.space.view.basis.encodings)
    projection = next(e.projection for e in encodings if hasattr(e, "projection"))
    if part == "n_given":
        spoilt.row_names_ = replace(spoilt.row_names_, n_given=10**15)
    else:
        array = getattr(projection if part == "matrix" else projection.ngrams, part)
        array[0] = 2**40 if part == "buckets" else np.nan
    nk.save(spoilt, tmp_path / "m")
    with pytest.raises(nk.InputError, match="damaged"):
        nk.load(tmp_path / "m")
