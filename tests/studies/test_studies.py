import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from nearkin import InputError, Notice, ikNNClassifier
from nearkin.evaluate import Dataset
from nearkin.render.parts import Plot
from nearkin.studies import Setting, fasbir, run_study
from nearkin.studies.claims import exceeds
from nearkin.studies.iknn import SharedGridSearch
from nearkin.studies.sources import gather
from tests.cli.running import refusal, run
from tests.evaluate.openml_stand_in import serve
from tests.evaluate.tables import blobs, mixed, noise, write_suite
from tests.real_data import shared_path

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    serve(monkeypatch, tmp_path, {})


@pytest.fixture
def data(tmp_path):
    write_suite(tmp_path / "data" / "uci20", {"iris": blobs(), "hepatitis": mixed()})
    return tmp_path / "data"


def parts_of(name, **setting):
    document = run_study(name, Setting(**{"quick": True} | setting))
    return {getattr(part, "name", part.title): part for part in document.parts}


def verdicts(parts):
    return parts["claims"].values["verdict"].tolist()


def test_basics_reproduces_the_course():
    parts = parts_of("basics")
    assert verdicts(parts) == ["holds"] * 3
    assert all(part.figure.axes for part in parts.values() if isinstance(part, Plot))


def test_adaptive_reproduces_the_published_table():
    parts = parts_of("adaptive")
    assert parts["claims"].values["evidence"].iloc[0] == "63 of 63 cells."
    assert len(parts["relative-error"].figure.axes[0].lines) == 7
    assert {"naive Bayes", "SVM"} < set(parts["summary"].values.index)


def test_choosing_k_on_accent():
    parts = parts_of("choosing-k", data=shared_path("data"), quick=False)
    assert parts["scores"].values.shape == (100, 18)
    figures = parts["published"].values
    assert np.allclose(figures["ours"], figures["published"], atol=0.02)


def test_choosing_k_falls_back_and_says_so():
    with pytest.warns(Notice, match="more/accent.*wine table in its place"):
        parts = parts_of("choosing-k")
    assert set(verdicts(parts)) == {"cannot be judged"}
    assert "published" not in parts


def test_fasbir_from_the_command_line(data, tmp_path):
    result = run("study", "fasbir", "--quick", "--data", data, "-o", tmp_path / "out")
    assert "uci20/glass" in result.stdout
    assert "Resuming" not in result.stderr
    assert (tmp_path / "out" / "vdm-ranks.png").exists()
    assert "uci20/glass" in (tmp_path / "out" / "report.html").read_text()

    def table(name):
        return pd.read_csv(tmp_path / "out" / f"{name}.csv", index_col=0)

    assert table("vdm-errors-paired").shape == table("onehot-errors").shape == (2, 13)
    assert list(table("onehot-tuned-errors")) == ["baseline", "untuned", "nested", "optimistic"]
    onehot, vdm = (table(f"{name}-error-reduction").loc["average"] for name in ("onehot", "vdm"))
    assert table("published").at["VDM", "ours"] == pytest.approx(vdm["5"])
    verdict = table("claims").at["VDM beats one-hot", "verdict"]
    assert verdict == ("holds" if vdm.mean() > onehot.mean() else "FAILS")


def test_fasbirs_nested_search_is_at_chance_on_random_labels():
    errors = fasbir.run_tuned(Setting(quick=True), [Dataset("noise", *noise())]).means().iloc[0]
    assert errors.filter(like="nested").between(0.42, 0.58).all()
    assert errors["vdm optimistic"] == errors.filter(like="vdm draw").min()


def test_iknn_derives_its_claims_from_the_run(data):
    parts = parts_of("iknn", data=data)
    runs, claims = parts["runs"].values, parts["claims"].values
    assert runs["failure"].isna().all()
    gaps = runs.groupby("model")["gap"].mean()
    verdict = claims.at["ikNN's train-test gap is smaller than scaled kNN's", "verdict"]
    assert verdict == ("holds" if gaps["ikNN"] < gaps["scaled 5-NN"] else "FAILS")
    assert len(claims) == 10
    assert len(parts["tuned-lines"].figure.axes[0].lines) == 3


def test_the_shared_search_picks_what_grid_search_does():
    grid = {"n_neighbors": [1, 9], "method": ["simple majority", "use proba"]}
    options = {"cv": StratifiedKFold(2), "scoring": "f1_macro"}
    ours, theirs = (
        search(ikNNClassifier(), grid, **options).fit(*mixed())
        for search in (SharedGridSearch, GridSearchCV)
    )
    assert ours.best_params_ == theirs.best_params_


def test_a_claim_is_not_judged_on_missing_figures():
    assert [exceeds([1, x], [0]) for x in (1, 0, np.nan)] == [True, False, None]


def test_openml_tables_are_made_like_the_published_ones(monkeypatch, tmp_path):
    numbers = pd.DataFrame(np.ones((4, 13))).add_prefix("x")
    label = pd.Categorical(list("abab"))
    frames = {
        53: numbers.assign(**{"class": label}),
        307: numbers.assign(Speaker_Number=label, Sex=label, Class=label),
        8: numbers.assign(drinks=1.0),
    }
    serve(monkeypatch, tmp_path, frames)
    with pytest.warns(Notice, match="--data FOLDER"):
        (heart, vowel), (note,) = gather(Setting(), ["uci20", "more"])
    assert list(heart.X.select_dtypes("category")) == ["x1", "x2", "x5", "x6", "x8", "x12"]
    assert list(vowel.X) == list(numbers)
    named = " ".join(note.paragraphs)
    assert named.count("uci20/") + named.count("more/") == 36
    assert "uci20/liverDisorders" in named


def test_without_any_table_the_study_says_how_to_supply_them(tmp_path):
    with pytest.raises(InputError, match=r"(?s)uci20/anneal.*catalog.json"):
        run_study("fasbir", Setting())
    assert "absent does not exist" in refusal(
        "study", "iknn", "--data", tmp_path / "absent", "-o", tmp_path
    )
