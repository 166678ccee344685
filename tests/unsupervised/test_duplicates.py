import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from nearkin.estimators.unsupervised.links import are_bridges
from tests.unsupervised.tables import names, people

PEOPLE = people()


def duplicates(*tables):
    return nk.SimilarRows().fit(pd.concat(tables, ignore_index=True)).duplicates()


def clusters(*tables):
    return duplicates(*tables).set_index("row")["cluster"].to_dict()


def misspelt(texts, at):
    return texts.str.slice_replace(at, at + 1, "x")


FIRST_THIRTY_AGAIN = {600 + n: n for n in range(30)}


@pytest.mark.parametrize("n_variants", [4, 6])
def test_a_record_with_several_variants_is_one_cluster(n_variants):
    ten = PEOPLE[:10]
    variants = [ten.assign(name=misspelt(ten["name"], at)) for at in range(n_variants)]
    assert clusters(PEOPLE, *variants) == {600 + n: n % 10 for n in range(10 * n_variants)}


def test_an_empty_cell_is_no_evidence_against_a_match():
    found = duplicates(PEOPLE, PEOPLE[:30].assign(phone=None, street=None))
    assert found["duplicate_of"].tolist() == list(range(30)) and found["probability"].min() > 0.99
    assert found["agrees_in"][0] == ["name", "email", "city", "sex", "age", "joined"]
    assert sorted(found["differs_in"][0]) == ["phone", "street"]


def test_an_empty_cell_is_no_evidence_for_a_match():
    unknown = people(20, seed=5)[["city", "sex"]]
    again = PEOPLE[:30].assign(name=misspelt(PEOPLE["name"], 2))
    assert unknown.duplicated().any() and clusters(PEOPLE, unknown) == {}
    assert clusters(PEOPLE, again, unknown) == FIRST_THIRTY_AGAIN


def test_columns_that_are_nearly_empty_hide_no_typo():
    rng = np.random.default_rng(0)
    table = pd.concat([PEOPLE, PEOPLE[:30].assign(name=misspelt(PEOPLE["name"], 2))])
    sparse = np.where(rng.random((630, 40)) < 0.04, rng.integers(0, 50, (630, 40)), np.nan)
    assert clusters(table.reset_index(drop=True).join(pd.DataFrame(sparse))) == FIRST_THIRTY_AGAIN


@pytest.mark.parametrize(
    "change",
    [
        {"name": PEOPLE["name"].str.upper()},
        {"name": PEOPLE["name"].str[:-1]},
        {"name": PEOPLE["name"].str.split().map(lambda words: ", ".join(words[::-1]))},
        {"age": PEOPLE["age"] + 1},
        {"joined": PEOPLE["joined"][:0]},
    ],
)
def test_four_equal_columns_of_five_are_enough(change):
    table = PEOPLE[["name", "city", "sex", "age", "joined"]]
    assert clusters(table, table.assign(**change)[:30]) == FIRST_THIRTY_AGAIN


@pytest.mark.parametrize("column", ["street", "email", "phone"])
def test_one_cell_may_be_wholly_new(column):
    again = PEOPLE[:30].assign(**{column: people(30, seed=9)[column]})
    assert clusters(PEOPLE, again) == FIRST_THIRTY_AGAIN


def test_a_row_number_hides_no_duplicate():
    table = pd.concat([PEOPLE, PEOPLE[:30].assign(age=PEOPLE["age"] + 1)])[["name", "city", "age"]]
    assert clusters(table.assign(n=range(630))) == FIRST_THIRTY_AGAIN


def test_a_household_is_not_one_person():
    homes = PEOPLE.iloc[np.arange(600) // 3].reset_index(drop=True)
    table = PEOPLE[["sex", "joined"]].assign(
        first=PEOPLE["name"].str.split().str[0], last=homes["name"].str.split().str[1]
    )
    table = table.join(homes[["phone", "street", "city"]])
    again = table[:30].assign(first=table["first"] + "e")
    found = clusters(table, again)
    assert found.items() >= FIRST_THIRTY_AGAIN.items()
    assert len(found) < 34  # of 400 more; a few relatives have nearly the same first name


def test_a_street_and_a_surname_do_not_make_relatives_one_person():
    homes = PEOPLE.iloc[np.arange(600) // 3].reset_index(drop=True)
    first = np.random.default_rng(0).choice(PEOPLE["name"].str.split().str[0][:150], 600)
    table = homes[["street"]].assign(first=first, last=homes["name"].str.split().str[1])
    assert len(duplicates(table.drop_duplicates())) < 12


def listed_by(source):
    """As one source lists these people: in its own spelling, and with columns of its own."""
    table = PEOPLE[["name", "street", "phone"]][:200]
    own = {f"note {source} {n}": names(len(table), 10 * source + n + 20) for n in range(6)}
    return table.assign(name=misspelt(table["name"], source), **own)


def test_columns_that_one_source_fills_hide_no_match():
    assert clusters(*map(listed_by, range(4))) == {n: n % 200 for n in range(200, 800)}


def test_columns_that_describe_the_source_hide_no_match():
    tables = []
    for source in range(4):
        table, rng = listed_by(source), np.random.default_rng(source)
        days = pd.to_timedelta(100 * source + rng.integers(0, 10, 200), "D")
        clerks = rng.choice(names(10, 90 + source), 200)
        tables.append(table.iloc[:, :4].assign(clerk=clerks, loaded=pd.Timestamp(0) + days))
    assert clusters(*tables) == {n: n % 200 for n in range(200, 800)}


def test_coarse_columns_that_always_differ_hide_no_match():
    table = PEOPLE[["name", "street", "phone"]][:200]
    again = table.assign(name=misspelt(table["name"], 1), source="web", batch="new")
    assert clusters(table.assign(source="post", batch="old"), again) == {
        200 + n: n for n in range(200)
    }


def test_a_rare_value_says_more_than_a_common_one():
    table = pd.DataFrame({"name": names(600), "town": ["Ely"] * 300 + [*"abcdefghij"] * 30})
    found = duplicates(table, table[290:310].assign(name=table["name"] + "e"))
    chances = found.set_index("cluster")["probability"]
    assert chances[range(300, 310)].min() > chances.reindex(range(290, 300), fill_value=0).max()


def test_order_plays_no_part():
    again = PEOPLE[:40].assign(name=misspelt(PEOPLE["name"], 1), phone=None, age=PEOPLE["age"] + 2)
    table = pd.concat([PEOPLE, again], ignore_index=True)[["name", "city", "age", "joined"]]
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    found, other = duplicates(table), duplicates(shuffled)
    pairs = np.sort(shuffled.index.to_numpy()[other[["duplicate_of", "row"]]])
    assert sorted(pairs.tolist()) == found[["duplicate_of", "row"]].to_numpy().tolist() != []
    assert sorted(other["probability"]) == pytest.approx(sorted(found["probability"]))


def test_one_match_does_not_join_two_clusters():
    four = np.array(np.triu_indices(4, 1))
    pairs = np.hstack([four, four + 4, [[3, 7], [4, 8]]])
    assert pairs[:, are_bridges(pairs, 9)].T.tolist() == [[3, 4]]
