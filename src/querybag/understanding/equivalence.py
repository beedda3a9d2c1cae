"""When two queries mean the same: a result could have come from either's bag, and their words do not forbid it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import regex

from querybag.retrieval.generation import Statistics
from querybag.store.compiled import compiled
from querybag.text import grammar, terms
from querybag.text.analyzer import Token, stem
from querybag.text.conditions import negations
from querybag.understanding.names import Name, head_place

OVERLAP_SHARE = 0.4  # of two bags' closeness, the part that takes the same documents and not only like ones
ONE_VOTE_DOUBT = 0.3  # two bags of one vote each can agree by chance
SAME_WORDS_LIFT, NEAR_WORDS_LIFT = 0.8, 0.6  # how much of the way to 1 the wording can take a pair
MIN_SAME_WORDS_COSINE = 0.6  # below it, the same letters are an anagram
CONFLICT = 0.6  # the factor on a pair that its words set apart; it leaves any pair below any bar
BROAD_BAR, SPECIFIC_BAR = 0.78, 0.94
DECISIVE_OVERLAP, DECISIVE_VOTES = 0.8, 20  # such bags overrule word order
TELLING_PRECISION = 0.5
_OPPOSITE = regex.compile(
    r"(?P<mark>un|anti|dis)(?P<rest>\w{4,})|(?P<rest>\w{3,})(?P<mark>less)|(?P<mark>off|left|right)"
)


def letters_key(tokens: list[Token], language: str) -> int:
    """The same for "mens tshirts" and "t-shirts for men"."""
    return terms.key_of("".join(sorted("".join(token.stem for token in grammar.content(tokens, language)))))


def signature(
    tokens: list[Token], language: str, names: Iterable[Name], statistics: Statistics
) -> tuple[int, int, int]:
    """Three keys: of its letters in any order; of its numbers, negations and values; and of what it asks for."""
    values = statistics.values
    marks = [token.written if token.word[0].isdigit() else token.stem for token in tokens if token.is_number]
    marks += [f"-{tokens[negation.negated].stem}" for negation in negations(tokens, language)]
    marks += [polarity for token in tokens if (polarity := _polarity(token, language, statistics))]
    marks += {
        f"={name.value}"
        for name in names
        if name.precision >= TELLING_PRECISION and not values.categorical[values.field[name.value]]
    }
    head = head_place(tokens, language, statistics)
    head = head if head >= 0 else next(grammar.head_candidates(tokens, language), -1)
    ending = tokens[head].stem[-3:] if head >= 0 else ""  # so that "tshirt" and "t shirt" end alike
    return letters_key(tokens, language), terms.key_of(" ".join(sorted(marks))), terms.key_of(ending)


def _polarity(token: Token, language: str, statistics: Statistics) -> str:
    """The encoder puts opposites side by side: "lock" and "unlock", "corded" and "cordless"."""
    found = _OPPOSITE.fullmatch(token.word) if language == "en" else None
    if not found or (found["rest"] and not statistics.frequencies.get(terms.key_of(stem(found["rest"], language)))):
        return ""
    return found["mark"]


@dataclass(frozen=True)
class Pairs:
    """Some pairs of queries. Each array has an entry, or a row, for each."""

    centroids: np.ndarray  # the cosine between their bags' centroids
    overlaps: np.ndarray  # the Bhattacharyya coefficient of their bags
    votes: np.ndarray  # of the one that has fewer
    wordings: np.ndarray  # the cosine between their base vectors
    agreement: np.ndarray  # which keys of their signatures are equal

    def similarity(self) -> np.ndarray:
        figures = np.array([self.centroids, self.overlaps, self.votes, self.wordings], np.float64)
        return _similarity(figures, self.agreement)


@compiled
def _similarity(figures: np.ndarray, agreement: np.ndarray) -> np.ndarray:
    found = np.empty(len(agreement))
    for pair in range(len(found)):
        (centroids, overlap, votes, wordings), (same_letters, same_marks, same_head) = figures[:, pair], agreement[pair]
        same_words = same_letters and wordings >= MIN_SAME_WORDS_COSINE
        closeness = min(max(centroids, 0), 1) * (1 - OVERLAP_SHARE + OVERLAP_SHARE * min(overlap, 1))
        closeness *= 1 - ONE_VOTE_DOUBT / max(votes, 1)
        lift = SAME_WORDS_LIFT if same_words else NEAR_WORDS_LIFT * min(max(2 * wordings - 1, 0), 1) ** 2
        decisive = overlap >= DECISIVE_OVERLAP and votes >= DECISIVE_VOTES
        conflict = not same_marks or (same_words and not same_head and not decisive)
        found[pair] = (closeness + (1 - closeness) * lift) * (CONFLICT if conflict else 1)
    return found


def bar(specificity: np.ndarray) -> np.ndarray:
    """The similarity that makes a pair equivalent, by the greater of its specificities."""
    return BROAD_BAR + (SPECIFIC_BAR - BROAD_BAR) * specificity**2
