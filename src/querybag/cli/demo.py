"""`querybag demo`: the bundled Tabler icons, with their makers' tags as queries."""

from itertools import zip_longest
from pathlib import Path

import querybag
from querybag.cli.printing import print_table, print_training, say

ICONS = Path(__file__).with_name("icons")
_MODES = ("keyword", "base", "best")
_QUERIES = ("pet", "breakfast", "shoping cart")


def run_demo(folder: Path) -> None:
    index = querybag.build(folder, ICONS / "catalog.csv.gz", judgments=ICONS / "judgments.csv.gz", progress=True)
    for query in _QUERIES:
        results = [index.search(query, k=5, mode=mode) for mode in _MODES]
        corrected = results[-1].understanding.corrected
        reading = f", read as {corrected!r}" if corrected != query else ""
        say()
        say(f"{query!r}{reading} ({'a tag that it was trained on' if index.bag(query) else 'not trained on'})")
        titles = zip_longest(*([hit.fields["title"] for hit in found.hits] for found in results), fillvalue="-")
        print_table(list(_MODES), [list(row) for row in titles], text_columns=len(_MODES))
    say()
    if index.training:
        print_training(index.training)
