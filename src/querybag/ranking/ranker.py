"""The ranker: a linear formula, and boosted trees on top of it where there was feedback enough to learn them."""

from dataclasses import dataclass, replace
from math import log
from typing import Any, Self

import numpy as np

from querybag.ranking import columns
from querybag.store.compiled import compiled

MAX_DEPTH = 6
_LANES = 16  # of the widest vector instructions
PREDICTION_EVIDENCE = 20.0  # how many fresh clicks the prediction is worth; a head query is ordered by its own
RECENT_SHARE = 0.8  # of a query's own evidence, the part taken from its fast-fading shares
EXCLUDED, OVERPRICED = 8.0, 1000.0  # what each costs; the second puts a document after all that are within the limit
_EVIDENCE, _OWN, _RECENT = columns.places(("evidence", "own", "own_recent"))
_CONDITIONS = columns.span(columns.CONDITIONS)


@dataclass(frozen=True)
class Trees:
    """All nodes in flat arrays, tree after tree. A node's children stand side by side, and a leaf leads to itself."""

    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray  # the left one
    values: np.ndarray  # a leaf's output; for any other node, what is typical below it

    @classmethod
    def of(cls, dumped: list[dict[str, Any]]) -> Self:
        """From the `tree_info` of LightGBM's `dump_model`."""
        nodes, roots, children = list[dict[str, Any]](), [], list[int]()
        for tree in dumped:
            roots.append(len(nodes))
            nodes.append(tree["tree_structure"])
            while len(children) < len(nodes):
                node = nodes[len(children)]
                children.append(len(nodes) if "left_child" in node else len(children))
                nodes += [node[side] for side in ("left_child", "right_child") if side in node]
        exact = np.array([node.get("threshold", np.inf) for node in nodes])
        rounded = exact.astype(np.float32)  # down, so that the same features pass
        return cls(
            np.array(roots, np.int32),
            np.array([node.get("split_feature", 0) for node in nodes], np.int32),
            np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
            np.array(children, np.int32),
            np.array([node.get("leaf_value", node.get("internal_value")) for node in nodes], np.float64),
        )

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        table = np.zeros((matrix.shape[1], -(-len(matrix) // _LANES) * _LANES), np.float32)
        table[:, : len(matrix)] = matrix.T
        return _walk(self.roots, self.features, self.thresholds, self.children, self.values, table)[: len(matrix)]

    def steps(self, matrix: np.ndarray) -> np.ndarray:
        """For each candidate and feature, how far the splits on that feature moved its prediction."""
        steps, rows = np.zeros(matrix.shape), np.arange(len(matrix))[:, None]
        nodes = np.tile(self.roots, (len(matrix), 1))
        for _ in range(MAX_DEPTH):
            features = self.features[nodes]
            below = self.children[nodes] + (matrix[rows, features] > self.thresholds[nodes])
            np.add.at(steps, (rows, features), self.values[below] - self.values[nodes])
            nodes = below
        return steps


@dataclass(frozen=True)
class Ranker:
    kind: str  # "learned", or the name of a formula
    weights: np.ndarray
    trees: Trees

    @classmethod
    def of_formula(cls, name: str) -> Self:
        return cls(name, columns.weights_of(columns.FORMULAS[name]), Trees.of([]))

    def linear(self) -> Ranker:
        return replace(self, trees=Trees.of([]))

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """Log odds from the features alone."""
        return matrix @ self.weights + self.trees.predict(matrix)

    def score(self, matrix: np.ndarray, window: int | None = None) -> np.ndarray:
        """The prediction is a prior over the window (the first rows), which the query's own evidence updates."""
        scores, (excluded, overpriced) = self.predict(matrix), matrix[:, _CONDITIONS].T
        scores -= EXCLUDED * excluded
        if evidence := matrix[0, _EVIDENCE]:
            counts = (evidence + 1) * ((1 - RECENT_SHARE) * matrix[:, _OWN] + RECENT_SHARE * matrix[:, _RECENT])
            seen, best = counts > 0, scores[:window].max()
            observed = np.log(counts[seen] / PREDICTION_EVIDENCE) + best + log(np.exp(scores[:window] - best).sum())
            scores[seen] = np.logaddexp(scores[seen], observed)
        scores -= OVERPRICED * overpriced
        return scores.round(4)  # so that twins tie however a matrix product happened to sum them

    def moves(self, matrix: np.ndarray) -> dict[str, np.ndarray]:
        """Each candidate's score as a sum: what is typical of the window, and how each family of features moved it."""
        steps, (excluded, overpriced) = matrix * self.weights + self.trees.steps(matrix), matrix[:, _CONDITIONS].T
        steps -= steps.mean(axis=0)
        moves = {name: steps[:, columns.places(family)].sum(axis=1) for name, family in columns.FAMILIES.items()}
        moves |= {"negation": -EXCLUDED * excluded, "price limit": -OVERPRICED * overpriced}
        moves["typical"] = np.full(len(matrix), self.predict(matrix).mean())
        moves["feedback"] += self.score(matrix) - sum(moves.values())  # the update by the query's own evidence
        return moves


@compiled
def _walk(
    roots: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
) -> np.ndarray:
    """Each split looks at all candidates, many in one instruction, and moves on those that stand at it."""
    count = table.shape[1]
    scores, nodes = np.zeros(count), np.empty(count, np.int32)
    for tree, root in enumerate(roots):
        nodes[:] = root
        for node in range(root, roots[tree + 1] if tree + 1 < len(roots) else len(children)):
            here, left, threshold, feature = np.int32(node), children[node], thresholds[node], np.uint32(features[node])
            for row in range(count if left != node else 0):
                below = np.int32(left + (table[feature, row] > threshold))
                nodes[row] = below if nodes[row] == here else nodes[row]
        for row in range(count):
            scores[row] += values[np.uint32(nodes[row])]
    return scores
