"""A table of analysed documents. The catalog is one; so are the hits that another engine sends to be reranked."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_128

from querybag.retrieval.codes import codes_of
from querybag.retrieval.values import Values, listed
from querybag.schema.progress import Progress, silent
from querybag.schema.settings import Settings
from querybag.store.columns import Strings, offsets_of
from querybag.store.compiled import AHEAD, compiled, prefetch
from querybag.store.growth import appended, appended_offsets
from querybag.store.lists import Lists
from querybag.store.vectors import BLOCK, Vectors
from querybag.text import grammar, terms
from querybag.text.analyzer import analyze, language_code

TITLE, LABELS, BODY = ZONES = range(3)  # labels are the short fields: brand, category, SKU
_ZONE_OF_TYPE = {"text": BODY, "keyword": LABELS, "category": LABELS, "code": LABELS}
# BM25F. Short zones repeat a word by accident, so they saturate early and are hardly normalised.
ZONE_BOOSTS = np.array([1.0, 0.3, 0.5])
ZONE_NORMALISATION = np.array([0.5, 0.3, 0.75])
SATURATION = 0.7
NO_POSITION = 255


def text_of(value: Any) -> str:
    return ", ".join(value) if isinstance(value, list) else value


def language_of(fields: Mapping[str, Any], settings: Settings) -> str:
    return language_code(text_of(fields["language"])) if "language" in fields else settings.language


def embedded_text(fields: Mapping[str, Any], settings: Settings) -> str:
    """The title, the labels that it does not already give, and the longer text.

    Never a number, a SKU or a declared keyword: price and stock change often, and must cost no embedding.
    """
    title, types = text_of(fields.get("title", "")), settings.field_types
    labels = [text_of(value) for name, value in fields.items() if _is_embedded_label(name, types.get(name))]
    body = [text_of(value) for name, value in fields.items() if types.get(name) == "text" and name != "title"]
    return " ".join([title, *(label for label in labels if label.lower() not in title.lower()), *body]).strip()


def _is_embedded_label(name: str, kind: str | None) -> bool:
    return kind == "category" or (name, kind) == ("brand", "keyword")


def zones_of(settings: Settings) -> dict[str, int]:
    """The fields that are searched."""
    zones = {name: _ZONE_OF_TYPE[kind] for name, kind in settings.field_types.items() if kind in _ZONE_OF_TYPE}
    return zones | {"title": TITLE}


@dataclass(frozen=True)
class Lexicon:
    """The distinct words of some documents."""

    words: Strings
    stems: Strings
    languages: Strings
    terms: np.ndarray  # each stem's key

    def appended(self, other: Lexicon) -> Lexicon:
        """A word that both have then stands twice."""
        texts = (getattr(self, name).appended(getattr(other, name)) for name in ("words", "stems", "languages"))
        return Lexicon(next(texts), next(texts), next(texts), appended(self.terms, other.terms))


@dataclass(frozen=True)
class Documents:
    ids: Strings
    keys: np.ndarray  # of the ids
    languages: Strings
    vectors: Vectors
    titles: Strings  # their stems, with a space around each
    lexicon: Lexicon
    words: np.ndarray  # every document's words in order, zone after zone, as rows of the lexicon
    word_offsets: np.ndarray
    lengths: np.ndarray  # words per document and zone
    mean_lengths: np.ndarray  # per zone, over the catalog
    terms: np.ndarray  # every document's distinct terms, sorted
    term_offsets: np.ndarray
    weights: np.ndarray  # per term: its saturated frequency, 0 to 1
    zones: np.ndarray  # per term: a bit for each zone that has it
    positions: np.ndarray  # per term: where the title first has it
    heads: np.ndarray  # the term of the word that says what the title's thing is, or 0
    labels: Lists  # document -> the values of its keyword and category fields; each field's weights sum to 1
    prices: np.ndarray  # NaN where there is none
    codes: Strings

    def __len__(self) -> int:
        return len(self.keys)

    def appended(self, other: Documents) -> Documents:
        grown: dict[str, Any] = {"mean_lengths": self.mean_lengths}
        grown["words"] = appended(self.words, other.words + len(self.lexicon.terms))
        for name in vars(self).keys() - grown.keys():
            own, more = getattr(self, name), getattr(other, name)
            join = appended_offsets if name.endswith("_offsets") else appended
            grown[name] = join(own, more) if isinstance(own, np.ndarray) else own.appended(more)
        return Documents(**grown)

    def find(self, rows: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row and wanted term, its weight, zones and title position."""
        rows = rows.astype(np.int64, copy=False)
        return _find_terms(self.terms, self.term_offsets, self.weights, self.zones, self.positions, rows, wanted)

    def digest(self) -> str:
        """The same for tables with the same words and vectors, whatever their prices."""
        digest, lexicon = xxh3_128(), self.lexicon
        for part in (self.words, self.lengths, lexicon.words.data, lexicon.terms, self.vectors.codes):
            digest.update(part.ravel().data)
        return digest.hexdigest()

    def in_titles(self) -> np.ndarray:
        """Which of `words` belong to a title."""
        return np.repeat(np.indices(self.lengths.shape)[1].ravel() == TITLE, self.lengths.ravel())


def analyse_documents(
    documents: Sequence[tuple[str, Mapping[str, Any]]],
    vectors: Vectors,
    settings: Settings,
    values: Values,
    mean_lengths: np.ndarray | None = None,
    progress: Progress = silent,
) -> Documents:
    """`values` and `mean_lengths` are the catalog's; without the latter, these documents are the catalog."""
    zone_of = zones_of(settings)
    short = [name for name, zone in zone_of.items() if zone != BODY]
    lexicon: dict[tuple[str, str, str], int] = {}
    words, keys, positions, titles = array("i"), array("q"), array("B"), []
    lengths, counts = np.zeros((2, len(documents), len(ZONES)), np.int32)
    heads = np.zeros(len(documents), np.int64)
    for row, (_, fields) in enumerate(documents):
        language, title = language_of(fields, settings), ""
        for name in sorted(fields.keys() & zone_of.keys(), key=lambda name: (zone_of[name], name)):
            tokens = analyze(text_of(fields[name]), language)
            stems = [token.stem for token in tokens]
            found = stems + terms.pairs(tokens) + terms.extras(tokens)
            placed = min(len(tokens), NO_POSITION) if name == "title" else 0
            if name == "title":
                title, head = " ".join(stems), grammar.title_head(tokens, language)
                heads[row] = terms.key_of(head.stem) if head else 0
            words.extend([lexicon.setdefault((token.word, token.stem, language), len(lexicon)) for token in tokens])
            keys.extend(map(terms.key_of, found))
            positions.extend([*range(placed), *[NO_POSITION] * (len(found) - placed)])
            lengths[row, zone_of[name]] += len(tokens)
            counts[row, zone_of[name]] += len(found)
        titles.append(f" {title} ")
        if row % 1000 == 0 or row == len(documents) - 1:
            progress("Analysing text", row + 1, len(documents))
    if mean_lengths is None:
        mean_lengths = np.maximum(lengths.sum(axis=0) / np.maximum((lengths > 0).sum(axis=0), 1), 1)
    spellings, stems, languages = ([entry[part] for entry in lexicon] for part in range(3))
    return Documents(
        ids=Strings.of(id_ for id_, _ in documents),
        keys=terms.keys_of(id_ for id_, _ in documents),
        languages=Strings.of(language_of(fields, settings) for _, fields in documents),
        vectors=vectors,
        titles=Strings.of(titles),
        lexicon=Lexicon(Strings.of(spellings), Strings.of(stems), Strings.of(languages), terms.keys_of(stems)),
        words=np.array(words, np.int32),
        word_offsets=offsets_of(lengths.sum(axis=1)),
        lengths=lengths,
        mean_lengths=mean_lengths,
        heads=heads,
        labels=values.of_documents([fields for _, fields in documents]),
        prices=np.array([_price(fields) for _, fields in documents], np.float64),
        codes=Strings.of(codes_of([text_of(own[name]) for name in short if name in own]) for _, own in documents),
        **_distinct_terms(np.asarray(keys), np.asarray(positions), counts, lengths / mean_lengths),
    )


def _price(fields: Mapping[str, Any]) -> float:
    return min((price for price in listed(fields.get("price")) if isinstance(price, float)), default=np.nan)


def _distinct_terms(
    keys: np.ndarray, positions: np.ndarray, counts: np.ndarray, relative_lengths: np.ndarray
) -> dict[str, np.ndarray]:
    """Merge the occurrences of each term in a document. `counts` has the occurrences per document and zone."""
    ends, blocks = offsets_of(counts.sum(axis=1)), []
    for start in range(0, len(counts) + 1, BLOCK):
        rows, own = slice(start, start + BLOCK), slice(ends[start], ends[min(start + BLOCK, len(counts))])
        blocks.append(_merged(keys[own], positions[own], counts[rows], relative_lengths[rows]))
    merged = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    return {"term_offsets": offsets_of(merged.pop("sizes")), **merged}


def _merged(
    keys: np.ndarray, positions: np.ndarray, counts: np.ndarray, relative_lengths: np.ndarray
) -> dict[str, np.ndarray]:
    cells = np.repeat(np.arange(counts.size, dtype=np.int32), counts.ravel())
    order = np.lexsort((keys, cells // len(ZONES)))
    keys, cells = keys[order], cells[order]
    rows, zones = np.divmod(cells, len(ZONES))
    first = np.flatnonzero((np.diff(keys, prepend=-1) != 0) | (np.diff(rows, prepend=-1) != 0))
    worth = ZONE_BOOSTS / (1 - ZONE_NORMALISATION + ZONE_NORMALISATION * relative_lengths)
    frequencies = np.add.reduceat(worth.astype(np.float32).ravel()[cells], first)
    return {
        "terms": keys[first],
        "sizes": np.bincount(rows[first], minlength=len(counts)),
        "weights": frequencies / (frequencies + np.float32(SATURATION)),
        "zones": np.bitwise_or.reduceat((1 << zones).astype(np.uint8), first),
        "positions": np.minimum.reduceat(positions[order], first),
    }


@compiled
def _find_terms(
    terms: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    zones: np.ndarray,
    positions: np.ndarray,
    rows: np.ndarray,
    wanted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    shape = (len(rows), len(wanted))
    found = np.zeros(shape, np.float32), np.zeros(shape, np.uint8), np.full(shape, NO_POSITION, np.int32)
    may_be_wanted = np.zeros(1024, np.bool_)
    for term in wanted:
        may_be_wanted[term & 1023] = True
    for row in rows:
        prefetch(offsets, row)
    for candidate, row in enumerate(rows):
        later = offsets[rows[min(candidate + AHEAD, len(rows) - 1)]]
        for line in range(0, 32, 8):
            prefetch(terms, later + line)
        prefetch(weights, later)
        prefetch(weights, later + 16)
        prefetch(zones, later)
        prefetch(positions, later)
        for entry in range(offsets[row], offsets[row + 1]):
            for column in range(len(wanted) if may_be_wanted[terms[entry] & 1023] else 0):
                if terms[entry] == wanted[column]:
                    found[0][candidate, column] = weights[entry]
                    found[1][candidate, column] = zones[entry]
                    found[2][candidate, column] = positions[entry]
    return found
