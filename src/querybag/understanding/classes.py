"""Equivalence classes of the known queries, each led by its canonical query."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.bags.bags import Bags
from querybag.store.lists import Lists
from querybag.store.vectors import BLOCK
from querybag.understanding.equivalence import Pairs, bar

LEADING_DOCUMENTS, LEADING_QUERIES = 2, 6  # a query is compared with the heaviest queries of its heaviest documents
MAX_POOLED = 30
POOLED_SHARE = 0.5  # what another member's evidence is worth, beside the query's own


@dataclass(frozen=True)
class Classes:
    canonical: np.ndarray  # per known query; itself if it leads its class
    members: Lists  # canonical query -> itself, then the others by their votes; weighted by their similarity to it

    @classmethod
    def of(cls, bags: Bags, pairs: np.ndarray, similarity: np.ndarray) -> Self:
        """Each query joins the most similar leader that stands above it. So no chain joins unlike queries."""
        order = np.lexsort((-bags.votes, ~bags.public))
        standing = np.argsort(order)
        upper, lower = order[np.sort(standing[pairs], axis=1)].T
        canonical, weights = np.arange(len(bags)), np.ones(len(bags))
        for pair in np.lexsort((-similarity, standing[lower])).tolist():
            leader, follower = upper[pair], lower[pair]
            if canonical[leader] == leader and canonical[follower] == follower:
                canonical[follower], weights[follower] = leader, similarity[pair]
        return cls(canonical, Lists.of(canonical[order], order, weights[order], (len(bags), len(bags))))

    def pool(self, own: list[int]) -> dict[int, float]:
        """The rows whose evidence counts for a query that has the rows `own`, and how much of it."""
        mates = (self.members[self.canonical[row]][0][:MAX_POOLED].tolist() for row in own)
        return {mate: POOLED_SHARE for rows in mates for mate in rows} | dict.fromkeys(own, 1.0)


def equivalent_pairs(
    bags: Bags, vectors: np.ndarray, signatures: np.ndarray, languages: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of known queries that pass the bar, and their similarities."""
    pairs = _candidates(bags, signatures)
    left, right = pairs.T
    pairs = pairs[(signatures[left, 1] == signatures[right, 1]) & (languages[left] == languages[right])]
    roots, found = bags.members.matrix().sqrt(), [np.empty(0)]
    for start in range(0, len(pairs), BLOCK):
        left, right = pairs[start : start + BLOCK].T
        compared = Pairs(
            np.einsum("ij,ij->i", bags.centroids[left], bags.centroids[right]),
            roots[left].multiply(roots[right]).sum(axis=1),
            np.minimum(bags.votes[left], bags.votes[right]),
            np.einsum("ij,ij->i", vectors[left], vectors[right]),
            signatures[left] == signatures[right],
        )
        found.append(compared.similarity())
    similarity = np.concatenate(found)
    passed = similarity >= bar(bags.specificity[pairs].max(axis=1))
    return pairs[passed], similarity[passed]


def _candidates(bags: Bags, signatures: np.ndarray) -> np.ndarray:
    """A few pairs for each query: those that share a leading document, and those that share their letters."""
    members, holders = bags.members.leading(LEADING_DOCUMENTS), bags.holders.leading(LEADING_QUERIES)
    sharing = (members.matrix().sign() @ holders.matrix().sign()).nonzero()
    order = np.argsort(-bags.votes, kind="stable")
    _, first, groups = np.unique(signatures[order, 0], return_index=True, return_inverse=True)
    left, right = np.hstack([sharing, [order, order[first][groups]]]).astype(np.int64)
    codes = np.unique((np.minimum(left, right) * len(bags) + np.maximum(left, right))[left != right])
    return np.stack(np.divmod(codes, max(len(bags), 1)), axis=1)
