"""Files that a release wrote must open for ever. Run this module to add the current format's."""

import json
import zipfile
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearkin as nk
from nearkin.persist.migrations import FORMAT_VERSION, migrate
from nearkin.persist.registry import ESTIMATORS as SAVED
from nearkin.persist.registry import RECORDS, class_of
from tests.cli.running import run
from tests.models.estimators import ESTIMATORS, answers, fitted, mixed_table

RELEASED = Path(__file__).with_name("released")
N_ROWS = 30
QUERIES = pd.DataFrame(
    {
        "size": [1.0, None, 4.5],
        "count": [0, 2, 1],
        "colour": ["red", "blue", None],
        "member": [True, False, True],
        "joined": pd.to_datetime(["2024-01-01", "2024-01-03", None]),
    }
)

each_released_file = pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.nearkin")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)


def explained_weights(model):
    weights = np.zeros((len(QUERIES), N_ROWS))
    for row, explanation in zip(weights, model.explain(QUERIES), strict=True):
        row[explanation.rows] = explanation.weights
    return weights


@each_released_file
def test_a_released_file_predicts_and_explains_as_it_did(path):
    model = nk.load(path)
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    assert_allclose(answers(model, QUERIES), expected["answers"], atol=1e-8)
    assert_allclose(explained_weights(model), expected["weights"], atol=1e-8)
    assert model.explain(QUERIES)[0].to_frame()["case"].str.startswith("case ").all()


@each_released_file
def test_a_released_file_can_be_saved_again(path, tmp_path):
    model = nk.load(path)
    nk.save(model, tmp_path / "again")
    assert (answers(nk.load(tmp_path / "again"), QUERIES) == answers(model, QUERIES)).all()


@each_released_file
def test_a_released_file_can_be_edited(path):
    model = nk.load(path)
    before = model.ensemble_.examples
    assert before.columns == model.schema_.used
    model.remove_rows([model.row_names_.positions[-1]], refit=False)
    after = model.ensemble_.examples
    if model._has_views_to_keep():
        assert_allclose(after.mass, before.mass[:-1] / before.mass[:-1].mean())


@each_released_file
def test_a_migration_names_every_new_parameter(path):
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("model.json"))
        arrays = [np.load(archive.open(f"{at}.npy")) for at in range(manifest["arrays"])]
    migrate(manifest, arrays)
    assert manifest["parameters"].keys() == nk.load(path).get_params().keys()


def layout():
    """The fields of each record, and the parameters of each estimator, by tag."""
    return {
        "records": {tag: sorted(f.name for f in fields(class_of(tag, RECORDS))) for tag in RECORDS},
        "estimators": {tag: sorted(class_of(tag, SAVED)().get_params()) for tag in SAVED},
    }


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/layout.json")), ids=lambda path: path.parent.name
)
def test_no_released_tag_or_field_changes_without_a_migration(path):
    released, present = json.loads(path.read_text()), layout()
    for estimator, parameters in released["estimators"].items():
        manifest = {
            "version": int(path.parent.name),
            "estimator": estimator,
            "parameters": dict.fromkeys(parameters),
            "fitted": {},
            "records": [
                {"type": tag, "fields": dict.fromkeys(names)}
                for tag, names in released["records"].items()
            ],
        }
        migrate(manifest, [])
        assert sorted(manifest["parameters"]) == present["estimators"][manifest["estimator"]]
        for record in manifest["records"]:
            assert sorted(record["fields"]) == present["records"][record["type"]]


def test_a_field_added_without_a_migration_stops_released_files_opening(monkeypatch):
    monkeypatch.setitem(RECORDS, "Uniform", RECORDS["InverseDistance"])  # it has a default power
    with pytest.raises(nk.InputError, match="wrong fields"):
        nk.load(RELEASED / "1" / "knn.nearkin")


def test_a_released_model_still_knows_how_its_file_was_written(tmp_path):
    # Without the model's record, neither the day of 03/01/2024 nor these columns would be known.
    (tmp_path / "new.csv").write_text("4,5;1;red;True;03/01/2024;case 99\n")
    path = RELEASED / "1" / "from-file.nearkin"
    run("predict", path, tmp_path / "new.csv", "-o", tmp_path / "out.csv")
    row = {"size": 4.5, "count": 1, "colour": "red", "member": True, "joined": "2024-01-03"}
    written = pd.read_csv(tmp_path / "out.csv").filter(like="p_")
    assert_allclose(written, nk.load(path).predict_proba([row]), atol=1e-4)


if __name__ == "__main__":
    folder, expected = RELEASED / str(FORMAT_VERSION), {}
    folder.mkdir(parents=True)
    for name, estimator in ESTIMATORS.items():
        model = fitted(estimator, *mixed_table(N_ROWS))
        model.name_rows(range(1, N_ROWS + 1), [f"case {row}" for row in range(N_ROWS)], "case")
        nk.save(model, folder / f"{name}.nearkin")
        weights = explained_weights(model).round(10).tolist()
        expected[name] = {"answers": answers(model, QUERIES).tolist(), "weights": weights}
    (folder / "layout.json").write_text(json.dumps(layout()) + "\n")
    (folder / "answers.json").write_text(json.dumps(expected) + "\n")
