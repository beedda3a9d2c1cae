"""What each level of `vector_overlap` would find and cost, on this index and this machine."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from querybag.evaluation.overlap import DEPTH, QUERIES, Trial, own_queries
from querybag.retrieval.generation import Generation
from querybag.retrieval.nearest import EXACT, Effort
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress, tracked
from querybag.schema.reports import TradeOff, TradeOffs
from querybag.schema.requests import Request
from querybag.search.head import Head
from querybag.search.searcher import Searcher

LEVELS = (0.8, 0.9, 0.95, 0.98, 0.995)
WARM_UP = 30


def trade_offs(searcher: Searcher, given: list[str] | None, progress: Progress) -> TradeOffs:
    """Each level is tuned on half of the queries, and measured on the others.

    Of levels that come to the same, one is shown.
    """
    snapshot, generation = replace(searcher.snapshot, lane=None), searcher.generation
    logged = snapshot.model.usage.queries if given is None else given
    queries = own_queries(searcher, logged, 2 * QUERIES if given is None else min(len(set(given)), 2 * QUERIES))
    queries = [query for query in queries if searcher.interpreter.read(query, None, corrected=False).tokens]
    if len(queries) < 2 or not searcher.reader.has_documents:
        raise InputError("There is nothing to measure. It takes documents, and two or more queries with a word.")
    asked, live = queries[::2], generation.settings.vector_overlap
    trial, efforts = Trial(searcher, asked), {1.0: EXACT}
    if len(generation.sketches):
        tuning = Trial(searcher, queries[1::2])
        efforts |= {level: tuning.tuned(level) for level in tracked(sorted({*LEVELS} - {live}), "Tuning", progress)}
        efforts[live] = snapshot.model.effort
    highest = {(effort.share, effort.shortlist): level for level, effort in sorted(efforts.items())}
    efforts = {level: effort for level, effort in efforts.items() if level == live or level in highest.values()}
    rows, exact_pages = [], None
    for level in tracked(sorted(efforts, reverse=True), "Timing", progress):
        effort = efforts[level]
        search = Searcher(replace(snapshot, model=replace(snapshot.model, effort=effort, head=Head.of()))).search
        results, times = _timed(search, (Request(query, DEPTH) for query in asked))
        pages = [{hit.id for hit in own.hits} for own in results]
        exact_pages = exact_pages or pages
        same = [len(own & exact) / len(exact) if exact else 1 for own, exact in zip(pages, exact_pages, strict=True)]
        rows.append(
            TradeOff(
                level,
                effort.method(generation),
                level == live or len(efforts) == 1,
                float(trial.overlaps(effort).mean()),
                float(np.mean(same)),
                float(np.median(_timed(partial(trial.cosines, effort=effort), trial.meanings)[1])),
                float(np.median(times)),
                float(np.percentile(times, 99)),
                *_megabytes(generation, effort),
            )
        )
    return TradeOffs(generation.statistics.documents, len(asked), rows[::-1])


def _timed[Given, Result](
    call: Callable[[Given], Result], arguments: Iterable[Given]
) -> tuple[list[Result], list[float]]:
    """In milliseconds."""
    listed, results, times = list(arguments), [], []
    for argument in listed[-WARM_UP:]:
        call(argument)
    for argument in listed:
        start = time.perf_counter()
        results.append(call(argument))
        times.append(1000 * (time.perf_counter() - start))
    return results, times


def _megabytes(generation: Generation, effort: Effort) -> tuple[float, float]:
    """What is scanned, and so has to stay in memory; and what one query reads."""
    vectors, sketches = generation.documents.vectors, generation.sketches
    whole = vectors.codes.nbytes + vectors.scales.nbytes
    if effort.method(generation) == "exact":
        return whole / 1e6, whole / 1e6
    centres, sketched = (
        sketches.centres.codes.nbytes,
        sketches.signs.nbytes + sketches.scales.nbytes + sketches.rows.nbytes,
    )
    return (centres + sketched) / 1e6, (
        centres + effort.share * sketched + effort.shortlist * whole / len(vectors)
    ) / 1e6
