"""How a query's words meet each candidate's."""

import numpy as np

from querybag.ranking.matching import gram_shares
from querybag.retrieval.documents import LABELS, NO_POSITION, TITLE, Documents
from querybag.retrieval.generation import Statistics
from querybag.store.compiled import compiled
from querybag.text import terms
from querybag.understanding.interpreter import Wording

Columns = dict[str, np.ndarray]

_COVER = ("cover", "cover_title", "cover_labels", "cover_prose", "cover_nearly", "cover_grams", "least_word")
_MISSED = ("missed_words", "missed_numbers", "missed_rarest", "last_word", "label_precision")
_LAYOUT = ("title_precision", "title_before", "title_between", "title_after")


def word_features(wording: Wording, documents: Documents, rows: np.ndarray, statistics: Statistics) -> Columns:
    stems = [token.stem for token in wording.tokens]
    groups = (stems, terms.pairs(wording.tokens), terms.extras(wording.tokens), [t.stem for t in wording.typed])
    ends = np.cumsum([len(group) for group in groups]).tolist()
    word, pair, extra, typed = map(slice, [0, *ends], ends)
    keys = terms.keys_of(term for group in groups for term in group)
    rarity = statistics.rarity(keys)
    weights, zones, positions = documents.find(rows, keys)
    padded = np.frombuffer(bytearray(f" {' '.join(stems)} ".encode()), np.uint8)
    grams = gram_shares(documents.titles.data, documents.titles.offsets, rows, padded, len(stems))
    numeric, letters = np.array([[token.is_number for token in wording.tokens], [*map(len, stems)]], np.float32)
    lengths, shares = documents.lengths[rows], rarity / rarity[word].sum()
    summary = _summarise(weights, zones, positions, grams, lengths, rarity, numeric, letters / letters.sum())
    return {
        **dict(zip((*_COVER, *_MISSED, *_LAYOUT), summary, strict=True)),
        "bm25": weights[:, word] @ shares[word],
        "bm25_typed": weights[:, typed] @ _shares(rarity[typed]),
        "pairs": (weights[:, pair] > 0) @ _shares(rarity[pair]),
        "pairs_bm25": weights[:, pair] @ shares[pair],
        "extras_bm25": weights[:, extra] @ shares[extra],
        "missed_extras": -(weights[:, extra] == 0).sum(axis=1),
        "label_length": lengths[:, LABELS],
        "title_length": lengths[:, TITLE],
    }


def _shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / max(float(amounts.sum()), 1e-9)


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
) -> np.ndarray:
    """A row for each name in `_COVER`, `_MISSED` and `_LAYOUT`. The terms are the words, then their pairs.

    A word also gets the weight of its pairs, in `weights` itself: "bathtub" has both words of "bath tub".
    """
    words, whole, prose = len(numeric), 0.0, 1e-9
    for word in range(words):
        whole, prose = whole + rarity[word], prose + rarity[word] * (1 - numeric[word])
    summary = np.empty((len(_COVER) + len(_MISSED) + len(_LAYOUT), len(weights)), np.float32)
    for row in range(len(weights)):
        cover = in_title = in_labels = in_prose = near = by_grams = missed = numbers = rarest = last_word = labels = 0.0
        least, placed, first, last = 1.0, 0.0, 1.0 * NO_POSITION, -1.0
        for word in range(words):
            zone = zones[row, word]
            for pair in range(words + max(word - 1, 0), words + min(word + 1, words - 1)):
                weights[row, word], zone = max(weights[row, word], weights[row, pair]), zone | zones[row, pair]
            found, share = 1.0 * (zone > 0), rarity[word] / whole
            nearly = max(grams[row, word] * grams[row, word] * (1.0 - numeric[word]), found)
            cover += found * share
            in_title += (zone >> TITLE & 1) * share
            in_labels += (zone >> LABELS & 1) * share
            labels += zone >> LABELS & 1
            in_prose += found * rarity[word] * (1 - numeric[word]) / prose
            near, least = near + nearly * share, min(least, nearly)
            by_grams += grams[row, word] * letters[word]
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
        covers = (cover, in_title, in_labels, in_prose, near, by_grams, least)
        misses = (-missed, -numbers, -rarest, last_word, labels)
        for place, value in enumerate((*covers, *misses, placed / max(title, 1), first, between, after)):
            summary[place, row] = value
    return summary
