"""The loops that compare a query's words with each candidate's."""

import numpy as np

from querybag.retrieval.documents import NO_POSITION
from querybag.store.compiled import compiled

TITLE_WORDS = 16  # how many of a title's words are compared with the query one by one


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


@compiled
def distinct_words(
    words: np.ndarray, starts: np.ndarray, lengths: np.ndarray, lexicon: int
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct words of some titles, and for each title its words' places among them, padded with -1."""
    numbers, distinct = np.zeros(lexicon, np.int32), np.empty(len(starts) * TITLE_WORDS, np.int64)
    places, count = np.full((len(starts), TITLE_WORDS), -1, np.int32), 0
    for title in range(len(starts)):
        for step in range(min(lengths[title], TITLE_WORDS)):
            word = words[starts[title] + step]
            if not numbers[word]:
                distinct[count], numbers[word], count = word, count + 1, count + 1
            places[title, step] = numbers[word] - 1
    return distinct[:count], places


@compiled
def pool(values: np.ndarray, weights: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each title, the greatest of its words' values (or 0) and their weighted mean: two rows."""
    pooled = np.zeros((2, len(places)), np.float32)
    for title in range(len(places)):
        total, weight = 0.0, 1e-6
        for place in places[title]:
            if place >= 0:
                pooled[0, title] = max(pooled[0, title], values[place])
                total, weight = total + values[place] * weights[place], weight + weights[place]
        pooled[1, title] = total / weight
    return pooled
