from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

import nearkin as nk

ESTIMATORS = [
    nk.KNNClassifier(),
    nk.KNNRegressor(),
    nk.AdaptiveKNNClassifier(),
    nk.FASBIRClassifier(8),
    nk.ikNNClassifier(),
    nk.ikNNRegressor(),
    nk.AutoKNNClassifier(effort=0.1),
    nk.AutoKNNRegressor(effort=0.1),
    nk.VDMEncoder(),
    nk.SimilarRows(),
    nk.NeighborImputer(),
    nk.NeighborOutliers(),
    nk.NeighborGraph(),
]


def expected_failures(estimator):
    if not has_fit_parameter(estimator, "sample_weight"):
        return {}
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, "weights are relative, not repeats")


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)
