"""The loops that compare a query's words with each candidate's."""

import numpy as np

from querybag.retrieval.documents import TITLE
from querybag.store.compiled import compiled, prefetch
from querybag.store.tallies import hash_table, slot_of

TITLE_WORDS = 16  # how many of a title's words are compared with the query one by one


@compiled
def gram_shares(titles: np.ndarray, offsets: np.ndarray, rows: np.ndarray, query: np.ndarray, words: int) -> np.ndarray:
    """For each row and query word, the share of the word's byte trigrams that the title has.

    Titles and the query are stems with a space around each.
    """
    slots, asked = np.zeros(1 << 13, np.int16), np.empty(len(query) - 2, np.int64)
    for at in range(len(asked)):
        asked[at] = (query[at] * 1021 + query[at + 1] * 89 + query[at + 2] * 4099) & 8191
        slots[asked[at]] = at % 2**14 + 1
    seen, shares = np.zeros(len(query), np.int32), np.zeros((len(rows), words), np.float32)
    for row in rows:
        prefetch(offsets, row)
    for row in rows:
        prefetch(titles, offsets[row])
        prefetch(titles, offsets[row + 1])
    for candidate, row in enumerate(rows, 1):
        title = titles[offsets[row] : offsets[row + 1]]
        for at in range(len(title) - 2):
            gram = (title[at] * 1021 + title[np.uint64(at + 1)] * 89 + title[np.uint64(at + 2)] * 4099) & 8191
            seen[np.uint16(slots[np.uint64(gram)])] = candidate
        word, start, found = 0, 0, 0
        for at in range(len(query) - 1):
            if query[at + 1] == 32:
                shares[candidate - 1, word] = found / (at - start)
                word, start, found = word + 1, at + 1, 0
            else:
                found += seen[slots[asked[at]]] == candidate
    return shares


@compiled
def distinct_words(
    words: np.ndarray, offsets: np.ndarray, lengths: np.ndarray, terms: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The terms of some titles' distinct words, and for each title its words' places among them, padded with -1."""
    for row in rows:
        prefetch(offsets, row)
        prefetch(lengths, row * lengths.shape[1])
    for row in rows:
        prefetch(words, offsets[row])
    slots, distinct = hash_table(len(rows) * TITLE_WORDS), np.empty(len(rows) * TITLE_WORDS, np.int64)
    places, count = np.full((len(rows), TITLE_WORDS), -1, np.int32), 0
    for title, row in enumerate(rows):
        for step in range(min(lengths[row, TITLE], TITLE_WORDS)):
            word = words[offsets[row] + step]
            slot = slot_of(slots, distinct, word)
            if not slots[slot]:
                distinct[count], slots[slot], count = word, count + 1, count + 1
                prefetch(terms, word)
            places[title, step] = slots[slot] - 1
    for place in range(count):
        distinct[place] = terms[distinct[place]]
    return distinct[:count], places


@compiled
def pool(values: np.ndarray, weights: np.ndarray, places: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """For each title, the greatest of its words' values (or 0) and their weighted mean: two rows.

    A word with no weight has its title's `unknown` value.
    """
    pooled = np.zeros((2, len(places)), np.float32)
    for title in range(len(places)):
        total, weight = 1e-6 * unknown[title], 1e-6
        for place in places[title]:
            if place >= 0:
                pooled[0, title] = max(pooled[0, title], values[place] if weights[place] else unknown[title])
                total, weight = total + values[place] * weights[place], weight + weights[place]
        pooled[1, title] = total / weight
    return pooled
