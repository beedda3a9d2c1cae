"""Each term's documents: a generation's own, and those that were added since."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from querybag.retrieval.documents import Documents
from querybag.store.columns import Lookup
from querybag.store.lists import Lists, among


@dataclass(frozen=True)
class Postings:
    numbers: Lookup  # term -> its list
    lists: Lists
    late_terms: np.ndarray  # ascending, and within a term by row
    late_rows: np.ndarray
    late_weights: np.ndarray

    @classmethod
    def of(cls, documents: Documents) -> Self:
        terms, numbers = np.unique(documents.terms, return_inverse=True)
        lists = Lists.of(numbers, _rows(documents), documents.weights, (len(terms), len(documents)))
        return cls(Lookup.of_rows(terms), lists, *(np.empty(0, kind) for kind in (np.int64, np.int32, np.float32)))

    def adding(self, documents: Documents, first_row: int) -> "Postings":
        order = np.argsort(documents.terms, kind="stable")
        places = self.late_terms.searchsorted(documents.terms[order], "right")
        return replace(
            self,
            lists=replace(self.lists, width=first_row + len(documents)),
            late_terms=np.insert(self.late_terms, places, documents.terms[order]),
            late_rows=np.insert(self.late_rows, places, _rows(documents)[order] + first_row),
            late_weights=np.insert(self.late_weights, places, documents.weights[order]),
        )

    def common(self, terms: np.ndarray) -> np.ndarray:
        """The rows that have all of some terms, ascending."""
        rows = self.lists.common(self.numbers[terms])
        if not len(self.late_terms):
            return rows
        late, *others = (self.late_rows[span] for span in self._late(terms))
        for other in others:
            late = late[among(late, other)]
        return np.append(rows, late)

    def total(self, terms: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """For every row, the sum of its terms' weights times their factors."""
        totals = self.lists.total(self.numbers[terms], factors)
        if len(self.late_terms):
            for span, factor in zip(self._late(terms), factors.astype(np.float32), strict=True):
                totals[self.late_rows[span]] += factor * self.late_weights[span]
        return totals

    def _late(self, terms: np.ndarray) -> list[slice]:
        return list(map(slice, *(self.late_terms.searchsorted(terms, side).tolist() for side in ("left", "right"))))


def _rows(documents: Documents) -> np.ndarray:
    return np.repeat(np.arange(len(documents), dtype=np.int32), np.diff(documents.term_offsets))
