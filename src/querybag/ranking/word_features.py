"""How a query's words meet each candidate's."""

import numpy as np

from querybag.ranking.columns import LAYOUT, MATCHES
from querybag.ranking.matching import gram_shares
from querybag.retrieval.documents import LABELS, NO_POSITION, TITLE, Documents
from querybag.retrieval.generation import Statistics
from querybag.store.compiled import compiled, inlined
from querybag.text import terms
from querybag.understanding.interpreter import Wording

_FEATURES = len(MATCHES) + len(LAYOUT)


def word_features(wording: Wording, documents: Documents, rows: np.ndarray, statistics: Statistics) -> np.ndarray:
    """A row for each of `MATCHES`, then of `LAYOUT`."""
    stems, extras = [token.stem for token in wording.tokens], terms.extras(wording.tokens)
    keys = terms.keys_of([*stems, *terms.pairs(wording.tokens), *extras, *[token.stem for token in wording.typed]])
    padded = np.frombuffer(bytearray(f" {' '.join(stems)} ".encode()), np.uint8)
    grams = gram_shares(documents.titles.data, documents.titles.offsets, rows, padded, len(stems))
    numeric, letters = np.array([[token.is_number for token in wording.tokens], [*map(len, stems)]], np.float32)
    found, rarity = documents.find(rows, keys), statistics.rarity(keys)
    return _summarise(*found, grams, documents.lengths.take(rows, 0), rarity, numeric, letters, len(extras))


@inlined
def _total(amounts: np.ndarray, start: int, end: int) -> float:
    total = 1e-9
    for place in range(start, end):
        total += amounts[place]
    return total


@compiled
def _summarise(
    weights: np.ndarray,
    zones: np.ndarray,
    positions: np.ndarray,
    grams: np.ndarray,
    lengths: np.ndarray,
    rarity: np.ndarray,
    numeric: np.ndarray,
    letters: np.ndarray,
    extras: int,
) -> np.ndarray:
    """The terms are the words, their pairs, the extras, and the words as typed.

    A word also gets the weight of its pairs, in `weights` itself: "bathtub" has both words of "bath tub".
    """
    words, prose, summary = len(numeric), 1e-9, np.empty((_FEATURES, len(weights)), np.float32)
    extra, typed = 2 * words - 1, 2 * words - 1 + extras  # where those start
    whole, all_letters = _total(rarity, 0, words), _total(letters, 0, words)
    all_pairs, all_typed = _total(rarity, words, extra), _total(rarity, typed, len(rarity))
    for word in range(words):
        prose += rarity[word] * (1 - numeric[word])
    for row in range(len(weights)):
        cover = in_title = in_labels = in_prose = near = by_grams = missed = numbers = rarest = last_word = labels = 0.0
        bm25 = as_typed = pairs = by_pairs = by_extras = missed_extras = 0.0
        for term in range(words, len(rarity)):
            weight = weights[row, term]
            if term < extra:
                pairs, by_pairs = (
                    pairs + (weight > 0) * rarity[term] / all_pairs,
                    by_pairs + weight * rarity[term] / whole,
                )
            elif term < typed:
                by_extras, missed_extras = by_extras + weight * rarity[term] / whole, missed_extras + (weight == 0)
            else:
                as_typed += weight * rarity[term] / all_typed
        least, placed, first, last = 1.0, 0.0, 1.0 * NO_POSITION, -1.0
        for word in range(words):
            zone = zones[row, word]
            for pair in range(words + max(word - 1, 0), words + min(word + 1, words - 1)):
                weights[row, word], zone = max(weights[row, word], weights[row, pair]), zone | zones[row, pair]
            found, share = 1.0 * (zone > 0), rarity[word] / whole
            nearly = max(grams[row, word] * grams[row, word] * (1.0 - numeric[word]), found)
            bm25, cover = bm25 + weights[row, word] * share, cover + found * share
            in_title += (zone >> TITLE & 1) * share
            in_labels += (zone >> LABELS & 1) * share
            labels += zone >> LABELS & 1
            in_prose += found * rarity[word] * (1 - numeric[word]) / prose
            near, least = near + nearly * share, min(least, nearly)
            by_grams += grams[row, word] * letters[word] / all_letters
            missed, numbers = missed + 1 - found, numbers + (1 - found) * numeric[word]
            rarest = max(rarest, (1 - found) * rarity[word])
            last_word = last_word if numeric[word] else found
            position = 1.0 * positions[row, word]
            if position != NO_POSITION:
                placed, first, last = placed + 1, min(first, position), max(last, position)
        title, absent = lengths[row, TITLE], 1.0 * NO_POSITION
        # Where in the title the words stand matters: "grill cover" ends with what it is.
        between, after = (last - first + 1 - placed, title - 1 - last) if placed else (absent, absent)
        labels /= max(lengths[row, LABELS], 1)
        scores = (bm25, as_typed, pairs, by_pairs, by_extras, least, last_word)
        covers = (cover, in_title, in_labels, in_prose, near, by_grams)
        misses = (-missed, -numbers, -missed_extras, -rarest, placed / max(title, 1))
        layout = (labels, 1.0 * lengths[row, LABELS], 1.0 * title, first, between, after)
        for place, value in enumerate((*scores, *covers, *misses, *layout)):
            summary[place, row] = value
    return summary
