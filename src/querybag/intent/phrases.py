"""What `suggest` may offer: the public queries that succeed, and the catalog's names and commonest phrases."""

from collections.abc import Iterator
from math import log1p

import numpy as np
import polars as pl

from querybag.bags.usage import Usage
from querybag.intent.suggestions import LOGGED_BONUS, Phrase
from querybag.retrieval.documents import TITLE
from querybag.retrieval.generation import Generation
from querybag.retrieval.values import SEPARATOR
from querybag.text import grammar
from querybag.text.analyzer import analyze
from querybag.understanding.equivalence import letters_key
from querybag.understanding.interpreter import Interpreter
from querybag.understanding.memory import Memory

MAX_CATALOG_PHRASES, MAX_PHRASE_WORDS = 30_000, 3
MAX_TITLES = 200_000  # that are counted
HEAD_WEIGHT = 5  # a phrase that ends with what its product is counts this many times
MISSPELLED_COST = 6.0  # it is offered after the queries that need no correction


def phrases_of(interpreter: Interpreter, usage: Usage, generation: Generation) -> Iterator[Phrase]:
    yield from _logged(interpreter.model.memory, usage, interpreter, generation)
    yield from _from_catalog(generation, interpreter.model.memory, interpreter)


def _logged(memory: Memory, usage: Usage, interpreter: Interpreter, generation: Generation) -> Iterator[Phrase]:
    """One group for each equivalence class. A query whose documents have all left leads nowhere, and is left out."""
    bags = memory.bags
    listed = bags.members.summarise(np.arange(len(bags)), (generation.rows[bags.keys] >= 0).astype(np.float32))[0]
    logged = usage.rows[bags.query_keys]
    successes = np.where(logged >= 0, usage.successes[logged], 1) + np.log1p(bags.votes)
    for row in np.flatnonzero(bags.public & (listed > 0)).tolist():
        wording = interpreter.read(bags.queries[row], bags.languages[row])
        group = memory.signatures[memory.classes.canonical[row], 0]
        if wording.changes:  # it stands for its correction
            meant = interpreter.bag_row(wording.tokens, wording.language)
            known = memory.signatures[memory.classes.canonical[meant], 0]
            group = known if meant >= 0 else letters_key(wording.tokens, wording.language)
        weight = LOGGED_BONUS + log1p(successes[row]) - MISSPELLED_COST * bool(wording.changes)
        yield Phrase(" ".join(wording.corrected.lower().split()), weight, group)


def _from_catalog(generation: Generation, memory: Memory, interpreter: Interpreter) -> Iterator[Phrase]:
    values, language = generation.statistics.values, generation.settings.language
    counts = values.lineage.total(np.arange(len(values)), values.counts) * HEAD_WEIGHT
    commonest = np.argsort(-counts, kind="stable")[:MAX_CATALOG_PHRASES]
    names = [(values.names[value].rpartition(SEPARATOR)[2].lower(), language, counts[value]) for value in commonest]
    for text, language, count in (*names, *_title_phrases(generation)):
        tokens = analyze(text, language)
        if tokens and not any(grammar.is_filler(token, language) for token in (tokens[0], tokens[-1])):
            row = interpreter.bag_row(tokens, language)
            is_shown = row >= 0 and memory.bags.public[row]
            group = memory.signatures[memory.classes.canonical[row], 0] if is_shown else letters_key(tokens, language)
            yield Phrase(text, log1p(count), group)


def _title_phrases(generation: Generation) -> Iterator[tuple[str, str, int]]:
    """Single words, and runs of words that start a title or end with its head."""
    documents, lexicon = generation.documents, generation.documents.lexicon
    spellings = pl.Series(list(lexicon.words), dtype=pl.String)
    owners = np.repeat(np.arange(len(documents)), documents.lengths[:, TITLE])
    words = documents.words[documents.in_titles()]
    frame = pl.DataFrame(
        {
            "title": owners,
            "word": spellings[words],
            "language": pl.Series(list(lexicon.languages), dtype=pl.String)[words],
            "head": lexicon.terms[words] == documents.heads[owners],
        }
    ).filter(pl.col("title") % (len(documents) // MAX_TITLES + 1) == 0)
    # A number has lost its unit here, so a phrase stops at one.
    frame = frame.with_columns(
        word=pl.when(~pl.col("word").str.contains(r"^\d")).then("word"), place=pl.int_range(pl.len()).over("title")
    )
    runs = (
        frame.select(
            "language",
            text=pl.concat_str([pl.col("word").shift(back) for back in reversed(range(size))], separator=" "),
            count=pl.when("head").then(HEAD_WEIGHT).otherwise(1),
            wanted=(pl.col("place") >= size - 1) & (pl.col("head") | (pl.col("place") == size - 1) | (size == 1)),
        )
        for size in range(1, MAX_PHRASE_WORDS + 1)
    )
    phrases = (
        pl.concat(runs)
        .filter("wanted", pl.col("text").str.len_chars() > 2)
        .group_by("text", "language")
        .agg(pl.col("count").sum())
    )
    return (
        phrases.sort("count", "text", "language", descending=[True, False, False]).head(MAX_CATALOG_PHRASES).iter_rows()
    )
