"""Each term's documents: a generation's own, and those that were added since."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from querybag.retrieval.documents import Documents
from querybag.store.columns import Lookup
from querybag.store.lists import Lists, among, union


@dataclass(frozen=True)
class Postings:
    numbers: Lookup  # term -> its list
    lists: Lists
    late_terms: np.ndarray  # ascending, and within a term by row
    late_rows: np.ndarray

    @classmethod
    def of(cls, documents: Documents) -> Self:
        numbers = Lookup.of_rows(union(documents.terms))
        lists = Lists.of(numbers[documents.terms], _rows(documents), documents.weights, (len(numbers), len(documents)))
        return cls(numbers, lists, *(np.empty(0, kind) for kind in (np.int64, np.int32)))

    def adding(self, documents: Documents, first_row: int) -> Postings:
        order = np.argsort(documents.terms, kind="stable")
        places = self.late_terms.searchsorted(documents.terms[order], "right")
        return replace(
            self,
            late_terms=np.insert(self.late_terms, places, documents.terms[order]),
            late_rows=np.insert(self.late_rows, places, _rows(documents)[order] + first_row),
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

    def late(self, terms: np.ndarray) -> np.ndarray:
        """The rows that were added since and have any of some terms, once for each."""
        return np.concatenate([self.late_rows[span] for span in self._late(terms)])

    def _late(self, terms: np.ndarray) -> list[slice]:
        return list(
            map(slice, *(self.late_terms.searchsorted(terms, side).tolist() for side in ("left", "right")), strict=True)
        )


def _rows(documents: Documents) -> np.ndarray:
    return np.repeat(np.arange(len(documents), dtype=np.int32), np.diff(documents.term_offsets))
