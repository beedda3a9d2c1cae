"""Which column of a header is which of ours, and whether the header is of a known format."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self

from querybag.inputs.names import listed, loose
from querybag.schema.errors import InputError
from querybag.schema.settings import Settings

if TYPE_CHECKING:  # an engine's fields are named on the query path, which does not import Polars
    from querybag.inputs.table import Table

Places = dict[str, list[int]]


@dataclass(frozen=True)
class Format:
    name: str
    marks: tuple[str, ...]  # a header is of this format if it has one of the names in each
    names: Mapping[str, str]  # our column, or one that `reshape` needs -> the format's names for it
    reshape: Callable[[list[Table], Layout], list[Table]]  # it gets all the tables that have this step
    unless: tuple[str, ...] = ()  # a header with one of these columns of ours is not of this format
    supplies: tuple[str, ...] = ()  # the required columns that the header need not have
    fields: Mapping[str, str] = field(default_factory=dict)  # further fields of a catalog -> their types
    keeps_rest: bool = False  # the other columns, under their own names


class Match(NamedTuple):
    header: list[str]
    places: dict[str, int]
    format: Format | None

    def name_of(self, ours: str) -> str:
        return self.header[self.places[ours]] if ours in self.places else ""

    @property
    def unread(self) -> list[str]:
        return [name for place, name in enumerate(self.header) if name and place not in self.places.values()]


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of input."""

    kind: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    settings: Settings = field(default_factory=Settings)
    common: Mapping[str, str] = field(default_factory=dict)  # our column -> what people call it
    formats: tuple[Format, ...] = ()
    instead: tuple[str, ...] = ()  # optional columns that together stand in for the required ones
    split: str = "train"  # or "test": the part to take of a published data set

    @property
    def paths(self) -> list[str]:
        """The names that lead into a record's objects."""
        spellings = [*self.settings.columns.values(), *(listed(n) for own in self.formats for n in own.names.values())]
        return [name for names in spellings for name in names if "." in name]

    def unmapped(self) -> Self:
        return replace(self, settings=replace(self.settings, columns={}))

    def fit(self, header: Sequence[str]) -> tuple[bool, int]:
        """Whether a row would do as the header, and how many of its cells are names that we know."""
        found, _, lacking = self.read(header)
        return not lacking, len(found)

    def match(self, header: Iterable[object], source: str) -> Match:
        """Refuses a header that lacks a needed column, or leaves one in doubt."""
        names = [str(name).strip() for name in header]
        found, format_, lacking = self.read(names)
        for ours in lacking:
            raise InputError(
                f"{source}: no column {ours!r} among {', '.join(repr(name[:40]) for name in names[:30])}. "
                f'Rename one, or map it in the config: [columns] {ours} = "your column".'
            )
        for first, second in (map(names.__getitem__, own[:2]) for own in found.values() if len(own) > 1):
            if loose(first) == loose(second):
                raise InputError(f"{source}: two columns are named {first!r}. Rename or remove one.")
            raise two_ids(source, first, second)
        places = {ours: own[0] for ours, own in found.items()}
        if format_ and format_.keeps_rest:
            places |= {name: at for at, name in enumerate(names) if name and at not in places.values()}
        return Match(names, places, format_)

    def find(self, header: Sequence[str], format_: Format | None = None) -> Places:
        """The config's names come first, then the format's, then ours. What is left may have a common name."""
        exact, near, own = _places(header, str.lower), _places(header, loose), format_.names if format_ else {}
        found, wanted = Places(), dict.fromkeys((*self.required, *self.optional, *own))
        for ours in wanted:
            for name in (*self.settings.columns.get(ours, ()), *listed(own.get(ours, "")), ours):
                if places := exact.get(name.strip().lower()) or near.get(loose(name)):
                    found[ours] = places
                    break
        for ours in (ours for ours in wanted if ours not in found and self.settings.columns.get(ours) != []):
            named = [near[key] for name in listed(self.common.get(ours, "")) if (key := loose(name)) in near]
            if ours == "id" and named:  # it may be the `sku` as well
                found[ours] = sorted(place for places in named for place in places)
            elif free := [places for places in named if places not in found.values()]:
                found[ours] = free[0]
        return found

    def read(self, header: Sequence[str]) -> tuple[Places, Format | None, list[str]]:
        """What is found, the format, and the needed columns that are not found."""
        found, names = self.find(header), {name.strip().lower().replace("_", " ") for name in header}
        needed = self.instead if self.instead and set(self.instead) <= found.keys() else self.required
        for own in self.formats:
            if all(names.intersection(listed(mark)) for mark in own.marks) and not found.keys() & own.unless:
                found = self.find(header, own)
                return found, own, [ours for ours in needed if ours not in (*found, *own.supplies)]
        return found, None, [ours for ours in needed if ours not in found]


def two_ids(source: str, first: str, second: str) -> InputError:
    return InputError(
        f"{source}: either {first!r} or {second!r} could be the document's id. "
        f'Say which in the config, such as [columns] id = "{second}". Given the log too, `querybag inspect` finds out.'
    )


def _places(header: Sequence[str], key: Callable[[str], str]) -> Places:
    places = Places()
    for place, name in enumerate(header):
        places.setdefault(key(name.strip()), []).append(place)
    return places
