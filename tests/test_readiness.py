import json
import random

import pytest

import querybag
from querybag import InputError
from querybag.pipeline import readiness
from tests import market, shop


def shuffled(rows):
    ids = [row["id"] for row in rows]
    random.Random(0).shuffle(ids)
    return [row | {"id": id_} for row, id_ in zip(rows, ids, strict=True)]


def test_bags_that_teach_are_a_go(command, encoder_folder, tmp_path):
    catalog, judgments = (
        shop.write_csv(tmp_path / name, rows) for name, rows in (("c.csv", shop.CATALOG), ("j.csv", shop.TRAIN))
    )
    arguments = "readiness", "--catalog", catalog, "--judgments", judgments, "--encoder", encoder_folder
    said = json.loads(command(*arguments, "--json").stdout)
    assert (said["verdict"], said["positives"], said["against_negatives"]) == ("go", 3, None)
    assert said["against_random"]["own"] > said["against_random"]["other"] + 0.2
    assert said["pilot"]["base_wrong"]["change"] > 0.5 and said["pilot"]["headroom"] > 0.5
    assert "Verdict: go" in command(*arguments).stdout
    assert {file.name for file in tmp_path.iterdir()} == {"c.csv", "j.csv"}


def test_shuffled_judgments_and_clicks_are_a_skip(config):
    assert querybag.readiness(shop.CATALOG, judgments=shuffled(shop.TRAIN), config=config).verdict == "skip"
    clicks = [row | {"query": f"{row['query']} {n % 9}"} for n, row in enumerate(market.LOG)]
    found = querybag.readiness(market.CATALOG, clicks=shuffled(clicks), config=config | market.CONFIG)
    assert found.verdict == "skip" and "no nearer" in found.reasons[0]


def test_queries_that_need_no_bags_are_a_skip(config):
    found = querybag.readiness(
        shop.CATALOG, judgments=[{"query": row["title"], "id": row["id"]} for row in shop.CATALOG], config=config
    )
    assert found.verdict == "skip" and "nothing to gain" in found.reasons[0] and found.against_random is None


def test_little_feedback_is_a_pilot(config):
    negatives = [row | {"id": "tub", "grade": 0} for row in shop.TRAIN[:36:3]]
    found = querybag.readiness(shop.CATALOG, judgments=shop.TRAIN[:36] + negatives, config=config)
    assert (found.verdict, found.pilot) == ("pilot", None)
    assert found.against_negatives.own > found.against_negatives.other + 0.3


def test_a_sample_has_its_queries_whole(config, monkeypatch):
    monkeypatch.setattr(readiness, "MAX_DOCUMENTS", 60)
    found = querybag.readiness(shop.CATALOG, judgments=shop.TRAIN, config=config)
    assert (found.documents, found.positives, found.single_share) == (60, 3, 0)


@pytest.mark.parametrize(
    ("judgments", "message"), [(None, "takes feedback"), ([{"query": "a", "id": "?"}], "in the catalog")]
)
def test_no_usable_feedback_is_explained(judgments, message, config):
    with pytest.raises(InputError, match=message):
        querybag.readiness(shop.CATALOG, judgments=judgments, config=config)
