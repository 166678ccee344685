import numpy as np
import pytest
from sklearn.metrics import f1_score

from nearkin import InputError
from nearkin.numerics.soft_f1 import SoftF1


def one_hot(labels, n_classes):
    return np.eye(n_classes, dtype=np.float32)[labels].T


@pytest.mark.parametrize(("n_classes", "n_rows"), [(1, 2), (2, 16), (3, 17), (19, 150)])
def test_matches_its_formula(n_classes, n_rows):
    rng = np.random.default_rng(0)
    truth, mass = one_hot(np.arange(n_rows) % n_classes, n_classes), rng.uniform(0.1, 3, n_rows)
    base, *votes = rng.dirichlet(np.ones(n_classes), (4, n_rows)).transpose(0, 2, 1)
    powers = (0.7 * base + 0.3 * np.array(votes)) ** 4
    q = powers / powers.sum(axis=1, keepdims=True)
    expected = (2 * (q * truth) @ mass / (q**2 @ mass + truth @ mass)).mean(axis=1)
    scores = SoftF1(truth, mass)(np.array(votes), 0.3, 0.7 * base)
    np.testing.assert_allclose(scores, expected, atol=3e-4)


def test_is_macro_f1_for_a_unanimous_vote():
    labels, answers = np.random.default_rng(0).integers(3, size=(2, 50))
    judge = SoftF1(one_hot(labels, 3), np.ones(50))
    (score,) = judge(one_hot(answers, 3)[None], 1, np.zeros((3, 50)))
    assert score == pytest.approx(f1_score(labels, answers, average="macro"), abs=1e-6)
    with pytest.raises(InputError, match="same classes and rows"):
        judge(np.zeros((1, 3, 49)), 1, np.zeros((3, 50)))
