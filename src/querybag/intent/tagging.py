"""Train the tagger on labelled spans."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from querybag.encoders.encoder import Encoder
from querybag.intent.tagger import Tagger, Words, forward_backward, words_of
from querybag.schema.progress import Progress, tracked
from querybag.store.columns import Lookup

MAX_QUERIES = 50_000
EPOCHS, MIN_STEPS, BATCH = 12, 200, 64
STATE_RATE, FEATURE_RATE, TRANSITION_RATE = 0.012, 0.06, 0.3  # Adagrad's
DROPOUT = 0.3  # of states and word features alike, so that neither is relied on alone

Spans = list[tuple[int, int, str]]


def fit_tagger(labelled: Mapping[str, Spans], encoder: Encoder, seed: int, progress: Progress) -> Tagger:
    random, queries = np.random.default_rng(seed), list(labelled)
    types = sorted({kind for spans in labelled.values() for _, _, kind in spans})
    if not types:
        return Tagger([], Lookup.of_rows(np.empty(0, np.int64)), np.empty(0), np.empty(0), np.empty(0))
    by_length = defaultdict(list)  # queries of one length need no padding
    for place in tracked(random.permutation(len(queries))[:MAX_QUERIES].tolist(), "Reading labelled queries", progress):
        words = words_of(queries[place], encoder)
        labels = _labels(words, labelled[queries[place]], types)
        by_length[len(labels)].append((words.keys, words.states.astype(np.float16), labels))
    groups = [[np.array(part) for part in zip(*group, strict=True)] for group in by_length.values()]
    rows = Lookup.of_rows(np.unique(np.concatenate([keys.ravel() for keys, _, _ in groups])))
    shapes = (len(rows) + 1, groups[0][1].shape[2], 2 * len(types) + 1)
    tagger = Tagger(types, rows, *(np.zeros((size, shapes[-1]), np.float32) for size in shapes))
    squares = [np.full_like(weights, 1e-3) for weights in (tagger.by_feature, tagger.by_state, tagger.transitions)]

    def epoch() -> list[tuple[int, np.ndarray]]:
        orders = [random.permutation(len(labels)) for _, _, labels in groups]
        batches = [
            (group, order[at : at + BATCH]) for group, order in enumerate(orders) for at in range(0, len(order), BATCH)
        ]
        return [batches[place] for place in random.permutation(len(batches))]

    steps = [batch for _ in range(max(EPOCHS, MIN_STEPS // len(epoch()))) for batch in epoch()]
    for step, (group, chosen) in enumerate(tracked(steps, "Learning entities", progress)):
        keys, states, labels = (part[chosen] for part in groups[group])
        _step(tagger, squares, rows[keys], states.astype(np.float32), labels, 1 - step / len(steps), random)
    return tagger


def _labels(words: Words, spans: Spans, types: list[str]) -> np.ndarray:
    labels = np.zeros(len(words.spans), np.int64)
    for start, end, kind in spans:
        places = [place for place, (first, last) in enumerate(words.spans) if first < end and last > start]
        labels[places] = 2 * types.index(kind) + 2
        labels[places[:1]] -= 1
    return labels


def _step(
    tagger: Tagger,
    squares: list[np.ndarray],
    features: np.ndarray,
    states: np.ndarray,
    labels: np.ndarray,
    pace: float,
    random: np.random.Generator,
) -> None:
    states *= (random.random(states.shape, np.float32) >= DROPOUT) / np.float32(1 - DROPOUT)
    kept = (random.random(features.shape, np.float32) >= DROPOUT)[..., None] / np.float32(1 - DROPOUT)
    states = states.reshape(labels.size, -1)
    emissions = (tagger.by_feature[features] * kept).sum(axis=2) + (states @ tagger.by_state).reshape(*labels.shape, -1)
    odds, forward, backward = forward_backward(emissions, tagger.transitions)
    width = len(tagger.transitions)
    slopes = (forward * backward - np.eye(width)[labels]).astype(np.float32)
    followed = forward[:, :-1].reshape(-1, width).T @ (odds * backward)[:, 1:].reshape(-1, width)
    followed *= np.exp(tagger.transitions)
    np.subtract.at(followed, (labels[:, :-1], labels[:, 1:]), 1)
    used, places = np.unique(features, return_inverse=True)
    by_feature = np.zeros((len(used), width), np.float32)
    np.add.at(by_feature, places.ravel(), (slopes[:, :, None] * kept).reshape(-1, width))
    updates: tuple[tuple[np.ndarray, np.ndarray | slice, np.ndarray, float], ...] = (
        (tagger.by_feature, used, by_feature, FEATURE_RATE),
        (tagger.by_state, slice(None), states.T @ slopes.reshape(-1, width), STATE_RATE),
        (tagger.transitions, slice(None), followed, TRANSITION_RATE),
    )
    for (weights, where, gradient, rate), square in zip(updates, squares, strict=True):
        square[where] += gradient**2
        weights[where] -= pace * rate * gradient / np.sqrt(square[where])
