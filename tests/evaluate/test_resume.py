import os
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from nearkin import InputError, compare
from nearkin.evaluate.comparison.checkpoint import fingerprint
from tests.evaluate.tables import blobs

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")


class Counted:
    """Counts the fits of GaussianNB, which stays scikit-learn's own class."""

    fits, stop_at, error, real_fit = 0, None, KeyboardInterrupt, GaussianNB.fit

    def fit(self, X, y):
        Counted.fits += 1
        if Counted.fits == Counted.stop_at:
            raise Counted.error
        return Counted.real_fit(self, X, y)


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(stop_at=None, **changes):
        monkeypatch.setattr(Counted, "fits", 0)
        monkeypatch.setattr(Counted, "stop_at", stop_at)
        monkeypatch.setattr(GaussianNB, "fit", Counted.fit)
        usual = {"models": GaussianNB(), "datasets": blobs(), "cv": 5, "resume": tmp_path / "folds"}
        return compare(**usual | changes)

    return run


def test_an_interrupted_run_does_only_what_is_left(run):
    with pytest.raises(KeyboardInterrupt):
        run(stop_at=4)
    resumed = run()
    assert Counted.fits == 2
    fresh = run(resume=None)
    pd.testing.assert_frame_equal(*(r.scores.filter(regex="(?<!time)$") for r in (resumed, fresh)))
    np.testing.assert_equal(resumed.curves, fresh.curves)


def test_a_failed_fold_is_tried_again(run, monkeypatch):
    monkeypatch.setattr(Counted, "error", MemoryError)
    assert len(run(stop_at=2).failures) == 1
    assert run().failures.empty
    assert Counted.fits == 1


def one_cell_changed():
    X, y = blobs()
    X.iloc[30, 1] += 1e-9
    return X, y


@pytest.mark.parametrize(
    "change",
    [
        {"datasets": one_cell_changed()},
        {"datasets": (blobs()[0], np.char.upper(blobs()[1]))},
        {"models": GaussianNB(var_smoothing=0.1)},
        {"cv": KFold(5, shuffle=True, random_state=1)},
        {"scoring": "matthews_corrcoef"},
    ],
)
def test_nothing_is_reused_after_a_change(run, change):
    run()
    run(**change)
    assert Counted.fits == 5


def helper(X):
    return X


def prepare(X):
    return helper(X)


def test_an_edit_to_what_a_users_model_calls_takes_effect(run, monkeypatch):
    model = make_pipeline(FunctionTransformer(prepare), GaussianNB())
    before = run(models=model).means().iloc[0, 0]
    monkeypatch.setitem(globals(), "helper", lambda X: np.sin(1e6 * X))
    assert run(models=model).means().iloc[0, 0] > before + 0.1


def test_a_fingerprint_sees_library_functions_and_long_arrays():
    log, root = (fingerprint(FunctionTransformer(f)) for f in (np.log, np.sqrt))
    assert fingerprint(FunctionTransformer(np.log)) == log != root
    assert fingerprint(np.eye(100)[50]) != fingerprint(np.eye(100)[51])


@pytest.mark.parametrize("value", [threading.Lock(), lambda X: X, prepare, Counted(), Counted])
def test_what_is_not_a_librarys_has_no_fingerprint(value):
    assert fingerprint(FunctionTransformer(kw_args={"extra": value})) is None


def test_a_fingerprint_is_the_same_in_another_process():
    script = (
        "from scipy.stats import uniform\n"
        "from nearkin.evaluate.comparison.checkpoint import fingerprint\n"
        "from nearkin import KNNClassifier\n"
        "print(fingerprint([KNNClassifier(), uniform(1, 2)]))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
    assert len(first) > 32


def test_another_file_is_neither_trusted_nor_overwritten(run, tmp_path):
    (tmp_path / "folds").write_text("my notes " * 100)
    with pytest.raises(InputError, match="Name another file"):
        run()
    assert (tmp_path / "folds").read_text() == "my notes " * 100
