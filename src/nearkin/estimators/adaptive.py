"""kNN with one of six adaptive rules."""

from dataclasses import KW_ONLY, dataclass

from nearkin.core.members import Member, Space
from nearkin.errors import InputError, check_choice, check_number
from nearkin.estimators.base import NeighborClassifier
from nearkin.estimators.single import SingleMemberModel
from nearkin.rules import InverseDistance, Rule, Uniform
from nearkin.rules.adaptive import GaussianCCW, LocalGaussian, MeanDistance, point_radii
from nearkin.tables.examples import Examples
from nearkin.tables.wild import tame
from nearkin.views.basis import fit_basis
from nearkin.views.view import View

RULES = (
    "inverse_distance",
    "gaussian_ccw",
    "local_gaussian",
    "point_radii",
    "mean_distance",
    "fuzzy",
)
_RULES_THAT_SEE_LABELS = ("gaussian_ccw", "point_radii", "mean_distance")


@dataclass(eq=False, repr=False)
class AdaptiveKNNClassifier(NeighborClassifier, SingleMemberModel):
    """kNN whose vote adapts to the neighbours' distances or to the shape of their classes.

    Parameters
    ----------
    n_neighbors : int or "auto"
    rule : str
        "inverse_distance", "gaussian_ccw", "local_gaussian", "point_radii", "mean_distance" or
        "fuzzy". docs/adaptive.md gives their formulas.
    m : float
        The fuzzy rule's exponent, above 1: a neighbour weighs d ** (−2 / (m − 1)).
    p : float
        The Minkowski order, at least 1.

    See `NeighborModel` for the other parameters.

    Examples
    --------
    >>> model = AdaptiveKNNClassifier(2, scale=None).fit([[0], [3]], ["a", "b"])
    >>> model.predict_proba([[1]]).round(2)
    array([[0.8, 0.2]])
    """

    n_neighbors: int | str = 5
    _: KW_ONLY
    rule: str = "fuzzy"
    m: float = 2.0
    p: float = 2
    scale: str | None = "standard"
    encode: str = "vdm"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("rule", self.rule, RULES)
        check_number("p", self.p, 1)
        check_number("m", self.m, 1, 1e6)
        if self.m == 1:
            raise InputError("m=1 is not valid. Use a number above 1.")

    def _member_sees_labels(self, examples: Examples) -> bool:
        return self.rule in _RULES_THAT_SEE_LABELS or super()._member_sees_labels(examples)

    def _member(self, examples: Examples) -> Member:
        view = View(fit_basis(examples, scale=self.scale, encode=self.encode))
        radii = None
        if self.rule == "point_radii":
            radii = point_radii(view.points(examples.cells), examples.targets, self.p, self.n_jobs)
        space = Space(view, p=float(self.p), radii=radii, name="all columns")
        return Member(space, self._fit_rule(view, examples), 1)

    def _fit_rule(self, view: View, examples: Examples) -> Rule:
        labels, mass, n_classes = examples.targets, examples.mass, examples.n_classes
        match self.rule:
            case "inverse_distance":
                return InverseDistance()
            case "fuzzy":
                return InverseDistance(2 / (self.m - 1))
            case "point_radii":
                return Uniform()
        points = view.points(tame(examples).cells)
        if self.rule == "local_gaussian":
            return LocalGaussian.fit(points, mass)
        if self.rule == "gaussian_ccw":
            return GaussianCCW.fit(points, labels, mass, n_classes)
        return MeanDistance.fit(points, labels, mass, n_classes, self.p)
