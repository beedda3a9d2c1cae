"""Why a document stands where it does, or at which stage it was lost."""

import numpy as np

from querybag.retrieval.generation import Generation
from querybag.schema.results import Explanation
from querybag.search.matches import Matches
from querybag.search.paging import Page, Pager

_REMOVED = {
    "hidden": "A rule hides it.",
    "category": "It is outside the query's category, which is sure enough to filter.",
}
_SLIGHT = 5e-5


def explain_hit(matches: Matches, row: int, rank: int, *, related: bool) -> Explanation:
    if related:
        return _explained(matches, row, "related", "It does not match, and tops up the page.", rank)
    return _explained(matches, row, "shown", "It matches, and is on this page.", rank)


def explain_row(
    matches: Matches, pager: Pager, page: Page, offset: int, row: int, generation: Generation
) -> Explanation:
    """The first stage that a listed document did not pass."""
    if row in page.rows:
        place = int(np.flatnonzero(page.rows == row)[0])
        return explain_hit(matches, row, offset + place + 1, related=place >= len(page.variants))
    for stage, rows in matches.removed:
        if row in rows:
            return _explained(matches, row, stage, _REMOVED[stage])
    if row not in matches.rows:
        if not _lanes(matches, row):
            detail = "It lacks a required word, and is not among the nearest in any lane."
            return Explanation("retrieval", detail, None, [], {})
        return _explained(matches, row, "threshold", "It lacks a required word, and scores too low to match without.")
    if not pager.passes(np.array([row]))[0]:
        return _explained(matches, row, "filter", "It matches, but does not pass the filter.")
    passed = np.flatnonzero(pager.passes(matches.rows))
    rows, groups = matches.rows[passed], pager.groups(matches.rows[passed])
    order = pager.ordered(matches, passed, groups, len(rows))
    place = int(np.flatnonzero(rows[order] == row if groups is None else groups[order] == groups[rows == row])[0])
    if (first := int(rows[order[place]])) != row:
        detail = f"Its variant {generation.documents.ids[first]!r} stands for its group."
        return _explained(matches, row, "collapsed", detail, place + 1)
    return _explained(matches, row, "page", "It matches, and is on another page.", place + 1)


def _lanes(matches: Matches, row: int) -> list[str]:
    return list(dict.fromkeys(lane for lane, rows in matches.lanes if row in rows))


def _explained(matches: Matches, row: int, stage: str, detail: str, rank: int | None = None) -> Explanation:
    moves = {name: float(amounts[rows == row].sum()) for name, (rows, amounts) in matches.lifts if row in rows}
    if row not in matches.joined:
        moves |= matches.moves(row)
    largest = sorted(moves.items(), key=lambda move: (move[0] == "typical", -abs(move[1])))
    rounded = {name: round(float(amount), 4) for name, amount in largest if abs(amount) > _SLIGHT}
    return Explanation(stage, detail, rank, _lanes(matches, row) or ["nearest"], rounded)
