"""A random catalog with variants, several values to a field and gaps, and a slow, plain reading of filters."""

import operator
import random

from hypothesis import strategies as st

THINGS = {
    "running shoes": "Clothing > Shoes > Running",
    "leather boots": "Clothing > Shoes",
    "wool sweater": "Clothing > Knitwear",
    "desk lamp": "Home > Lighting",
    "coffee mug": "Home > Kitchen > Cups",
    "garden hose": "Garden",
}
BRANDS, COLOURS, TAGS = ["Acme", "Borealis", "Cobalt", "Dune & Co"], ["red", "blue", "green"], ["sale", "new", "eco"]
CATEGORIES = sorted({" > ".join(path.split(" > ")[:n]) for path in THINGS.values() for n in (1, 2, 3)})
FACETS = ["brand", "category", "tags", "price", "sizes"]
CONFIG = {
    "fields": {
        "tags": {"type": "keyword", "separator": "|"},
        "sizes": {"type": "number"},
        "stock": {"type": "keyword"},
    }
}


def product(number, draw):
    thing, brand = draw.choice(list(THINGS)), draw.choice(BRANDS)
    optional = {
        "brand": brand,
        "category": THINGS[thing],
        "price": draw.randrange(0, 4000) / 20,
        "tags": "|".join(draw.sample(TAGS, draw.randint(1, 3))),
        "sizes": draw.sample(range(36, 44), draw.randint(1, 3)),
        "stock": "plenty",
        "group": f"{thing}/{brand}/{draw.randrange(4)}",
    }
    kept = {name: value for name, value in optional.items() if draw.random() < 0.8}
    return {"id": f"p{number}", "title": f"{brand} {draw.choice(COLOURS)} {thing}", "cost": 1234.5678, **kept}


_draw = random.Random(4)
CATALOG = [product(number, _draw) for number in range(1500)]  # a thing has more matches than the ranker's window

QUERIES = st.sampled_from(["", "shoes", "red sweater", "acme", "footwear", "cofee mug", "lamp under $50", "qzxv wkjh"])
_TEXTS = {"brand": [*BRANDS, "ACME", "Nobody"], "category": CATEGORIES, "tags": TAGS, "id": ["p1", "p7", "P7"]}
_NUMBERS = {"price": st.integers(0, 200), "sizes": st.integers(35, 44)}
_BOUNDS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def _conditions(name):
    value = _NUMBERS[name] if name in _NUMBERS else st.sampled_from(_TEXTS[name])
    plain = value | st.lists(value, max_size=3) | st.fixed_dictionaries({"exists": st.booleans()})
    if name in _NUMBERS:
        plain |= st.dictionaries(st.sampled_from(list(_BOUNDS)), value, min_size=1, max_size=2)
    return plain | plain.map(lambda c: {"not": c}) | st.lists(plain, max_size=2).map(lambda c: {"all": c})


_FIELDS = st.lists(st.sampled_from([*_TEXTS, *_NUMBERS]), max_size=2, unique=True).flatmap(
    lambda names: st.fixed_dictionaries({name: _conditions(name) for name in names})
)
FILTERS = _FIELDS | _FIELDS.map(lambda f: {"not": f}) | st.lists(_FIELDS, max_size=3).map(lambda f: {"or": f})
SORTS = st.sampled_from([None, "price", "-price", "sizes", "-sizes", "brand", "-title", ["brand", "-price"]])


def values_of(hit, name):
    cell = hit.id if name == "id" else hit.fields.get(name, [])
    cells = cell if isinstance(cell, list) else [cell]
    if name == "category":
        return [" > ".join(path.split(" > ")[: n + 1]) for path in cells for n in range(path.count(">") + 1)]
    return cells


def passes(hit, written):
    def field(name, condition):
        if name in ("or", "and"):
            return (any if name == "or" else all)(passes(hit, part) for part in condition)
        return not passes(hit, condition) if name == "not" else _holds(name, values_of(hit, name), condition)

    return all(field(*item) for item in written.items())


def _holds(name, own, condition):
    if not isinstance(condition, dict):
        wanted = condition if isinstance(condition, list) else [condition]
        plain = (lambda value: value) if name in ("id", *_NUMBERS) else str.lower
        return bool({*map(plain, own)} & {*map(plain, wanted)})
    if "not" in condition:
        return not _holds(name, own, condition["not"])
    if "all" in condition:
        return all(_holds(name, own, part) for part in condition["all"])
    if "exists" in condition:
        return bool(own) == condition["exists"]
    return any(all(_BOUNDS[key](value, limit) for key, limit in condition.items()) for value in own)


def in_order(hits, sort):
    """`hits` are by relevance. Those without the field come last."""
    for key in reversed([sort] if isinstance(sort, str) else sort or []):
        name, highest = key.lstrip("-"), key.startswith("-")
        having = [hit for hit in hits if values_of(hit, name)]

        def rank(hit, name=name, highest=highest):
            return (max if highest else min)(v.lower() if isinstance(v, str) else v for v in values_of(hit, name))

        hits = sorted(having, key=rank, reverse=highest) + [hit for hit in hits if not values_of(hit, name)]
    return hits


def collapsed(hits):
    firsts = {}
    for hit in hits:
        firsts.setdefault(hit.fields.get("group", hit.id), hit)
    return list(firsts.values())


def matches(index, query, **options):
    return [hit for hit in index.search(query, k=10_000, collapse=False, **options).hits if not hit.related]
