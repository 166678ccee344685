"""The tag under which each class is stored in a model file.

A tag never changes once it is released, so a class may be renamed or moved by editing its line
here. A change to its fields needs an entry in `migrations`.
"""

from pkgutil import resolve_name

from nearkin.errors import InputError

ESTIMATORS = {
    "AdaptiveKNNClassifier": "estimators.adaptive:AdaptiveKNNClassifier",
    "AutoKNNClassifier": "estimators.auto.estimators:AutoKNNClassifier",
    "AutoKNNRegressor": "estimators.auto.estimators:AutoKNNRegressor",
    "FASBIRClassifier": "estimators.fasbir.estimator:FASBIRClassifier",
    "KNNClassifier": "estimators.knn:KNNClassifier",
    "KNNRegressor": "estimators.knn:KNNRegressor",
    "NeighborImputer": "estimators.unsupervised.imputer:NeighborImputer",
    "NeighborOutliers": "estimators.unsupervised.outliers:NeighborOutliers",
    "SimilarRows": "estimators.unsupervised.similar:SimilarRows",
    "ikNNClassifier": "estimators.iknn.estimators:ikNNClassifier",
    "ikNNRegressor": "estimators.iknn.estimators:ikNNRegressor",
}

RECORDS = {
    # Tables
    "Column": "tables.columns:Column",
    "Examples": "tables.examples:Examples",
    "Provenance": "tables.provenance:Provenance",
    "RowNames": "tables.training:RowNames",
    "Schema": "tables.schema:Schema",
    "TextColumn": "tables.texts:TextColumn",
    "VectorAxis": "tables.vectors:VectorAxis",
    "VectorColumn": "tables.vectors:VectorColumn",
    # Views
    "Affine": "views.scaling:Affine",
    "Basis": "views.basis:Basis",
    "Combinations": "views.combined:Combinations",
    "Content": "views.content:Content",
    "Covariance": "views.covariance:Covariance",
    "Cycle": "views.calendar:Cycle",
    "DateGap": "views.calendar:DateGap",
    "LogTails": "views.learned.steps:LogTails",
    "Lookup": "views.encodings:Lookup",
    "Network": "views.learned.steps:Network",
    "Ngrams": "views.ngrams:Ngrams",
    "OneHot": "views.encodings:OneHot",
    "Place": "views.places:Place",
    "Project": "views.view:Project",
    "Projection": "views.content:Projection",
    "Ranks": "views.scaling:Ranks",
    "Select": "views.view:Select",
    "Spelling": "views.spelling:Spelling",
    "Stretch": "views.view:Stretch",
    "TimeIndex": "views.trend.index:TimeIndex",
    "Unscaled": "views.scaling:Unscaled",
    "View": "views.view:View",
    "Warp": "views.learned.steps:Warp",
    "WholeVector": "views.vectors:WholeVector",
    # Guides
    "Appraisal": "estimators.auto.comparables:Appraisal",
    "CategoryPairs": "views.guides.view:CategoryPairs",
    "GuideView": "views.guides.view:GuideView",
    "LogScale": "views.guides.skew:LogScale",
    "Networks": "numerics.networks:Networks",
    "NumberPairs": "views.guides.view:NumberPairs",
    "ObliqueTrees": "views.guides.oblique:ObliqueTrees",
    "Ramps": "numerics.networks:Ramps",
    "ScoreAndTraits": "views.guides.likeness:ScoreAndTraits",
    "Score": "views.guides.view:Score",
    "Trees": "numerics.trees:Trees",
    "Whitened": "views.covariance:Whitened",
    # Rules
    "Band": "rules.band:Band",
    "Closeness": "rules.plain:Closeness",
    "ExactMatch": "rules.plain:ExactMatch",
    "FencedKernel": "rules.exponential:FencedKernel",
    "GaussianCCW": "rules.adaptive:GaussianCCW",
    "Heat": "rules.exponential:ExponentialKernel",
    "InverseDistance": "rules.plain:InverseDistance",
    "Isotonic": "rules.isotonic:Isotonic",
    "LocalGaussian": "rules.adaptive:LocalGaussian",
    "MeanDistance": "rules.adaptive:MeanDistance",
    "Rank": "rules.plain:Rank",
    "Uniform": "rules.plain:Uniform",
    # The member list
    "Calibration": "core.calibration:Calibration",
    "DatedEnsemble": "estimators.auto.periods:DatedEnsemble",
    "Crowds": "core.crowds:Crowds",
    "Ensemble": "core.ensemble:Ensemble",
    "Limit": "core.eligibility:Limit",
    "Member": "core.members:Member",
    "Period": "estimators.auto.periods:Period",
    "Space": "core.members:Space",
    "Widening": "core.horizons:Widening",
    "WidthFactor": "core.widths:WidthFactor",
    "Widths": "core.widths:Widths",
    # What estimators show of their fit
    "ChosenSpace": "estimators.iknn.panels:ChosenSpace",
    "Staleness": "estimators.staleness:Staleness",
    "HeldOutVotes": "estimators.calibrating:HeldOutVotes",
}


def class_of(tag: str, registry: dict[str, str]) -> type:
    """Only the modules that a file needs are imported."""
    if tag not in registry:
        raise ValueError(f"it names the unknown type {tag!r}")
    return resolve_name(f"nearkin.{registry[tag]}")


def tag_of(value: object, registry: dict[str, str]) -> str:
    kind = type(value)
    for tag, home in registry.items():
        if f"nearkin.{home}" == f"{kind.__module__}:{kind.__qualname__}":
            return tag
    raise InputError(f"A model file holds nearkin's estimators, not a {kind.__name__}.")
