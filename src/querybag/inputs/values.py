"""Numbers and times as people write them. A cell that cannot be read becomes null."""

from functools import partial

import polars as pl

from querybag.inputs.table import by_blocks
from querybag.schema.errors import InputError

_CLOCKS = (" %H:%M:%S%.f%#z", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_ISO = ["%Y-%m-%dT%H:%M:%S%.fZ"]  # the commonest is tried before any is rewritten
_PLAIN_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%b-%Y", "%B %d %Y")
_DAY_OR_MONTH_FIRST = (("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"), ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"))
_EARLIEST, _LATEST = 0, 2**42  # milliseconds: 1970 to 2109


def numbers(cells: pl.Series) -> pl.Series:
    """A comma is the decimal sign if the column shows so anywhere; otherwise it groups thousands."""
    distinct = cells.drop_nulls().unique()
    return cells.replace_strict(distinct, _numbers(distinct), default=None, return_dtype=pl.Float64)


def _numbers(cells: pl.Series) -> pl.Series:
    bare = cells.str.normalize("NFKC").str.replace_all(r"[\p{Sc}\s']|^[A-Z]{3}|[A-Z]{3}$", "")
    if bare.str.contains(r",(\d{1,2}|\d{4,})$|\.\d{3},|^0,").any():
        bare = bare.str.replace_all(r"\.(\d{3})\b", "$1").str.replace(",", ".", literal=True)
    values = bare.str.replace_all(r",(\d{3})\b", "$1").cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(True), None)


def milliseconds(cells: pl.Series, date_format: str | None, source: str) -> pl.Series:
    """Times since 1970 in UTC. A time without a zone is taken to be UTC."""
    if date_format:
        try:
            return _parsed(cells, [date_format])
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{source}: cannot use date_format {date_format!r}: {error}") from error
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
    times = _parsed(cells, _ISO)
    if times.null_count() > cells.null_count():
        times = times.fill_null(_epochs(_plain(cells)))
    return times.fill_null(_dated(cells.set(times.is_not_null(), None), _PLAIN_DATES))


def _plain(cells: pl.Series) -> pl.Series:
    text = cells.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r" ?(Z|UTC|GMT)$", "").str.replace_all(",", "")
    return text.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1-$2-$3").str.replace(r" ([+-]\d\d:?\d\d)$", "$1")


def _epochs(text: pl.Series) -> pl.Series:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    value = pl.first().cast(pl.Float64, strict=False)
    scaled = pl.coalesce(
        pl.when(value.is_between(_EARLIEST, _LATEST / scale)).then(value * scale) for scale in (1e3, 1, 1e-3, 1e-6)
    )
    return text.to_frame().select(scaled.round().cast(pl.Int64)).to_series()


def _dated(cells: pl.Series, dates: tuple[str, ...]) -> pl.Series:
    return _parsed(_plain(cells) if cells.count() else cells, [date + clock for date in dates for clock in _CLOCKS])


def _parsed(text: pl.Series, formats: list[str]) -> pl.Series:
    times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    for pattern in formats:
        if text.null_count() == len(text):
            break
        found = text.str.to_datetime(pattern, time_unit="ms", strict=False).dt.epoch("ms")
        times = times.fill_null(found.set(~found.is_between(_EARLIEST, _LATEST).fill_null(True), None))
        text = text.set(times.is_not_null(), None)
    return times
