"""What `suggest` may offer: the public queries that succeed, and the catalog's names and commonest phrases."""

from collections.abc import Iterator
from math import log1p

import numpy as np
import polars as pl

from querybag.bags.usage import Usage
from querybag.intent.suggestions import LOGGED_BONUS, Phrase
from querybag.retrieval.documents import TITLE, Documents, text_of
from querybag.retrieval.generation import Generation
from querybag.retrieval.values import SEPARATOR
from querybag.text import grammar
from querybag.text.analyzer import analyze
from querybag.text.folding import unfolded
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
    place, is_head = pl.col("place"), pl.col("is_head")
    words = _title_words(generation.documents)
    runs = (
        words.select(
            "language",
            "title",
            "place",
            size=size,
            text=pl.concat_str([pl.col("word").shift(back) for back in reversed(range(size))], separator=" "),
            count=pl.when(is_head).then(HEAD_WEIGHT).otherwise(1),
            wanted=(place >= size - 1) & (is_head | (place == size - 1) | (size == 1)),
        )
        for size in range(1, MAX_PHRASE_WORDS + 1)
    )
    phrases = (
        pl.concat(runs)
        .filter("wanted", pl.col("text").str.len_chars() > 2)
        .group_by("text", "language")
        .agg(pl.col("count").sum(), pl.col("title", "place", "size").first())
        .sort("count", "text", "language", descending=[True, False, False])
        .head(MAX_CATALOG_PHRASES)
    )
    examples = generation.fields_of(phrases["title"].to_numpy())
    for (text, language, count, _, last, size), fields in zip(phrases.iter_rows(), examples, strict=True):
        if not (title := text_of(fields["title"])).isascii():  # its accents and spacing are as a title has them
            tokens = analyze(title, language)
            text = title[slice(*unfolded(title, tokens[last - size + 1].start, tokens[last].end))].lower()
        yield text, language, count


def _title_words(documents: Documents) -> pl.DataFrame:
    """A row for each word of some titles. A number has lost its unit here, so it is null and ends a phrase."""
    lexicon, words = documents.lexicon, documents.words[documents.in_titles()]
    titles = np.repeat(np.arange(len(documents)), documents.lengths[:, TITLE])
    spellings, languages = (pl.Series(list(texts), dtype=pl.String) for texts in (lexicon.words, lexicon.languages))
    columns = {"title": titles, "word": spellings[words], "language": languages[words]}
    return (
        pl.DataFrame(columns | {"is_head": lexicon.terms[words] == documents.heads[titles]})
        .filter(pl.col("title") % (len(documents) // MAX_TITLES + 1) == 0)
        .with_columns(
            word=pl.when(~pl.col("word").str.contains(r"^\d")).then("word"), place=pl.int_range(pl.len()).over("title")
        )
    )
