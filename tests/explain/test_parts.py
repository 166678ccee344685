"""A guided model's vote, told as near rows and rows scored alike."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import nearkin as nk
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import Member, Space
from nearkin.explain.vote_parts import NEAR, SCORED_ALIKE
from nearkin.rules import Uniform
from nearkin.views.basis import fit_basis
from nearkin.views.view import View


@pytest.fixture(scope="module", params=["classes", "numbers"])
def guided(request):
    """Steps suit the guide. A plain distance is given a share too, whatever the fit chose."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(701, 6)), columns=list("abcdef"))
    y = np.sign(X["a"]) * np.sign(X["b"] - 0.5) + (X["c"] > 0) + rng.normal(0, 0.2, len(X))
    model = nk.AutoKNNRegressor(0.5)
    if request.param == "classes":
        model, y = nk.AutoKNNClassifier(0.5, class_weight={True: 2}), y > 0.5
    ensemble = model.fit(X[1:], y[1:]).ensemble_
    near = Member(Space(View(fit_basis(ensemble.examples))), Uniform(), 20, 0.4)
    model.ensemble_ = replace(ensemble, members=(*ensemble.members, near), smoothing=0.05)
    return model, model.explain(X[:1])[0]


def test_the_parts_and_the_smoothing_make_up_the_prediction(guided):
    model, why = guided
    assert {part.name for part in why.parts} == {NEAR, SCORED_ALIKE}
    ensemble = model.ensemble_
    spread = why.vote.prior_weight * ensemble.examples.prior
    if is_classifier(model):
        spread *= model.class_weights_
    total = spread + sum(part.share * part.outcome for part in why.parts)
    np.testing.assert_allclose(total, why.values, atol=1e-8)


def test_rows_scored_alike_are_the_guides_voters_and_the_most_similar_are_listed(guided):
    model, why = guided
    (part,) = (part for part in why.parts if part.name == SCORED_ALIKE)
    examples, cells = model.ensemble_.examples, why.query.cells
    guides = tuple(member for member in model.members_ if member.space.is_guide)
    alone = Ensemble(guides, examples, model.class_weights_)
    (run,) = alone.row_weights(Queries(cells[None, :]), 1)
    voters = run.neighbors.indices
    assert part.n_rows == len(voters)
    np.testing.assert_allclose(part.outcome, run.values[0], atol=1e-8)
    scales = why.training.profile.influence / examples.cells.std(axis=0)
    distances = np.linalg.norm((examples.cells[voters] - cells) * scales, axis=1)
    assert part.listed.tolist() == voters[np.argsort(distances)[:6]].tolist()


def test_the_text_says_how_many_rows_each_part_has(guided):
    _, why = guided
    text = " ".join(str(why).split())
    for part in why.parts:
        assert f"{part.share:.0%} of the vote comes from {part.n_rows:,} " in text
        assert f"The 6 most similar of {part.n_rows:,}" in text
    assert f"The other {1 - sum(part.share for part in why.parts):.0%} is spread over all" in text
    assert "Rows scored alike" in why.to_html()
