"""Learn a ranker from windows of candidates with known gains, and keep it only if it beats the formulas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from querybag.encoders.hardware import cores
from querybag.intent.softmax import fit_softmax
from querybag.ranking import columns
from querybag.ranking.ranker import MAX_DEPTH, Ranker, Trees
from querybag.schema.progress import Progress
from querybag.store.columns import offsets_of
from querybag.store.vectors import top

PRIOR_QUERIES = 20.0  # how many queries' worth of evidence the default formula counts as
LEVELS = 12  # LightGBM takes whole-number labels
QUERIES_PER_TREE, MAX_TREES = 25, 160
CONTENDERS = 64  # of a window, for the trees to learn from; the others hardly ever reach the first page
_BOOSTING = {
    "objective": "lambdarank",
    "label_gain": list(range(LEVELS + 1)),
    "lambdarank_truncation_level": 20,
    "learning_rate": 0.1,
    "num_leaves": 20,
    "max_depth": MAX_DEPTH,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.4,
    "lambda_l2": 5,
    "max_bin": 63,
    "monotone_constraints": [int(name in columns.RISING) for name in columns.NAMES],
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


@dataclass(frozen=True)
class Example:
    features: np.ndarray  # of one query's window
    gains: np.ndarray  # 0 to 1; a candidate outside the bag is 0, whether or not it was ever shown
    weight: float


def fit_ranker(examples: Sequence[Example], seed: int, progress: Progress) -> Ranker:
    import lightgbm

    matrix = np.concatenate([example.features for example in examples])
    gains = np.concatenate([example.gains for example in examples])
    sizes = np.array([len(example.gains) for example in examples])
    weights = np.array([example.weight for example in examples])
    weights /= weights.mean()
    linear = _fit_linear(matrix, gains, sizes, weights)
    kept = _contenders(matrix @ linear, sizes)
    matrix, gains, sizes = matrix[kept], gains[kept], np.minimum(sizes, CONTENDERS)
    count = min(len(examples) // QUERIES_PER_TREE + 1, MAX_TREES)
    booster = lightgbm.train(
        _BOOSTING | {"seed": seed % 2**31, "num_threads": cores()},
        lightgbm.Dataset(
            matrix,
            np.ceil(gains * LEVELS - 1e-6),
            weight=weights.repeat(sizes),
            group=sizes,
            init_score=matrix @ linear,
        ),
        count,
        callbacks=[lambda state: progress("Learning to rank", state.iteration + 1, count)],
    )
    return Ranker("learned", linear, Trees.of(booster.dump_model()["tree_info"]))


def _contenders(scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The rows that the formula puts first in each window."""
    windows = zip(offsets_of(sizes).tolist(), sizes.tolist(), strict=False)
    return np.concatenate([start + top(scores[start : start + size], CONTENDERS, -np.inf) for start, size in windows])


def _fit_linear(matrix: np.ndarray, gains: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A softmax over each window, with no weight below 0. One that the data is silent on keeps its default."""
    width, starts = len(columns.LINEAR), offsets_of(sizes)[:-1]
    table = matrix[:, :width].copy(order="F")
    table -= (np.add.reduceat(table, starts) / sizes[:, None]).astype(np.float32).repeat(sizes, axis=0)
    spread = table.std(axis=0) + 1e-3
    table /= spread
    prior = columns.weights_of(columns.FORMULAS["default"])[:width] * spread
    wanted = gains * (weights / np.add.reduceat(gains, starts)).repeat(sizes)
    best = fit_softmax(table, wanted, sizes, prior, PRIOR_QUERIES, least=0)
    return np.pad(best / spread, (0, len(columns.NAMES) - width)).astype(np.float32)
