"""A small made-up shop whose customers use their own words for its products."""

import csv
import random
from itertools import product

# What the catalog calls a thing, and what customers call it. No encoder knows the second.
KINDS = {
    "cordless drill": "zorp",
    "garden hose": "blick",
    "ceiling fan": "wumple",
    "air conditioner": "frabble",
    "paint roller": "quonk",
    "step ladder": "glorb",
    "door lock": "snerd",
    "table lamp": "vimble",
    "bath towel": "drazzle",
    "coffee grinder": "plonix",
}
COLOURS = ["red", "green", "black", "white", "yellow", "silver"]
BRANDS = ["Ryobi", "Makita", "Acme"]
OPENINGS = ["", "cheap", "new", "best", "good", "quality", "buy"]


def id_of(kind, colour, brand):
    return f"{kind}-{colour}-{brand}".replace(" ", "-").lower()


CATALOG = [
    {"id": id_of(kind, colour, brand), "title": f"{brand} {colour} {kind}", "brand": brand, "price": 20, "cost": 9}
    for kind, colour, brand in product(KINDS, COLOURS, BRANDS)
] + [
    {"id": "00123", "title": 'DeWalt DCD771C2 18-Volt 1/2" hammer driver', "sku": "ZX-99817"},
    {"id": "12E3", "title": "DeWalt DCD996B 20-Volt 3/8 in. hammer driver"},
    {"id": "stud", "title": "2 in. x 4 in. x 8 ft. pine stud"},
    {"id": "board", "title": "1 in. x 6 in. x 8 ft. pine board"},
    {"id": "drink", "title": "Red Bull energy drink"},
    {"id": "tub", "title": "Acrylic bathtub"},
    {"id": "cafe", "title": "Café crème mugs"},
    {"id": "rtx", "title": "GeForce RTX 3080 graphics card"},
    {"id": "phone", "title": "Apple iPhone 15"},
    {"id": "case", "title": "Silicone case for iPhone 15"},
    {"id": "markup", "title": "<script>alert(1)</script> [bold]poster \x1b[31m"},
]

_WANTS = list(product(OPENINGS, COLOURS, KINDS))
random.Random(0).shuffle(_WANTS)


def _judgments(wants):
    return [
        {"query": f"{opening} {colour} {KINDS[kind]}".strip(), "id": id_of(kind, colour, brand), "grade": grade}
        for opening, colour, kind in wants
        for brand, grade in zip(BRANDS, (3, 2, 1), strict=True)
    ]


TRAIN, DEV = _judgments(_WANTS[:340]), _judgments(_WANTS[340:])


def ids(results):
    return [hit.id for hit in results.hits]


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path
