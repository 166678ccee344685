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


class Counted(GaussianNB):
    fits, stop_at, error = 0, None, KeyboardInterrupt

    def fit(self, X, y):
        Counted.fits += 1
        if Counted.fits == Counted.stop_at:
            raise Counted.error
        return super().fit(X, y)


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(stop_at=None, **changes):
        monkeypatch.setattr(Counted, "fits", 0)
        monkeypatch.setattr(Counted, "stop_at", stop_at)
        usual = {"models": Counted(), "datasets": blobs(), "cv": 5, "resume": tmp_path / "folds"}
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
        {"models": Counted(var_smoothing=0.1)},
        {"cv": KFold(5, shuffle=True, random_state=1)},
        {"scoring": "matthews_corrcoef"},
    ],
)
def test_nothing_is_reused_after_a_change(run, change):
    run()
    run(**change)
    assert Counted.fits == 5


def test_a_fingerprint_sees_code_closures_and_long_arrays():
    def times(factor):
        return make_pipeline(FunctionTransformer(lambda X: X * factor))

    assert fingerprint(times(2)) == fingerprint(times(2)) != fingerprint(times(3))
    assert fingerprint(lambda X: X + 1) != fingerprint(lambda X: X + 2)
    assert fingerprint(np.eye(100)[50]) != fingerprint(np.eye(100)[51])


def test_what_cannot_be_described_is_never_reused():
    lock = threading.Lock()
    assert fingerprint(lock) != fingerprint(lock)


def test_a_fingerprint_is_the_same_in_another_process():
    script = (
        "from scipy.stats import uniform\n"
        "from nearkin.evaluate.comparison.checkpoint import fingerprint\n"
        "class Model:\n    def fit(self): return {'a', 'b', 'c'}\n"
        "print(fingerprint([Model(), uniform(1, 2), {'x', 'y', 'z'}]))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


def test_another_file_is_neither_trusted_nor_overwritten(run, tmp_path):
    (tmp_path / "folds").write_text("my notes " * 100)
    with pytest.raises(InputError, match="Name another file"):
        run()
    assert (tmp_path / "folds").read_text() == "my notes " * 100
