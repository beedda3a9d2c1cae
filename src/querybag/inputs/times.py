"""Times as people write them. A cell that cannot be read becomes null."""

from functools import partial

import polars as pl

from querybag.inputs.table import by_blocks
from querybag.schema.errors import InputError

_CLOCKS = (*(f" {c}{z}" for c in ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p") for z in ("%#z", "")), "")
# The commonest are tried before any is rewritten.
_ISO = ["%Y-%m-%dT%H:%M:%S%.fZ", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z"]
_PLAIN_DATES = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d/%b/%Y",
    "%B %d %Y",
)
_DAY_OR_MONTH_FIRST = (("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"), ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"))
# Hours from UTC. A name that several zones share, such as IST or CST, is not read.
_ZONES = {"UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
_ZONES |= {"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_REWRITES = (
    (r"^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? |\[[\w/]+\]$|(\d)Z$|(?:GMT|UTC)([+-])", "$1$2"),
    (r"(\d)T(\d)|(/\d{4}):(\d)", "$1$3 $2$4"),
    (r"(:\d\d),(\d)", "$1.$2"),
    (r",| ([+-]\d\d:?\d\d)$", "$1"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1-$2-$3"),
    (r"^(20\d\d)(\d\d)(\d\d) ?(\d\d)(\d\d)(\d\d)$", "$1-$2-$3 $4:$5:$6"),
)
PROBES = 200
_EARLIEST, _LATEST = 0, 2**42  # milliseconds: 1970 to 2109
_SERIALS, _SERIAL_OF_1970, _DAY = (30_000, 70_000), 25_569, 86_400  # a spreadsheet counts days: 1982 to 2091


def milliseconds(cells: pl.Series, date_format: str | None, source: str) -> pl.Series:
    """Since 1970 in UTC. A time without a zone is taken to be UTC."""
    if date_format:
        try:
            times = _parsed(cells, [date_format])
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{source}: cannot use date_format {date_format!r}: {error}") from error
        return times.fill_null(_unambiguous(cells.set(times.is_not_null(), None)))
    if all(own.str.contains(r"^\d{5}([.,]\d+)?$").all() for own in (cells.head(PROBES), cells)):
        days = cells.str.replace(",", ".", literal=True).cast(pl.Float64)
        if days.is_between(*_SERIALS).all():
            return ((days - _SERIAL_OF_1970) * _DAY).round().cast(pl.Int64) * 1000
    times = by_blocks(cells, _unambiguous)
    if times.null_count() == cells.null_count():
        return times
    rest = cells.set(times.is_not_null(), None)
    day_first, month_first = (by_blocks(rest, partial(_dated, dates=dates)) for dates in _DAY_OR_MONTH_FIRST)
    if day_first.null_count() == month_first.null_count() and not day_first.equals(month_first):
        example = cells.filter(day_first.ne_missing(month_first))[0]
        raise InputError(
            f"{source}: the timestamp {example!r} could have the day or the month first. "
            'Say which in the config, such as date_format = "%d/%m/%Y %H:%M".'
        )
    return times.fill_null(min(day_first, month_first, key=pl.Series.null_count))


def _unambiguous(cells: pl.Series) -> pl.Series:
    times = _parsed(cells, _ISO) if cells.str.contains("-", literal=True).any() else _parsed(cells, [])
    if times.null_count() > cells.null_count():
        times = times.fill_null(_epochs(cells))
    return times.fill_null(_dated(cells.set(times.is_not_null(), None), _PLAIN_DATES))


def _epochs(cells: pl.Series) -> pl.Series:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    if cells.str.contains(",", literal=True).any():
        cells = cells.str.replace_all(r",(\d{3})\b", "$1")
    value = pl.first().cast(pl.Float64, strict=False)
    is_date = value.is_between(1.9e7, 2.1e7) | value.is_between(2e13, 2.1e13)  # such as 20240325
    scaled = pl.coalesce(
        pl.when(value.is_between(_EARLIEST, _LATEST / scale)).then(value * scale) for scale in (1e3, 1, 1e-3, 1e-6)
    )
    return cells.to_frame().select(pl.when(~is_date).then(scaled.round().cast(pl.Int64))).to_series()


def _dated(cells: pl.Series, dates: tuple[str, ...]) -> pl.Series:
    if not cells.count():
        return _parsed(cells, [])
    for pattern, replacement in _REWRITES:
        if cells.str.contains(pattern).any():
            cells = cells.str.replace_all(pattern, replacement)
    if cells.str.contains(r" [A-Z]{3,4}$").any():
        cells = cells.str.replace_many({f" {zone}": f"{hours:+03}:00" for zone, hours in _ZONES.items()})
    spellings = [date + clock for date in dates for clock in _CLOCKS]
    if len(cells) <= PROBES:
        return _parsed(cells, spellings)
    # Only the spellings that a few of each shape have are tried on all.
    shapes = cells.to_frame("text").group_by(pl.col("text").str.replace_many([*"123456789"], ["0"]).alias("shape"))
    few = shapes.agg(pl.col("text").head(PROBES).append(pl.col("text").tail(PROBES)))["text"].explode()
    return _parsed(cells, [own for own in spellings if _parsed(few, [own]).count()])


def _parsed(text: pl.Series, formats: list[str]) -> pl.Series:
    times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    for pattern in formats:
        if text.null_count() == len(text):
            break
        found = text.str.to_datetime(pattern, time_unit="ms", strict=False).dt.epoch("ms")
        times = times.fill_null(found.set(~found.is_between(_EARLIEST, _LATEST).fill_null(True), None))
        text = text.set(times.is_not_null(), None)
    return times
