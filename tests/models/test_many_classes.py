import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin as nk
from tests.cli.running import run


@pytest.mark.parametrize("smoothing", [0.0, 0.3])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0, 1: 50}])
@pytest.mark.parametrize("n_classes", [4, 90])
def test_the_likeliest_classes_are_those_of_all_the_probabilities(
    n_classes, class_weight, smoothing
):
    rng = np.random.default_rng(0)
    table, queries = rng.integers(0, 9, (2, 400, 3)).astype(float)
    table[:3] = queries[:3] = np.nan
    y = np.append(np.arange(n_classes), rng.geometric(0.2, 400 - n_classes) % n_classes)
    model = nk.KNNClassifier(class_weight=class_weight).fit(table, y)
    model.ensemble_ = replace(model.ensemble_, smoothing=smoothing)
    for asked in (queries, None):
        everything = model.predict_proba(asked)
        classes, probabilities = model.predict_top(asked, 7)
        assert_array_equal(model.predict(asked), everything.argmax(axis=1))
        assert_allclose(probabilities, -np.sort(-everything)[:, :7], atol=1e-9)
        assert_allclose(probabilities, np.take_along_axis(everything, classes, 1), atol=1e-9)


def test_a_million_classes_are_predicted_in_little_memory():
    table = np.arange(1e6)[:, None]
    model = nk.KNNClassifier(3).fit(table, np.arange(10**6))
    model.predict(table[:1])
    tracemalloc.start()
    predictions = model.predict(table[::100] + 0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(predictions, np.arange(0, 10**6, 100))
    assert peak < 80e6
    with pytest.raises(nk.InputError, match="plain kNN"):
        nk.ikNNClassifier().fit(table[:10_001], np.arange(10_001))


@pytest.mark.parametrize(("n_classes", "flags", "top"), [(9, ["--top", 3], 3), (10_001, [], 5)])
def test_the_command_writes_the_likeliest_few(tmp_path, n_classes, flags, top):
    table = {"x": np.arange(n_classes, dtype=float)}
    model = nk.KNNClassifier(2, weights="rank").fit(table, np.arange(n_classes))
    nk.save(model, tmp_path / "model")
    (tmp_path / "new.csv").write_text("x\n6.9\n")
    run("predict", tmp_path / "model", tmp_path / "new.csv", "-o", tmp_path / "out.csv", *flags)
    header, row = (line.split(",") for line in (tmp_path / "out.csv").read_text().splitlines())
    assert header[-3:] == [f"prediction_{top}", f"probability_{top}", "unfamiliar"]
    assert row[0:6:2] == ["7", "6", ""]
    assert_allclose(np.array(row[1:6:2], dtype=float), [2 / 3, 1 / 3, 0], atol=1e-4)
