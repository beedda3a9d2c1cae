"""What it costs to type one word for another: the negative log probability of the likeliest slips."""

from itertools import permutations

import numpy as np

from querybag.store.compiled import compiled, inlined

OTHER_LETTER, NEXT_KEY, LIKE_SOUND, OTHER_VOWEL = 6.5, 4.0, 3.5, 3.0
LEFT_OUT, VOWEL_LEFT_OUT = 3.8, 3.2
ADDED, VOWEL_ADDED, NEXT_KEY_ADDED = 5.5, 4.0, 4.5
DOUBLING, SWAP = 2.2, 3.0  # a letter typed once for twice or twice for once; two neighbours exchanged
FIRST_LETTER = 2.0

_VOWELS = "aeiouy"
_SOUNDS = ("ckq", "csz", "gj", "dt", "mn", "fv", "bp")
_KEYS = {
    key: (row, column + row / 3)
    for row, keys in enumerate(["qwertyuiop", "asdfghjkl", "zxcvbnm"])
    for column, key in enumerate(keys)
}


def _tables() -> tuple[np.ndarray, np.ndarray]:
    """By ASCII code: the cost of one letter for another, and which are vowels. Code 0 stands for any other letter."""
    costs, vowels = np.full((128, 128), OTHER_LETTER), np.zeros(128, np.bool_)
    for (one, (row, column)), (other, (its_row, its_column)) in permutations(_KEYS.items(), 2):
        if abs(row - its_row) <= 1 and abs(column - its_column) <= 1.01:
            costs[ord(one), ord(other)] = NEXT_KEY
    for group, cost in (*((group, LIKE_SOUND) for group in _SOUNDS), (_VOWELS, OTHER_VOWEL)):
        for one, other in permutations(group, 2):
            costs[ord(one), ord(other)] = cost
    vowels[list(_VOWELS.encode())] = True
    return costs, vowels


_COSTS, _IS_VOWEL = _tables()


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(bytearray(text.encode("utf-32-le")), np.int32)


def near_words(
    word: str, own: int, letters: np.ndarray, spelled: np.ndarray, starts: np.ndarray, start: int, end: int, edits: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which words of a stretch of a vocabulary are within some edits of one, and what each slip costs.

    `own` and `letters` have a bit for each letter.
    """
    alike = start + (np.bitwise_count(letters[start:end] ^ np.uint32(own)) <= edits + 1).nonzero()[0]
    return _near(code_points(word), spelled, starts, alike, edits, _COSTS, _IS_VOWEL)


@compiled
def _near(
    typed: np.ndarray,
    spelled: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    edits: int,
    costs: np.ndarray,
    is_vowel: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    found, count, table = np.empty(len(rows)), 0, np.empty((len(typed) + 1, len(typed) + edits + 1), np.int32)
    for row in rows:
        meant = spelled[starts[row] : starts[row + 1]]
        if abs(len(meant) - len(typed)) <= edits and _is_within(typed, meant, edits, table):
            cost = _align(typed, meant, costs, is_vowel) + FIRST_LETTER * (typed[0] != meant[0])
            rows[count], found[count], count = row, cost, count + 1
    return rows[:count], found[:count]


@inlined
def _is_within(typed: np.ndarray, meant: np.ndarray, edits: int, table: np.ndarray) -> bool:
    """A swap of two neighbours is one edit."""
    for j in range(len(meant) + 1):
        table[0, j] = j
    for i in range(1, len(typed) + 1):
        table[i, 0] = least = i
        for j in range(1, len(meant) + 1):
            cost = min(table[i - 1, j - 1] + (typed[i - 1] != meant[j - 1]), table[i - 1, j] + 1, table[i, j - 1] + 1)
            if i > 1 and j > 1 and typed[i - 1] == meant[j - 2] and typed[i - 2] == meant[j - 1]:
                cost = min(cost, table[i - 2, j - 2] + 1)
            table[i, j], least = cost, min(least, cost)
        if least > edits:
            return False
    return table[len(typed), len(meant)] <= edits


@compiled
def _align(typed: np.ndarray, meant: np.ndarray, costs: np.ndarray, is_vowel: np.ndarray) -> float:
    best = np.empty((len(typed) + 1, len(meant) + 1))
    for i in range(len(typed) + 1):
        for j in range(len(meant) + 1):
            cost = 1e9 if i or j else 0.0
            one = typed[i - 1] if i and typed[i - 1] < 128 else 0
            other = meant[j - 1] if j and meant[j - 1] < 128 else 0
            if i and j:
                cost = best[i - 1, j - 1] + (0.0 if typed[i - 1] == meant[j - 1] else costs[one, other])
            if i:
                added = VOWEL_ADDED if is_vowel[one] else NEXT_KEY_ADDED if costs[one, other] == NEXT_KEY else ADDED
                cost = min(cost, best[i - 1, j] + (DOUBLING if i > 1 and typed[i - 1] == typed[i - 2] else added))
            if j:
                left_out = VOWEL_LEFT_OUT if is_vowel[other] else LEFT_OUT
                cost = min(cost, best[i, j - 1] + (DOUBLING if j > 1 and meant[j - 1] == meant[j - 2] else left_out))
            if i > 1 and j > 1 and typed[i - 1] == meant[j - 2] and typed[i - 2] == meant[j - 1]:
                cost = min(cost, best[i - 2, j - 2] + SWAP)
            best[i, j] = cost
    return best[-1, -1]
