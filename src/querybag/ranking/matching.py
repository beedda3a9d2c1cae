"""The loops that compare a query's words with each candidate's."""

import numpy as np

from querybag.retrieval.documents import NO_POSITION
from querybag.store.compiled import compiled


@compiled
def find_terms(
    terms: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    zones: np.ndarray,
    positions: np.ndarray,
    rows: np.ndarray,
    wanted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row and wanted term, its weight, zones and title position. A row's terms are sorted."""
    shape = (len(rows), len(wanted))
    found = np.zeros(shape, np.float32), np.zeros(shape, np.uint8), np.full(shape, NO_POSITION, np.int32)
    for candidate in range(len(rows)):
        end = offsets[rows[candidate] + 1]
        for column in range(len(wanted)):
            low, high = offsets[rows[candidate]], end
            while low < high:
                middle = (low + high) >> 1
                if terms[middle] < wanted[column]:
                    low = middle + 1
                else:
                    high = middle
            if low < end and terms[low] == wanted[column]:
                found[0][candidate, column] = weights[low]
                found[1][candidate, column] = zones[low]
                found[2][candidate, column] = positions[low]
    return found


@compiled
def gram_shares(titles: np.ndarray, offsets: np.ndarray, rows: np.ndarray, query: np.ndarray, words: int) -> np.ndarray:
    """For each row and query word, the share of the word's byte trigrams that the title has.

    Titles and the query are stems with a space around each.
    """
    seen = np.zeros(1 << 13, np.int32)
    shares = np.zeros((len(rows), words), np.float32)
    for candidate in range(len(rows)):
        for at in range(offsets[rows[candidate]], offsets[rows[candidate] + 1] - 2):
            seen[(titles[at] * 1021 + titles[at + 1] * 89 + titles[at + 2] * 4099) & 8191] = candidate + 1
        word, start, found = 0, 0, 0
        for at in range(len(query) - 1):
            if query[at + 1] == 32:
                shares[candidate, word] = found / (at - start)
                word, start, found = word + 1, at + 1, 0
            elif seen[(query[at] * 1021 + query[at + 1] * 89 + query[at + 2] * 4099) & 8191] == candidate + 1:
                found += 1
    return shares
