"""Feedback to bags: weights by grade, action and recency, then each bag's centroid and specificity."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from querybag.bags.bags import Bags
from querybag.bags.feedback import Feedback
from querybag.bags.usage import MAX_QUERIES
from querybag.store.columns import Lookup, Strings
from querybag.store.lists import Lists, union
from querybag.store.vectors import Vectors, unit_rows
from querybag.text.terms import keys_of

JUDGMENT_WEIGHT = 5.0  # the top grade is worth this many fresh clicks
OLDEST_WEIGHT = 0.02  # an old click fades to this, so a rare query is not forgotten
RECENT_SPEED = 10  # how many times faster `recent` fades; it catches a launch or a season
PRIOR_VOTES = 0.5  # how far a small bag's specificity is drawn to the typical one
_BAGS_AT_ONCE = 8192
_DAY = 86_400_000


def _weights(feedback: Feedback, half_life_days: float) -> pl.DataFrame:
    """query, document, weight, recent, squares (of the single votes' weights), votes, grade (0 to 1, or null)."""
    age = (
        (pl.lit(feedback.votes["timestamp"].max(), pl.Int64) - pl.col("timestamp")) / _DAY / half_life_days
    ).fill_null(0)
    fresh = pl.col("weight") * (OLDEST_WEIGHT + (1 - OLDEST_WEIGHT) * 0.5**age)
    clicked = feedback.votes.lazy().select(
        "query",
        "document",
        weight=fresh * pl.col("count"),
        recent=fresh * pl.col("count") * (OLDEST_WEIGHT + (1 - OLDEST_WEIGHT) * 0.5 ** (age * (RECENT_SPEED - 1))),
        squares=fresh**2 * pl.col("count"),
        votes="count",
        grade=pl.lit(None, pl.Float64),
    )
    grade = (pl.col("grade") / pl.col("grade").max()).fill_nan(0)
    worth = JUDGMENT_WEIGHT * grade * pl.col("weight")
    judged = (
        feedback.grades()
        .lazy()
        .select(
            "query",
            "document",
            weight=worth,
            recent=worth,
            squares=worth**2,
            votes=(grade > 0).cast(pl.Int64),
            grade=pl.when(pl.col("weight") == 1).then(grade),  # a lesser source only votes, as a click does
        )
    )
    sums = pl.col("weight", "recent", "squares", "votes")
    return (
        pl.concat([clicked, judged])
        .group_by("query", "document")
        .agg(sums.sum(), pl.col("grade").max())
        .with_columns(sums * pl.col("grade").ne_missing(0))  # a rater's "not relevant" overrules clicks
        .with_columns(pl.col("weight", "recent", "squares").cast(pl.Float32))  # hides the order of summing
        .sort("weight", "query", "document", descending=[True, False, False])
        .collect(engine="streaming")
    )


def make_bags(feedback: Feedback, ids: Sequence[str], vectors: Vectors, half_life_days: float) -> Bags:
    """`ids` and `vectors` are those of the documents as the feedback numbers them."""
    pairs = _weights(feedback, half_life_days)
    totals = pairs.group_by("query").agg(pl.col("votes").sum()).sort("votes", "query", descending=[True, False])
    pairs = pairs.join(totals.head(MAX_QUERIES), "query", "semi", maintain_order="left")
    queries, query = np.unique(pairs["query"].to_numpy(), return_inverse=True)
    documents, document = np.unique(pairs["document"].to_numpy(), return_inverse=True)
    shape = (len(queries), len(documents) + 1)  # the last document stands for any that has no evidence
    weight, recent, squares, grade = (pairs[name].to_numpy() for name in ("weight", "recent", "squares", "grade"))
    held, judged = weight > 0, ~np.isnan(grade)

    def shares(amounts: np.ndarray) -> Lists:
        whole = np.bincount(query, amounts)[query[held]]
        return Lists.of(query[held], document[held], amounts[held] / whole, shape)

    def popularity(amounts: np.ndarray) -> np.ndarray:
        return np.bincount(document, amounts, shape[1]) / max(amounts.sum(), 1e-9)

    members, evidence = shares(weight), np.bincount(query, weight)
    centroids, squared_lengths = _centroids(members, documents, vectors)
    texts, names = feedback.queries[queries], [ids[number] for number in documents]
    return Bags(
        queries=Strings.of(texts["text"]),
        languages=Strings.of(texts["language"]),
        rows=Lookup.of_rows(texts["key"].to_numpy()),
        query_keys=texts["key"].to_numpy().copy(),
        ids=Strings.of(names),
        keys=keys_of(names),
        numbers=Lookup.of_rows(keys_of(names)),
        members=members,
        recent=shares(recent),
        holders=Lists.of(document[held], query[held], weight[held], shape[::-1]),
        grades=Lists.of(query[judged], document[judged], grade[judged], shape),
        centroids=centroids,
        specificity=_specificity(squared_lengths, np.bincount(query, squares), evidence),
        evidence=evidence.astype(np.float32),
        votes=np.bincount(query, pairs["votes"].to_numpy()).astype(np.int64),
        public=texts["public"].to_numpy().copy(),
        popularity=np.stack([popularity(weight), popularity(recent)], axis=1).astype(np.float32),
    )


def _centroids(members: Lists, documents: np.ndarray, vectors: Vectors) -> tuple[Vectors, np.ndarray]:
    """With the squared length of each bag's mean vector."""
    shares, centroids, lengths = members.matrix(), [], []
    for start in range(0, len(members) + 1, _BAGS_AT_ONCE):
        block = shares[start : start + _BAGS_AT_ONCE]
        held = union(block.indices)
        means = block[:, held] @ unit_rows(vectors[documents[held]])
        centroids.append(Vectors.of(unit_rows(means)))
        lengths.append(np.einsum("ij,ij->i", means, means))
    return Vectors.joined(centroids), np.concatenate(lengths)


def _specificity(squared_lengths: np.ndarray, squares: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """The mean cosine to the centroid that the bag would have with endless evidence.

    The plain figure is the length of the mean vector. Its square counts each vote's cosine with itself, which
    lifts small bags; taking those terms out leaves the mean cosine between two different votes.
    """
    own = np.divide(squares, evidence**2, out=np.ones(len(evidence)), where=evidence > 0).clip(1e-9, 1)
    between = (squared_lengths - own) / np.maximum(1 - own, 1e-6)
    others = np.where(own < 0.999, 1 / own - 1, 0)  # the effective number of votes beyond the first
    typical = np.average(between, weights=np.minimum(others, 1)) if others.any() else 0.5
    shrunk = (others * between + PRIOR_VOTES * typical) / (others + PRIOR_VOTES)
    return np.sqrt(shrunk.clip(0, 1)).astype(np.float32)
