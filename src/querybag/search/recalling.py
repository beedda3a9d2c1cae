"""What the model remembers of the log, as far as it still holds for the catalog."""

from itertools import islice

from querybag.schema.results import Bag
from querybag.search.searcher import Searcher


def suggestions(searcher: Searcher, typed: str, count: int) -> list[str]:
    model = searcher.snapshot.model
    if model.catalog_change == searcher.generation.change:
        return model.suggestions.complete(typed, count)
    offered = model.suggestions.complete(typed, 3 * count + 20)
    return list(islice((query for query in offered if _leads_somewhere(searcher, query)), count))


def bag_of(searcher: Searcher, query: str, language: str | None) -> Bag | None:
    wording, bags = searcher.interpreter.read(query, language, corrected=False), searcher.interpreter.model.memory.bags
    row = searcher.interpreter.bag_row(wording.typed, wording.language)
    return bags.describe(row) if row >= 0 and bags.evidence[row] else None


def _leads_somewhere(searcher: Searcher, query: str) -> bool:
    """Its documents may have been deleted since the model was trained."""
    wording, bags = searcher.interpreter.read(query, None, corrected=False), searcher.interpreter.model.memory.bags
    row, generation = searcher.interpreter.bag_row(wording.typed, wording.language), searcher.generation
    if row >= 0 and (generation.rows[bags.keys[bags.members[row][0]]] >= 0).any():
        return True
    return bool(wording.tokens) and len(generation.having(token.stem for token in wording.tokens)) > 0
