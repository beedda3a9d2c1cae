"""Entities by the user's own labels: a linear-chain CRF over word features and the encoder's states.

Label 0 is outside any entity. Type t begins with the label 2t + 1 and goes on with 2t + 2.
"""

from dataclasses import dataclass

import numpy as np
import regex

from querybag.encoders.encoder import Encoder
from querybag.store.columns import Lookup
from querybag.text import terms
from querybag.text.analyzer import UNSPACED
from querybag.text.folding import fold

MAX_WORDS = 64
MIN_PROBABILITY = 0.3  # of a whole span. Higher finds fewer, and more surely.
STATE_SCALE = 20.0  # brings the states' entries to about 1
_WORD = regex.compile(rf"{UNSPACED}|[\S--{UNSPACED}]+", regex.V1)


@dataclass(frozen=True)
class Words:
    spans: list[tuple[int, int]]
    keys: np.ndarray  # words x features
    states: np.ndarray


def words_of(query: str, encoder: Encoder) -> Words:
    """The query must not be blank."""
    spans = [word.span() for word in _WORD.finditer(query)][:MAX_WORDS]
    padded = ["<", "<", *(fold(query[start:end]) for start, end in spans), ">", ">"]
    keys = []
    for place in range(len(spans)):
        second, left, word, right, further = padded[place : place + 5]
        shape = f"{word.isdigit()} {any(map(str.isdigit, word))}"
        own = (word, word[:3], word[-3:], word[-2:], shape, left, right, second, further, f"{left} {word}")
        features = (*own, f"{word} {right}", min(place, 3), min(len(spans) - place, 3))
        keys.append(terms.keys_of(f"{number}:{feature}" for number, feature in enumerate(features)))
    return Words(spans, np.array(keys), STATE_SCALE * encoder.in_context(query, spans))


def forward_backward(emissions: np.ndarray, transitions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For queries x words x labels: the odds, forward and backward values, scaled so that the last two multiply to
    each label's probability, and a path's probability is its forward value times its odds times its backward value."""
    odds, steps = np.exp(emissions - emissions.max(axis=2, keepdims=True), dtype=np.float64), np.exp(transitions)
    forward, backward = np.empty_like(odds), np.ones_like(odds)
    for word in range(odds.shape[1]):
        reached = odds[:, word] * (forward[:, word - 1] @ steps if word else 1)
        scale = reached.sum(axis=1, keepdims=True)
        forward[:, word] = reached / scale
        odds[:, word] /= scale
    for word in range(odds.shape[1] - 1, 0, -1):
        backward[:, word - 1] = (odds[:, word] * backward[:, word]) @ steps.T
    return odds, forward, backward


@dataclass(frozen=True)
class Tagger:
    types: list[str]  # none, if no spans were labelled
    rows: Lookup  # a word feature -> its row; the last row is for any other
    by_feature: np.ndarray
    by_state: np.ndarray
    transitions: np.ndarray

    def tag(self, query: str, encoder: Encoder) -> list[tuple[int, int, str]]:
        """The likeliest spans that do not overlap. This finds more of them whole than the likeliest path does."""
        if not self.types:
            return []
        words = words_of(query, encoder)
        emissions = self.by_feature[self.rows[words.keys]].sum(axis=1) + words.states @ self.by_state
        odds, forward, backward = (part[0] for part in forward_backward(emissions[None], self.transitions))
        steps, inside = np.exp(self.transitions), np.arange(2, len(self.transitions), 2)
        found = []
        for first in range(len(odds)):
            labels = inside - 1
            path = forward[first, labels]
            for last in range(first, len(odds)):
                so_far, longer = path * backward[last, labels], 0
                if so_far.max() < MIN_PROBABILITY:
                    break
                if last + 1 < len(odds):
                    path, labels = path * steps[labels, inside] * odds[last + 1, inside], inside
                    longer = path * backward[last + 1, inside]
                exactly = so_far - longer
                found.append((exactly.max(), words.spans[first][0], words.spans[last][1], exactly.argmax()))
        spans: list[tuple[int, int, str]] = []
        for probability, start, end, kind in sorted(found, reverse=True):
            if probability >= MIN_PROBABILITY and all(end <= other[0] or start >= other[1] for other in spans):
                spans.append((start, end, self.types[kind]))
        return sorted(spans)
