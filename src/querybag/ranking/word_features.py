"""How a query's words meet each candidate's."""

import numpy as np

from querybag.ranking.matching import find_terms, gram_shares
from querybag.retrieval.documents import LABELS, NO_POSITION, TITLE, Documents
from querybag.retrieval.generation import Statistics
from querybag.text import terms
from querybag.understanding.interpreter import Wording

Columns = dict[str, np.ndarray]


def word_features(wording: Wording, documents: Documents, rows: np.ndarray, statistics: Statistics) -> Columns:
    stems = [token.stem for token in wording.tokens]
    groups = (stems, terms.pairs(wording.tokens), terms.extras(wording.tokens), [t.stem for t in wording.typed])
    ends = np.cumsum([len(group) for group in groups]).tolist()
    word, pair, extra, typed = map(slice, [0, *ends], ends)
    keys = terms.keys_of(term for group in groups for term in group)
    rarity = statistics.rarity(keys)
    weights, zones, positions = find_terms(
        documents.terms, documents.term_offsets, documents.weights, documents.zones, documents.positions, rows, keys
    )
    for side in (slice(0, len(stems) - 1), slice(1, len(stems))):  # "bathtub" has both words of "bath tub"
        np.maximum(weights[:, side], weights[:, pair], out=weights[:, side])
        zones[:, side] |= zones[:, pair]

    found, missed = weights > 0, weights == 0
    shares = rarity / rarity[word].sum()
    numeric = np.array([token.is_number for token in wording.tokens], np.float32)
    letters = np.array([len(stem) for stem in stems], np.float32)
    padded = np.frombuffer(bytearray(f" {' '.join(stems)} ".encode()), np.uint8)
    grams = gram_shares(documents.titles.data, documents.titles.offsets, rows, padded, len(stems))
    nearly = np.maximum(grams**2 * (1 - numeric), found[:, word])
    in_labels = (zones[:, word] & (1 << LABELS)) > 0
    return {
        "bm25": weights[:, word] @ shares[word],
        "bm25_typed": weights[:, typed] @ _shares(rarity[typed]),
        "pairs": found[:, pair] @ _shares(rarity[pair]),
        "pairs_bm25": weights[:, pair] @ shares[pair],
        "extras_bm25": weights[:, extra] @ shares[extra],
        "cover": found[:, word] @ shares[word],
        "cover_title": (zones[:, word] & (1 << TITLE)) @ shares[word],
        "cover_labels": in_labels @ shares[word],
        "cover_prose": found[:, word] @ _shares(rarity[word] * (1 - numeric)),
        "cover_nearly": nearly @ shares[word],
        "cover_grams": grams @ _shares(letters),
        "least_word": nearly.min(axis=1),
        "last_word": found[:, len(stems) - 1 - int(numeric[::-1].argmin())],
        "missed_words": -missed[:, word].sum(axis=1),
        "missed_numbers": -(missed[:, word] @ numeric),
        "missed_extras": -missed[:, extra].sum(axis=1),
        "missed_rarest": -(missed[:, word] * rarity[word]).max(axis=1),
        "label_precision": in_labels.sum(axis=1) / np.maximum(documents.lengths[rows, LABELS], 1),
        "label_length": documents.lengths[rows, LABELS],
        **_title_layout(positions[:, word], documents.lengths[rows, TITLE]),
    }


def _title_layout(positions: np.ndarray, lengths: np.ndarray) -> Columns:
    """Where in the title the query's words stand: "grill cover" ends with what it is."""
    placed = positions != NO_POSITION
    count, first, last = placed.sum(axis=1), positions.min(axis=1), np.where(placed, positions, -1).max(axis=1)
    return {
        "title_precision": count / np.maximum(lengths, 1),
        "title_length": lengths,
        "title_before": first,
        "title_between": np.where(count, last - first + 1 - count, NO_POSITION),
        "title_after": np.where(count, lengths - 1 - last, NO_POSITION),
    }


def _shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / max(float(amounts.sum()), 1e-9)
