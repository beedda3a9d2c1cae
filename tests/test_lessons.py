"""What a tuning learns from, and its training loop."""

import numpy as np
import pytest
import torch

from querybag.finetune.fitting import Fitter
from querybag.finetune.lessons import Lessons
from querybag.finetune.losses import Losses
from querybag.finetune.negatives import Negatives
from querybag.learning.corpus import Corpus
from querybag.schema.progress import silent
from querybag.schema.settings import TuningSettings
from querybag.store.ledger import read_evidence
from tests import shop

DRILLS = [shop.id_of("cordless drill", "red", brand) for brand in shop.BRANDS]
JUDGMENTS = [
    {"query": "red drill", "id": DRILLS[0], "grade": 3},
    {"query": "red drill", "id": "drink", "grade": 0},
    {"query": "drills red", "id": DRILLS[1], "grade": 3},
    *(
        {"query": "ryobi fan", "id": shop.id_of("ceiling fan", colour, "Ryobi"), "grade": 3}
        for colour in shop.COLOURS[:3]
    ),
]
SHOWN = [{"query": "red drill", "id": "tub", "action": "impression", "user": user} for user in range(50)]


def lessons_in(index):
    snapshot = index._searcher().snapshot
    corpus = Corpus.of(snapshot.generation, [], snapshot.encoder)
    with index._store.database() as database:
        return Lessons.of(corpus, corpus.feedback(read_evidence(database, 10)), 1.0)


@pytest.fixture(scope="module")
def lessons(tmp_path_factory, config):
    import querybag

    folder = tmp_path_factory.mktemp("lessons")
    return lessons_in(querybag.build(folder, shop.CATALOG, judgments=JUDGMENTS, clicks=SHOWN, config=config))


def drawn(lessons, kind, query):
    rows = Negatives(lessons, kind).draw(np.full(2000, lessons.queries.index(query)), np.random.default_rng(0))
    return {lessons.corpus.ids[row] for row in rows}


@pytest.mark.parametrize("kind", ["random", "mined", "attributes"])
def test_no_negative_is_in_the_bag_or_in_an_equivalents(kind, lessons):
    found = drawn(lessons, kind, "red drill")
    assert len(found) > 10 and not found & set(DRILLS[:2])


def test_mined_negatives_are_judged_irrelevant_or_near_but_never_merely_unclicked(lessons):
    found = drawn(lessons, "mined", "red drill")
    assert "drink" in found and "tub" not in found
    assert len(found) <= 31 and sum("drill" in id_ for id_ in found) > 5


def test_attribute_negatives_have_another_value_than_the_bag_agrees_on(lessons):
    found = drawn(lessons, "attributes", "ryobi fan")
    assert all(id_.endswith(("makita", "acme")) for id_ in found)
    assert shop.id_of("ceiling fan", "red", "Makita") in found


@pytest.mark.parametrize(("loss", "sides"), [("mnrl", "both"), ("softmax", "both"), ("softmax", "query")])
def test_a_batch_never_pushes_a_query_from_its_equivalents_member(loss, sides, lessons):
    ids, rows = lessons.corpus.ids, np.array([lessons.queries.index(query) for query in ("red drill", "drills red")])
    one_hot = torch.eye(len(ids))
    queries = torch.zeros((2, len(ids))).add(len(ids) ** -0.5).requires_grad_()
    losses = Losses(None, lessons, TuningSettings(loss, sides), lambda own: one_hot[own])
    losses.of(queries, rows, np.random.default_rng(0)).backward()
    pushes = queries.grad[0]
    assert pushes[ids.index(DRILLS[0])] < -0.1 and pushes.max() > 0.01
    assert abs(pushes[ids.index(DRILLS[1])]) < 1e-4


def fitted(folder, scores, fail_at=None):
    weight, seen = torch.nn.Parameter(torch.zeros(3)), []

    def epoch(random):
        if len(seen) == fail_at:
            raise KeyboardInterrupt
        for _ in range(4):
            yield (weight - torch.tensor(random.random(3) + 1)).square().sum()
        seen.append(weight.detach().clone())

    scores = iter(scores)
    Fitter(folder, 0, silent).fit("", "job", [(weight, 0.1)], epoch, lambda: next(scores), 6, 4)
    return weight.detach(), seen


def test_it_stops_early_with_the_best_epochs_weights(tmp_path):
    weight, seen = fitted(tmp_path, [0.1, 0.3, 0.2, 0.2, 0.9])
    assert len(seen) == 4 and torch.equal(weight, seen[1]) and not torch.equal(weight, seen[3])


def test_it_goes_on_from_its_checkpoint_to_the_same_weights(tmp_path):
    whole, _ = fitted(tmp_path / "whole", range(6))
    with pytest.raises(KeyboardInterrupt):
        fitted(tmp_path / "broken", range(6), fail_at=4)
    resumed, seen = fitted(tmp_path / "broken", range(4, 6))
    assert len(seen) == 2 and torch.equal(resumed, whole)
