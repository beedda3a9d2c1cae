"""Where names do not settle it, values do: which columns are the ids, the title and the query, and of what type."""

import re
from itertools import product

import polars as pl

from querybag.inputs import values
from querybag.inputs.inspection.sheets import Sheet, layouts_of
from querybag.inputs.layout import Layout
from querybag.inputs.names import OTHER_ID
from querybag.schema.settings import Settings

MIN_JOINED = 0.5  # of a log's rows, for two columns to be taken for the same ids
MAX_KEYWORDS, MAX_TITLE_CHARACTERS, MIN_TEXT_WORDS, PROBES = 2000, 200, 6, 5000


class Guesser:
    def __init__(self, sheets: list[Sheet], settings: Settings) -> None:
        """It gives each sheet a kind."""
        self._settings, self._layouts = settings, layouts_of(settings)
        self.guesses: list[str] = []
        for sheet in (sheet for sheet in sheets if not sheet.kind):
            is_first = all(other.kind != "catalog" for other in sheets) and self._keys(sheet)
            sheet.kind = "catalog" if is_first else "clicks"
            self.guesses.append(f"{sheet.source} is the {sheet.kind}.")
        self._catalogs = [sheet for sheet in sheets if sheet.kind == "catalog"]
        self._logs = [sheet for sheet in sheets if sheet.kind != "catalog"]

    def columns(self) -> dict[str, list[str]]:
        """As under [columns]: the config's, and every name that is not ours or a format's."""
        chosen = {id(sheet): self._named(sheet) for sheet in (*self._catalogs, *self._logs)}
        for catalog, log in product(self._catalogs[:1], self._logs):
            self._join(catalog, log, chosen[id(catalog)], chosen[id(log)])
        columns: dict[str, list[str]] = {}
        for sheet in (*self._catalogs, *self._logs):
            self._complete(sheet, own := chosen[id(sheet)])
            for ours, place in own.items():
                names, name = columns.setdefault(ours, []), sheet.header[place]
                # A list's first name that a file has is taken, so this one goes before any other that this file has.
                if name not in names:
                    names.insert(next((n for n, other in enumerate(names) if other in sheet.header), len(names)), name)
        others = {ours: names for ours, names in columns.items() if {name.lower() for name in names} != {ours}}
        return others | self._settings.columns

    def _named(self, sheet: Sheet) -> dict[str, int]:
        found, format_, _ = self._layouts[sheet.kind].read(sheet.header)
        own = {ours: places[0] for ours, places in found.items() if len(places) == 1 and ours != OTHER_ID}
        return (
            {} if format_ else {ours: at for ours, at in own.items() if sheet.header[at] != "_id" and ours != "score"}
        )

    def _keys(self, sheet: Sheet) -> list[int]:
        """The columns that could be a catalog's ids."""
        bare = (place for place, cells in enumerate(sheet.cells) if not cells.str.contains(r"\s").any())
        return [place for place in bare if sheet.is_unique(place)]

    def _join(self, catalog: Sheet, log: Sheet, theirs: dict[str, int], own: dict[str, int]) -> None:
        """The pair of columns that joins best; of equals, the one that the names suggest."""
        layout = self._layouts[log.kind]
        if "id" in self._settings.columns or layout.read(log.header)[1]:
            return
        found = self._layouts["catalog"].read(catalog.header)
        keys = [*found[0].get("id", ()), *(() if found[1] or "id" in theirs else self._keys(catalog))]
        named = [place for ours in ("id", OTHER_ID) for place in layout.find(log.header).get(ours, ())]

        def joined(pair: tuple[int, int]) -> float:
            cells = log.cells[pair[1]].drop_nulls()
            return int(cells.is_in(catalog.cells[pair[0]].implode()).sum()) / max(len(cells), 1)

        for places in (named, range(len(log.header))):
            # A column that numbers the log's rows may join by chance, and so may a position or a grade.
            pairs = [pair for pair in product(keys, places) if joined(pair) >= MIN_JOINED]
            pairs = [pair for pair in pairs if not log.is_unique(pair[1])] or pairs
            if pairs:
                key, place = max(pairs, key=lambda pair: (round(joined(pair), 1), log.cells[pair[1]].n_unique()))
                if own.get("id") != place or not (found[1] or theirs.get("id") == key):
                    self.guesses.append(
                        f"The id is {log.header[place]!r} in {log.source} and {catalog.header[key]!r} in "
                        f"{catalog.source}, as {joined((key, place)):.0%} of the rows join so."
                    )
                own["id"] = place
                theirs |= {} if found[1] else {"id": key}
                return

    def _complete(self, sheet: Sheet, own: dict[str, int]) -> None:
        layout: Layout = self._layouts[sheet.kind]
        for ours in (ours for ours in layout.read(sheet.header)[2] if ours not in own):
            free = [place for place in range(len(sheet.header)) if place not in own.values() and sheet.header[place]]
            if ours == "id":
                places = [place for place in self._keys(sheet) if place in free][: sheet.kind == "catalog"]
            else:
                worded = {place: _wordiness(sheet.cells[place]) for place in free}
                places = [max(worded, key=worded.__getitem__)] if any(worded.values()) else []
            for place in places:
                own[ours] = place
                self.guesses.append(f"The {ours} is {sheet.header[place]!r} in {sheet.source}.")


def _wordiness(cells: pl.Series) -> float:
    """How much a column is like titles or queries: varied, short, and made of words."""
    cells = cells.drop_nulls().head(PROBES)
    words = cells.filter(
        cells.str.contains(r"^(.*\s)?\p{L}{2,}(\s.*)?$") & (cells.str.len_chars() < MAX_TITLE_CHARACTERS)
    )
    return words.n_unique() if 2 * len(words) > len(cells) else 0


def field_type(name: str, cells: pl.Series) -> str:
    cells = cells.drop_nulls().head(PROBES)

    def mostly(flags: pl.Series) -> bool:
        return flags.sum() >= 0.9 * len(cells)

    if mostly(cells.str.contains(r"^(https?://|\{)")):
        return "stored"
    if mostly(values.numbers(cells).is_not_null()) and not cells.str.contains(r"^0\d|^\d{8,}$").any():
        return "stored" if re.search(r"(?i:\bid|_id)$|Id$", name) else "number"
    if "categor" in name.lower() or mostly(cells.str.contains(" > ")):
        return "category"
    if 2 * (cells.str.count_matches(r"\s+") >= MIN_TEXT_WORDS).sum() > len(cells):
        return "text"
    return "keyword" if cells.n_unique() <= MAX_KEYWORDS else "stored"
