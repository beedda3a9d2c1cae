"""A query that names a document, by its id, its SKU or a model number, gets that document first in any mode."""

from functools import reduce

import numpy as np

from querybag.retrieval.codes import asked_forms, codes_in, rows_with_part
from querybag.retrieval.fields import EXACT
from querybag.retrieval.generation import Generation
from querybag.search.matches import TIER, Matches
from querybag.text.grammar import content
from querybag.understanding.interpreter import Wording

CODE_LIFT, EXACT_LIFT = 2 * TIER, 1000 * TIER  # pins lie between them


def identified(matches: Matches, wording: Wording, generation: Generation) -> Matches:
    matches = matches.lifted("model number", _with_codes(wording, generation), CODE_LIFT, joining=True)
    for form in asked_forms(wording.query):
        if len(rows := generation.columns[EXACT].rows_with(form)) and len(rows := rows[generation.listed[rows]]):
            as_typed = np.isin(rows, generation.rows_of([wording.query.strip()]))
            return matches.lifted("exact id or SKU", rows, EXACT_LIFT * (1 + as_typed), joining=True)
    return matches


def _with_codes(wording: Wording, generation: Generation) -> np.ndarray:
    """Those that have each code as a part of theirs, and the other words. Whole words are the ranker's business."""
    codes = codes_in(wording.corrected, wording.language)
    if not codes:
        return np.empty(0, np.int64)
    tokens = content(wording.tokens, wording.language)
    others = [token.stem for token in tokens if not any(code.start <= token.start < code.end for code in codes)]
    is_plain = others or all(code.text.isdigit() for code in codes)
    if is_plain and len(generation.having(token.stem for token in tokens)):
        return np.empty(0, np.int64)
    having = [rows_with_part(generation.documents.codes, code.text) for code in codes]
    rows = reduce(np.intersect1d, [*having, *([generation.having(others)] if others else [])])
    return rows[generation.listed[rows]]
