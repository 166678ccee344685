"""C. Perez's way to choose k: 100 stratified 80/20 splits of the unscaled accent table."""

from dataclasses import replace

from sklearn.model_selection import StratifiedShuffleSplit

from nearkin.errors import InputError, notify
from nearkin.estimators.knn import KNNClassifier
from nearkin.evaluate import KChoice, choose_k
from nearkin.evaluate.k_choice.report import k_parts, tests_table
from nearkin.io.datasets import load_bundled
from nearkin.render.document import Document
from nearkin.render.parts import Note, Part
from nearkin.render.text import fixed
from nearkin.studies.claims import Claim, beside_published, claims_table
from nearkin.studies.setting import Setting
from nearkin.studies.sources import HOW_TO_SUPPLY, load_table

KS = range(1, 18)
CLOSE = [1, 5, 7]
MEAN_ACCURACIES = {1: 0.81, 5: 0.80, 7: 0.79, 17: 0.74}
STAND_IN = "wine"


def run(setting: Setting) -> Document:
    parts: list[Part] = []
    try:
        table = load_table(setting, "more", "accent")
    except InputError as error:
        table = load_bundled(STAND_IN)
        instead = f"This run uses scikit-learn's {STAND_IN} table in its place."
        lines = [f"more/accent: {error} {HOW_TO_SUPPLY}", instead]
        notify(" ".join(lines))
        parts.append(Note("Not the published table", lines, warning=True))
    cv = StratifiedShuffleSplit(10 if setting.quick else 100, test_size=0.2, random_state=0)
    choice = choose_k(
        table.X,
        table.y,
        ks=KS,
        cv=cv,
        estimator=KNNClassifier(scale=None),
        n_jobs=setting.n_jobs,
        client=setting.client,
    )
    paired = replace(choice, test="paired")
    claims = _claims(choice, paired)
    if table.name == STAND_IN:
        claims = [Claim(claim.text, None, "It is about the accent table.") for claim in claims]
        parts.append(claims_table(claims))
    else:
        parts += [claims_table(claims), _published(choice)]
    parts += [*k_parts(choice), tests_table(paired, "pairwise-tests-paired")]
    lead = f"k = 1 to {KS[-1]} on {table.name}, unscaled, by accuracy on {choice.method}."
    return Document(setting.titled("Choosing-k study"), lead, parts)


def _claims(choice: KChoice, paired: KChoice) -> list[Claim]:
    least, least_paired = (
        result.p_values.loc[CLOSE, CLOSE].to_numpy().min() for result in (choice, paired)
    )
    means = choice.scores.mean()
    return [
        Claim(
            "k = 1, 5 and 7 are close",
            bool(least >= choice.alpha),
            f"The smallest Holm-adjusted p among them is {least:.2f} by the corrected test, and "
            f"{least_paired:.2f} by the plain paired one.",
        ),
        Claim(
            "k = 5 is a sound choice",
            5 in choice.close_ks,
            f"Its mean is {means[5]:.3f} and the best is {means.max():.3f}, at k = {choice.top_k}. "
            f"Within one standard error of the best: k = {', '.join(map(str, choice.close_ks))}. "
            f"We recommend k = {choice.best_k}.",
        ),
    ]


def _published(choice: KChoice) -> Part:
    means = choice.scores.mean()
    figures = {f"k = {k}": (accuracy, means[k]) for k, accuracy in MEAN_ACCURACIES.items()}
    note = "The published figures are scikit-learn's, which gives a tied vote to the first class."
    return beside_published("Mean accuracy", note, figures, fixed, 3)
