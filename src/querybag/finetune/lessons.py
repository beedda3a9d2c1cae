"""What a tuning learns from: the bags of one part of the feedback, and the cases of the next to stop early on."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from xxhash import xxh3_128

from querybag.bags.bags import Bags
from querybag.bags.feedback import Feedback
from querybag.bags.weighing import make_bags
from querybag.evaluation.cases import Case, cases_of
from querybag.evaluation.metrics import ndcg
from querybag.learning.corpus import Corpus
from querybag.retrieval.documents import embedded_text
from querybag.retrieval.generation import Generation
from querybag.store.columns import Lookup
from querybag.store.vectors import top
from querybag.text.analyzer import analyze
from querybag.text.terms import family, keys_of
from querybag.understanding.classes import equivalent_pairs
from querybag.understanding.equivalence import signature
from querybag.understanding.names import Names

CHECK_SHARE = 0.05  # of all the feedback
MIN_CHECKS, MAX_CHECKS = 20, 500  # with fewer, stopping would be chance
MAX_QUERIES, MAX_MEMBERS = 50_000, 100  # the heaviest
SAMPLE = 65_536  # documents that stand for a larger catalog


@dataclass(frozen=True)
class Lessons:
    """The matrices are SciPy's, of queries x documents."""

    corpus: Corpus  # as the space that is to be improved has it
    fields: list[dict[str, Any]]  # of each document
    texts: list[str]
    until: float  # the place in the feedback up to which it has been used; 0 if it has no bag
    queries: list[str]
    vectors: np.ndarray  # of the queries
    centroids: np.ndarray
    evidence: np.ndarray
    members: Any  # each bag's shares
    barred: Any  # never negatives: the members of the query's bag, and of its equivalents'
    irrelevant: Any  # judged so
    checks: list[Case]
    sample: np.ndarray  # listed documents, ascending

    @classmethod
    def of(cls, corpus: Corpus, feedback: Feedback, until: float) -> Self:
        generation, ids = corpus.generation, corpus.ids
        checks = cases_of(feedback.between(until - CHECK_SHARE, until), ids, MAX_CHECKS)
        checks = checks if len(checks) >= MIN_CHECKS else []
        taught = feedback.between(0, until - CHECK_SHARE * bool(checks))
        bags = make_bags(taught, ids, corpus.vectors, generation.settings.half_life_days)
        vectors = corpus.encoder.queries(list(bags.queries))
        rows = np.sort(top(bags.evidence, MAX_QUERIES))
        places = Lookup.of_rows(keys_of(ids))[bags.keys]
        placed = csr_array((np.ones(len(places)), (np.arange(len(places)), places)), (bags.members.width, len(ids)))
        barred = (_equivalence(bags, vectors, generation)[rows] @ bags.members.matrix() @ placed).astype(bool)
        irrelevant = replace(bags.grades, weights=(bags.grades.weights == 0).astype(np.float32)).matrix()
        random = np.random.default_rng(generation.settings.seed)
        fields = generation.fields_of(np.arange(len(generation))) + [document.fields for document in corpus.departed]
        return cls(
            corpus,
            fields,
            [embedded_text(own, generation.settings) for own in fields],
            until if len(rows) else 0.0,
            bags.queries.take(rows),
            vectors[rows],
            bags.centroids[rows],
            bags.evidence[rows],
            bags.members.leading(MAX_MEMBERS).matrix()[rows] @ placed,
            barred,
            (irrelevant[rows] @ placed).astype(bool) > barred,
            checks if len(rows) else [],
            np.sort(random.permutation(len(generation))[:SAMPLE]),
        )

    def __len__(self) -> int:
        return len(self.queries)

    def draw_members(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """One for each query, by its share."""
        spans = [slice(self.members.indptr[row], self.members.indptr[row + 1]) for row in rows]
        totals = [(span.start, self.members.data[span].cumsum()) for span in spans]
        return self.members.indices[[start + own.searchsorted(random.random() * own[-1]) for start, own in totals]]

    def answers(self) -> list[np.ndarray]:
        """For each check, the documents that are relevant."""
        rows = Lookup.of_rows(keys_of(self.corpus.ids))
        return [rows[keys_of(id_ for id_, gain in case.gains.items() if gain > 0)] for case in self.checks]

    def score(self, queries: np.ndarray, documents: np.ndarray, rows: np.ndarray) -> float:
        """nDCG@10 of the first checks, given their vectors and those of the documents `rows`."""
        cases, ids = self.checks[: len(queries)], self.corpus.ids
        found = ([ids[row] for row in rows[top(own, 10, -np.inf)]] for own in queries @ documents.T)
        return float(
            np.average(list(map(ndcg, cases, found, strict=True)), weights=[case.weight**0.5 for case in cases])
        )

    def digest(self, *more: object) -> str:
        digest = xxh3_128(repr((more, self.queries, self.corpus.generation.space)).encode())
        for part in (self.members.indices, self.members.data, self.corpus.vectors.codes):
            digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()


def _equivalence(bags: Bags, vectors: np.ndarray, generation: Generation) -> Any:
    """Queries x queries: each with itself, its reorderings and inflections, and those with a like bag."""
    names, languages = Names.fit(generation), list(bags.languages)
    tokens = list(map(analyze, bags.queries, languages, strict=True))
    signatures = [
        signature(own, language, names.find(own), generation.statistics)
        for own, language in zip(tokens, languages, strict=True)
    ]
    pairs, _ = equivalent_pairs(bags, vectors, np.array(signatures, np.int64).reshape(-1, 3), keys_of(languages))
    shape, families = (len(bags), len(bags)), np.unique(keys_of(map(family, tokens)), return_inverse=True)[1]
    alike = csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape)
    kin = csr_array((np.ones(len(bags)), (np.arange(len(bags)), families)), shape)
    return (alike + alike.T + kin @ kin.T).tocsr()
