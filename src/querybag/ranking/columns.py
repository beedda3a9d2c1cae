"""The ranker's features by name, and the fixed formulas over them that need no training."""

import numpy as np

from querybag.understanding.neighbours import VOTES

# Each group is computed as one block, and stands as one in `NAMES`.
MATCHES = (
    *("bm25", "bm25_typed", "pairs", "pairs_bm25", "extras_bm25", "least_word", "last_word"),
    *("cover", "cover_title", "cover_labels", "cover_prose", "cover_nearly", "cover_grams"),
    *("missed_words", "missed_numbers", "missed_extras", "missed_rarest", "title_precision"),
)
TITLE_WORDS = ("title_word_nearest", "title_words_near", "title_word_sought", "title_words_sought")
WORDS = (*MATCHES, *TITLE_WORDS)
LAYOUT = ("label_precision", "label_length", "title_length", "title_before", "title_between", "title_after")
VECTORS = (
    "cosine",
    "cosine_typed",
    "cosine_corrected",
    "cosine_table",
    "cosine_bridge",
    "cosine_neighbours",
    "cosine_own",
)
HISTORY = ("queries_near", "query_nearest", "popularity", "popularity_recent")
BAGS = (*VOTES, *HISTORY)
AGREEMENT = ("leaders", "leaders_contrast", "spread_topic", "spread_linked", "spread_queries")
INTENT = ("category", "values", "kind", "synonyms")
CONDITIONS = ("excluded", "overpriced")  # what a query rules out is not learned: few logs have enough of it
LINKS = ("linked", "linked_near")
# Each of these is also given as its distance behind the best in the window.
BEHIND = (
    *("title_words_near", "title_word_sought", "title_words_sought"),
    *("formula", "bm25", "cover", "cover_nearly", "cover_grams", "pairs", "title_word_nearest", "leaders"),
    *(*VECTORS, "queries_near", "query_nearest", "spread_queries", "topic_sharp", "linked"),
)
QUERY = ("words", "doubt", "familiarity", "evidence", "nearest_query", "complete", "best_cover", "best_cosine")

LINEAR = (*WORDS, *VECTORS, *BAGS, *AGREEMENT, *LINKS, *INTENT)
# A score can only rise with these. That covers all that feedback feeds, so having none never helps a document.
RISING = (*LINEAR, "formula", *(f"{name}_behind" for name in BEHIND))
NAMES = (*RISING, *CONDITIONS, *LAYOUT, *QUERY)
PLACE = {name: place for place, name in enumerate(NAMES)}

_FAMILIES = {
    "words": (*WORDS, *LAYOUT, "formula"),
    "vectors": VECTORS,
    "feedback": (*BAGS, *LINKS),
    "likeness to the best": AGREEMENT,
    "category": ("category",),
    "entities": ("values", "kind", *CONDITIONS),
    "synonyms": ("synonyms",),
    "kind of query": QUERY,
}
FAMILIES = {  # as an explanation names them
    family: tuple(name for name in NAMES if name.removesuffix("_behind") in own) for family, own in _FAMILIES.items()
}

# A query's own judgments and clicks count under every formula.
_OWN = {"judged": 12.0, "own": 8.0, "own_recent": 16.0, "cosine_own": 6.0}
# One set of weights for every catalog, on the scale of log odds.
TEXT_FORMULA = {
    "bm25": 4.0,
    "cover": 2.0,
    "cover_nearly": 0.4,
    "cover_grams": 0.7,
    "pairs": 1.2,
    "pairs_bm25": 0.8,
    "extras_bm25": 0.8,
    "title_precision": 0.2,
    "title_word_nearest": 1.5,
    "title_words_near": 2.0,
    "cosine_corrected": 4.0,
    "cosine_typed": 0.8,
    "cosine_table": 2.0,
}
FORMULAS = {  # simplest first
    "keyword": _OWN | {"bm25": 8.0, "pairs_bm25": 2.0, "extras_bm25": 2.4},
    "base": _OWN | {"cosine_typed": 12.0},
    "semantic": _OWN | {"cosine": 12.0},
    "default": _OWN | TEXT_FORMULA | {"equivalent": 4.0, "category": 0.3, "values": 0.3, "kind": 1.5, "synonyms": 3.0},
}


def places(names: tuple[str, ...]) -> list[int]:
    return [PLACE[name] for name in names]


def span(group: tuple[str, ...]) -> slice:
    return slice(PLACE[group[0]], PLACE[group[-1]] + 1)


def weights_of(formula: dict[str, float]) -> np.ndarray:
    return np.array([formula.get(name, 0) for name in NAMES], np.float32)
