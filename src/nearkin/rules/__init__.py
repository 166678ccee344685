"""A rule gives each neighbour a weight. Rules know nothing of how the neighbours were found."""

from nearkin.rules.neighbors import Neighbors, Rule
from nearkin.rules.plain import WEIGHTS, Closeness, InverseDistance, Rank, Uniform

__all__ = ["WEIGHTS", "Closeness", "InverseDistance", "Neighbors", "Rank", "Rule", "Uniform"]
