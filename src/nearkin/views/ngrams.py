"""Texts as TF-IDF weights of the runs of letters in their words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearkin.arrays import Floats, Ints
from nearkin.tables.names import folded

READ_CHARACTERS = 2_000
"""How much of each text is read."""

_LENGTHS = (2, 4)
_BUCKETS = 2**20
_MOST_NGRAMS = 2**15
_BLOCK_CHARACTERS = 2**20
_TOKEN = r"\w+|[^\w\s]"


@dataclass(frozen=True, eq=False)
class Ngrams:
    """The n-grams are hashed, so that the record is two arrays and holds no word."""

    buckets: Ints
    idf: Floats

    def __post_init__(self) -> None:
        within = (self.buckets >= 0) & (self.buckets < _BUCKETS)
        if self.idf.shape != within.shape or not (within.all() and np.isfinite(self.idf).all()):
            raise ValueError("its texts are inconsistent")

    def rows(self, texts: Sequence[str]) -> sparse.csr_matrix:
        """Each of unit length, or zero if it has no n-gram that training had."""
        return sparse.vstack(
            [self._weighted(hashed_ngrams(block)) for block in blocks(texts)], "csr"
        )

    def _weighted(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        from sklearn.preprocessing import normalize

        weights = counts[:, self.buckets].sorted_indices()
        weights.data = (1 + np.log(weights.data)) * self.idf.astype(np.float32)[weights.indices]
        return normalize(weights, copy=False) if weights.nnz else weights


def fit_ngrams(texts: Sequence[str]) -> tuple[Ngrams, sparse.csr_matrix]:
    """The commonest n-grams of those in two texts or more, and the texts' own rows."""
    counts = sparse.vstack([hashed_ngrams(block) for block in blocks(texts)], "csr")
    frequencies = np.bincount(counts.indices)
    shared = np.flatnonzero(frequencies > 1)
    buckets = np.sort(shared[np.argsort(-frequencies[shared], kind="stable")[:_MOST_NGRAMS]])
    ngrams = Ngrams(buckets, 1 + np.log((1 + len(texts)) / (1 + frequencies[buckets])))
    return ngrams, ngrams._weighted(counts)


def read_lengths(texts: Sequence[str]) -> Ints:
    return np.minimum(np.fromiter(map(len, texts), np.int64, len(texts)), READ_CHARACTERS)


def blocks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    starts = np.unique(np.cumsum(read_lengths(texts)) // _BLOCK_CHARACTERS, return_index=True)[1]
    return (texts[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True))


def hashed_ngrams(
    texts: Sequence[str], buckets: int = _BUCKETS, signed: bool = False
) -> sparse.csr_matrix:
    """Words repeat, so each distinct one is cut into n-grams once."""
    # Imported here, so that models without text do not wait for it.
    from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

    words = CountVectorizer(preprocessor=_prepared, token_pattern=_TOKEN, dtype=np.float32)
    # The extra text keeps the vocabulary from being empty, which scikit-learn refuses.
    word_counts = words.fit_transform([*texts, "x"])[:-1]
    hashing = HashingVectorizer(
        analyzer="char_wb",
        ngram_range=_LENGTHS,
        n_features=buckets,
        alternate_sign=signed,
        norm=None,
        dtype=np.float32,
    )
    return word_counts @ hashing.transform(words.get_feature_names_out())


def _prepared(text: str) -> str:
    return folded(text[:READ_CHARACTERS].encode(errors="replace").decode())
