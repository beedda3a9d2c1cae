"""What pictures add to a search for a colour and a kind of article, where a product's text names no colour."""

import csv
import re
import zipfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

import numpy as np
import polars as pl
from PIL import Image

import querybag
from benchmarks.checks import Check, Table
from benchmarks.datasets import Dataset, draw
from benchmarks.measures import measure

HELD_OUT_SHARE, MIN_RELEVANT, BINS = 0.3, 2, 6
LIFT, BEARABLE_HARM = 0.10, 0.005
CONFIG = {"fields": {name: {"type": "keyword"} for name in ("colour", "gender", "part")}}
_SHADES = ["gray", "golden", "coloured", "colour", "colored", "color", "multicoloured", "violet", "indigo", "ivory"]


def run_pictures(folder: Path, scratch: Path, seed: int, *, tune: bool) -> Table:
    with zipfile.ZipFile(folder / "fashion" / "images.zip") as archive:
        archive.extractall(pictures := scratch / "pictures")
    intact = products(folder, pictures, tune=tune)
    held, bare = intact.filter(part="held"), without_colours(intact)
    data, brands = (by_kind(held, trait) for trait in (pl.col("colour"), pl.col("title").str.extract(r"(\S+)")))
    histograms = {id_: _histogram(pictures / name) for id_, name in intact.select("id", "image").rows()}
    systems = {
        "text alone": {"pictures": False},
        "towers, text alone": {"pictures": False, "tower": True},
        "towers, colour histogram": {"picture_vectors": histograms},
        "pictures, resnet-50": {"pictures": {"folder": pictures, "encoder": "microsoft/resnet-50"}},
        "pictures": {"pictures": pictures},
        "pictures, 2 layers tuned": {"pictures": {"folder": pictures, "tuned_layers": 2}},
    }
    figures = defaultdict(dict)
    for name, options in systems.items():
        for text, catalog in (("no colour", bare), ("intact", intact)):
            index = querybag.build(scratch / name, catalog, config=CONFIG, seed=seed, **options)
            figures[name] |= {f"{text}: {mode}": figure for mode, figure in measured(index, data).items()}
        figures[name]["intact, by brand: best"] = measured(index, brands)["best"]
        figures[name]["own photo first"] = own_first(index, held, pictures) if "pictures" in name else np.nan
    ours, plain, colours = (figures[name] for name in ("pictures", "text alone", "towers, colour histogram"))
    checks = [
        Check("fashion: lift by pictures", ours["no colour: best"] - plain["no colour: best"], LIFT),
        Check("fashion: pictures against a histogram", ours["no colour: best"], colours["no colour: best"]),
        Check("fashion: pictures with the text intact", ours["intact: best"], plain["intact: best"] - BEARABLE_HARM),
    ]
    return Table(f"fashion photos, {len(data.queries)} queries", dict(figures), checks)


def products(folder: Path, pictures: Path, *, tune: bool) -> pl.DataFrame:
    """Those that have a photo. Tuning holds out others than the measuring does."""
    with (folder / "fashion" / "styles.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if (pictures / f"{row['id']}.jpg").exists()]
    return pl.DataFrame(
        {
            "id": row["id"],
            "title": ",".join([row["productDisplayName"], *row.get(None, [])]),
            "category": " > ".join(row[level] for level in ("masterCategory", "subCategory", "articleType")),
            "colour": row["baseColour"],
            "gender": row["gender"],
            "image": f"{row['id']}.jpg",
            "part": "held" if int(draw(row["id"]) / HELD_OUT_SHARE) == tune else "known",
        }
        for row in rows
    )


def without_colours(catalog: pl.DataFrame) -> pl.DataFrame:
    words = {word for colour in catalog["colour"] for word in colour.lower().split()} | set(_SHADES)
    is_held, pattern = pl.col("part") == "held", rf"(?i)\b({'|'.join(map(re.escape, sorted(words)))})\b"
    return catalog.with_columns(
        title=pl.when(is_held).then(pl.col("title").str.replace_all(pattern, " ")).otherwise("title"),
        colour=pl.when(~is_held).then("colour"),
    )


def by_kind(held: pl.DataFrame, trait: pl.Expr) -> Dataset:
    """Queries of a trait and a kind of article, with the held-out products that have both."""
    query = (trait + " " + pl.col("category").str.split(" > ").list.last()).str.to_lowercase()
    judgments = held.select("id", query=query, grade=pl.lit("1")).filter(pl.len().over("query") >= MIN_RELEVANT)
    return Dataset("fashion", held, judgments[:0], judgments)


def measured(index: querybag.Index, data: Dataset) -> dict[str, float]:
    """Among the held-out products."""

    def ids(query: str, mode: str) -> list[str]:
        return [hit.id for hit in index.search(query, mode=mode, filter={"part": "held"}).hits]

    return {mode: measure(data, {q: ids(q, mode) for q in data.queries})["nDCG@10"] for mode in ("best", "semantic")}


def own_first(index: querybag.Index, held: pl.DataFrame, pictures: Path) -> float:
    photos = held.select("id", "image").rows()[:200]
    return mean(index.search(image=pictures / name, k=1).hits[0].id == id_ for id_, name in photos)


def _histogram(file: Path) -> np.ndarray:
    """Of the middle half of the photo, where the product is."""
    pixels = np.array(Image.open(file).convert("RGB"))
    height, width, _ = pixels.shape
    middle = pixels[height // 4 : -height // 4, width // 4 : -width // 4].reshape(-1, 3)
    counts = np.histogramdd(middle, BINS, [(0, 256)] * 3)[0].ravel()
    return np.sqrt(counts / counts.sum())
