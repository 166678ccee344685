import io
import json
import os
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import nearkin as nk
from nearkin.persist import model_file
from nearkin.persist.registry import RECORDS
from nearkin.views.view import Select
from tests.models.estimators import answers, each_estimator, fitted, mixed_table

X, CLASSES, AMOUNT = mixed_table()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.nearkin"
    model = nk.FASBIRClassifier(3).fit(X, CLASSES)
    nk.save(model, path)
    return path, model.predict_proba(X)


def entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(contents, path, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


def resealed(contents, manifest, path):
    """A file with a changed manifest and a checksum that matches it."""
    text = json.dumps(manifest).encode()
    arrays = [np.load(io.BytesIO(data)) for name, data in contents.items() if name.endswith("npy")]
    return zipped(contents | {"model.json": text, "sha256": model_file._digest(text, arrays)}, path)


@each_estimator
def test_a_loaded_model_is_the_saved_one(model, tmp_path):
    model = fitted(model, X, CLASSES, AMOUNT, sample_weight=np.arange(len(X)) % 3)
    nk.save(model, tmp_path / "a")
    loaded = nk.load(tmp_path / "a")
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert vars(loaded).keys() == vars(model).keys()
    assert_array_equal(answers(loaded, X), answers(model, X))
    nk.save(loaded, tmp_path / "b")
    assert entries(tmp_path / "b").keys() == entries(tmp_path / "a").keys()


def test_relevance_is_stored_and_checked(tmp_path):
    model = nk.AutoKNNRegressor(effort=0.1).fit(X, AMOUNT)
    nk.save(model, tmp_path / "m")
    loaded = nk.load(tmp_path / "m")
    assert loaded.column_relevance_ == model.column_relevance_
    assert_array_equal(loaded.unfamiliar(X), model.unfamiliar(X))
    assert "indexes" not in vars(loaded.ensemble_)
    contents = entries(tmp_path / "m")
    manifest = json.loads(contents["model.json"]) | {"relevance": {"array": 0}}
    with pytest.raises(nk.InputError, match="damaged"):
        nk.load(resealed(contents, manifest, tmp_path / "m"))


@pytest.mark.parametrize("labels", [[False, True], [3, 7], [1.0, 2.0], ["007", "é"]])
def test_classes_and_odd_parameters_keep_their_types(labels, tmp_path):
    params = {"class_weight": {labels[0]: 2}, "p": np.inf, "categorical": pd.Index(["a"])}
    model = nk.KNNClassifier(1, **params).fit(pd.DataFrame({"a": [0, 1]}), labels)
    nk.save(model, tmp_path / "m")
    loaded = nk.load(tmp_path / "m")
    assert repr(loaded.predict(pd.DataFrame({"a": [0, 1]})).tolist()) == repr(labels)
    assert (loaded.class_weight, loaded.p) == ({labels[0]: 2}, np.inf)


def test_what_the_model_does_not_use_is_not_stored(tmp_path):
    table = pd.DataFrame({"n": [1, 2, 3], "same": "CONSTANT", "c": ["x", "y", "REMOVED"]})
    nk.save(nk.KNNClassifier().fit(table, list("abc"), sample_weight=[1, 1, 0]), tmp_path / "m")
    assert b"CONSTANT" not in (tmp_path / "m").read_bytes()
    assert b"REMOVED" not in (tmp_path / "m").read_bytes()


def test_only_fitted_nearkin_estimators_are_saved(tmp_path):
    with pytest.raises(NotFittedError):
        nk.save(nk.KNNClassifier(), tmp_path / "m")
    with pytest.raises(nk.InputError, match="not a Pipeline"):
        nk.save(make_pipeline(nk.KNNClassifier()).fit(X, CLASSES), tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def fail(descriptor):
        assert os.fstat(descriptor).st_size > 0
        raise OSError(28, "No space left on device")

    (tmp_path / "m").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        nk.save(nk.KNNClassifier().fit(X, CLASSES), tmp_path / "m")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_foreign_files_are_named_as_such(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(nk.KNNClassifier()))
    (tmp_path / "empty").touch()
    zipped({"sheet.xml": "<a/>"}, tmp_path / "zip")
    zipped({"model.json": "[]"}, tmp_path / "other")
    for path in tmp_path.iterdir():
        with pytest.raises(nk.InputError, match="not a nearkin model file"):
            nk.load(path)


def test_a_newer_format_asks_for_an_upgrade(saved, tmp_path):
    contents = entries(saved[0])
    manifest = json.loads(contents["model.json"]) | {"version": model_file.FORMAT_VERSION + 1}
    with pytest.raises(nk.InputError, match="newer than this nearkin"):
        nk.load(resealed(contents, manifest, tmp_path / "m"))


def test_oversized_files_are_refused_before_they_are_unpacked(saved, tmp_path, monkeypatch):
    swollen = entries(saved[0]) | {"0.npy": bytes(2**25)}
    with pytest.raises(nk.InputError, match="times its size"):
        nk.load(zipped(swollen, tmp_path / "m", zipfile.ZIP_DEFLATED))
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with pytest.raises(nk.InputError, match="does not match its shape"):
        nk.load(zipped(entries(saved[0]) | {"0.npy": header.getvalue()}, tmp_path / "m"))
    monkeypatch.setattr(model_file, "MAX_UNPACKED_MODEL_BYTES", 1000)
    with pytest.raises(nk.InputError, match="the limit is"):
        nk.load(saved[0])


def damage(data, rng):
    at, length = rng.integers(len(data)), rng.integers(1, 20)
    flipped = bytes([data[at] ^ 1 << rng.integers(8)])
    return [
        data[:at],
        data[:at] + flipped + data[at + 1 :],
        data[:at] + rng.bytes(length) + data[at + length :],
        data[:at] + data[at + length :],
    ][rng.integers(4)]


def test_a_thousand_damaged_files_are_refused_or_load_unchanged(saved, tmp_path):
    (original, expected), rng, path = saved, np.random.default_rng(0), tmp_path / "m"
    contents, refused = entries(original), 0
    for trial in range(1000):
        if trial % 2:
            path.write_bytes(damage(original.read_bytes(), rng))
        else:
            name = rng.choice(list(contents))
            zipped(contents | {name: damage(contents[name], rng)}, path)
        try:
            loaded = nk.load(path)
        except nk.InputError:
            refused += 1
        else:
            assert_array_equal(loaded.predict_proba(X), expected)
    assert refused > 900


def spoil_examples(**changes):
    def spoil(ensemble):
        changed = {name: f(getattr(ensemble.examples, name)) for name, f in changes.items()}
        return replace(ensemble, examples=replace(ensemble.examples, **changed))

    return spoil


def spoil_space(change):
    def spoil(ensemble):
        member = ensemble.members[0]
        return replace(ensemble, members=(replace(member, space=change(member.space)),))

    return spoil


@pytest.mark.parametrize(
    "spoil",
    [
        spoil_examples(targets=lambda targets: targets + 1),
        spoil_examples(targets=lambda targets: targets[1:]),
        spoil_examples(cells=lambda cells: cells + 100),
        spoil_examples(cells=lambda cells: cells[:, 1:]),
        spoil_examples(cells=lambda cells: cells.astype(np.float32)),
        spoil_examples(mass=lambda mass: -mass),
        spoil_space(lambda space: replace(space, counts=space.counts[1:])),
        spoil_space(lambda s: replace(s, view=replace(s.view, steps=(Select(np.array([99])),)))),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(spoil, saved, tmp_path):
    model = nk.load(saved[0])
    model.ensemble_ = spoil(model.ensemble_)
    nk.save(model, tmp_path / "m")
    with pytest.raises(nk.InputError, match="damaged"):
        nk.load(tmp_path / "m")


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


REFERENCES = st.dictionaries(st.sampled_from(["array", "record", "tuple"]), st.integers(0, 20))
VALUES = st.one_of(st.none(), st.integers(-2, 10**12), st.floats(-2, 9), st.text(max_size=2))


@settings(max_examples=300)
@given(st.data(), VALUES | REFERENCES | st.sampled_from(sorted(RECORDS)))
@pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")
def test_any_manifest_is_refused_or_gives_a_working_model(saved, data, value):
    contents = entries(saved[0])
    manifest = json.loads(contents["model.json"])
    everywhere = list(places(manifest))
    node, key = everywhere[data.draw(st.integers(0, len(everywhere) - 1))]
    node[key] = value
    try:
        probabilities = nk.load(
            resealed(contents, manifest, saved[0].with_name("m"))
        ).predict_proba(X)
    except nk.InputError:
        return
    assert np.allclose(probabilities.sum(axis=1), 1)
