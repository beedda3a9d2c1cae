"""The loops that compare a query's words with each candidate's."""

import numpy as np

from querybag.store.compiled import compiled

TITLE_WORDS = 16  # how many of a title's words are compared with the query one by one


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
