"""Entities learned from labelled spans."""

import random
from itertools import product

import numpy as np
import pytest

import querybag
from querybag.intent.tagger import forward_backward
from tests import market, shop

_PARTS = {
    "audience": ["kids", "teen girls", "grandma", "toddler", "boys"],
    "thing": ["lunch box", "rain coat", "puzzle", "socks", "water bottle", "lamp"],
    "occasion": ["christmas", "birthday party", "wedding", "halloween"],
}


def _labelled():
    draw = random.Random(0)
    for choice in product(*_PARTS.values()):
        parts = draw.sample(list(zip(_PARTS, choice, strict=True)), 3)
        labels = [f"{'I' if n else 'B'}-{kind}" for kind, text in parts for n in range(len(text.split()))]
        yield {"tokens": [*" ".join(text for _, text in parts).split(), "please"], "labels": [*labels, "O"]}


def found(index, query):
    return [(entity.type, query[entity.start : entity.end]) for entity in index.understand(query).entities]


def test_spans_are_learned_generalise_and_outlive_a_rebuild(build):
    index = build(market.CATALOG)
    index.train(spans=_labelled())
    expected = [("occasion", "Easter"), ("thing", "water  bottle"), ("audience", "teen girls")]
    assert found(index, "Easter water  bottle teen girls please") == expected
    assert found(build(market.CATALOG), "Easter water  bottle teen girls please") == expected


def test_offsets_in_a_file_teach_too_and_bad_rows_are_counted(build, tmp_path):
    rows = [
        {"Query": "blorp for kids", "Start": 0, "End": 5, "Type": "toy"},
        {"Query": "blorp for kids", "Start": 10, "End": 14, "Type": "audience"},
        {"Query": "help", "Start": "", "End": "", "Type": ""},
        {"Query": "short", "Start": 2, "End": 99, "Type": "toy"},
        {"Query": "two words", "Start": 0, "End": 9, "Type": "toy"},
        {"Query": "two words", "Start": 4, "End": 9, "Type": "toy"},
    ]
    index = build(spans=shop.write_csv(tmp_path / "spans.csv", rows))
    assert found(index, "blorp for kids") == [("toy", "blorp"), ("audience", "kids")] and not found(index, "help")
    assert [(problem.rows, problem.first) for problem in index.training.inputs[-1].skipped] == [(3, "line 5: 'short'")]


def test_a_file_of_neither_layout_names_the_missing_column(build):
    with pytest.raises(querybag.InputError, match="no column 'start'"):
        build(spans=[{"query": "red shoes", "labels": "B-colour O"}])


@pytest.mark.parametrize("seed", range(3))
def test_label_probabilities_match_a_sum_over_all_paths(seed):
    random = np.random.default_rng(seed)
    emissions, transitions, expected = random.normal(size=(4, 3)), random.normal(size=(3, 3)), np.zeros((4, 3))
    for path in map(np.array, product(range(3), repeat=4)):
        expected[range(4), path] += np.exp(emissions[range(4), path].sum() + transitions[path[:-1], path[1:]].sum())
    _, forward, backward = forward_backward(emissions[None], transitions)
    assert (forward * backward)[0] == pytest.approx(expected / expected[0].sum())
