"""Entities learned from labelled spans, on QueryNER, beside a CRF on word features."""

import json
from pathlib import Path

import sklearn_crfsuite

import querybag
from benchmarks.checks import Check, Table
from benchmarks.datasets import TUNING_SHARE

Span = tuple[int, int, str]
MARGIN = 0.03


def run_entities(folder: Path, scratch: Path, seed: int, *, tune: bool) -> Table:
    """The set has no catalog, so the index has one document."""
    train, dev = (
        [json.loads(line) for line in (folder / "queryner" / f"{part}.jsonl").open()] for part in ("train", "dev")
    )
    if tune:
        step = round(1 / TUNING_SHARE)
        train, dev = [row for place, row in enumerate(train) if place % step], train[::step]
    crf = sklearn_crfsuite.CRF(c1=0.1, c2=0.1, max_iterations=100)
    crf.fit([_features(row["tokens"]) for row in train], [row["labels"] for row in train])
    index = querybag.build(scratch / "entities", [{"id": "1", "title": "placeholder"}], spans=train, seed=seed)
    meanings = index.understand_many(" ".join(row["tokens"]) for row in dev)
    found = {
        "word-feature CRF": [_spans(row["tokens"], crf.predict_single(_features(row["tokens"]))) for row in dev],
        "querybag": [{(entity.start, entity.end, entity.type) for entity in meaning.entities} for meaning in meanings],
    }
    truth, figures = [_spans(row["tokens"], row["labels"]) for row in dev], {}
    for name, own in found.items():
        right = sum(len(spans & true) for spans, true in zip(own, truth, strict=True))
        guessed, wanted = sum(map(len, own)), sum(map(len, truth))
        figures[name] = {
            "precision": right / guessed,
            "recall": right / wanted,
            "span F1": 2 * right / (guessed + wanted),
        }
    target = figures["word-feature CRF"]["span F1"] + MARGIN
    return Table("queryner", figures, [Check("queryner: span F1", figures["querybag"]["span F1"], target)])


def _features(words: list[str]) -> list[dict[str, str]]:
    padded = ["<s>", "<s>", *words, "</s>", "</s>"]
    return [
        {f"word{step}": padded[place + 2 + step] for step in range(-2, 3)}
        | {"prefix": word[:3], "suffix": word[-3:], "ending": word[-2:]}
        | {"digits": f"{word.isdigit()} {any(map(str.isdigit, word))}"}
        | {"left pair": f"{padded[place + 1]} {word}", "right pair": f"{word} {padded[place + 3]}"}
        | {"from start": str(min(place, 3)), "to end": str(min(len(words) - place, 3))}
        for place, word in enumerate(words)
    ]


def _spans(words: list[str], labels: list[str]) -> set[Span]:
    spans, start = list[Span](), 0
    for word, label in zip(words, labels, strict=True):
        if label[0] == "I" and spans and spans[-1][1:] == (start - 1, label[2:]):
            spans[-1] = (spans[-1][0], start + len(word), label[2:])
        elif label != "O":
            spans.append((start, start + len(word), label[2:]))
        start += len(word) + 1
    return set(spans)
