import numpy as np
import pytest

from querybag.bags.feedback import Feedback
from querybag.bags.weighing import make_bags
from querybag.inputs.feedback import read_feedback
from querybag.schema.settings import Settings
from querybag.store.evidence import Evidence, People
from querybag.store.vectors import Vectors, unit_rows

IDS = [str(number) for number in range(400)]
VECTORS = unit_rows(np.random.default_rng(0).normal(size=(len(IDS), 256)))
BIAS = 1 / np.arange(1, 9) ** 0.9


def feedback_of(*click_files, judgment_files=()):
    evidence = Evidence.none()
    files = [(None, rows) for rows in click_files] + [(rows, None) for rows in judgment_files]
    for change, file in enumerate(files):
        (table,) = read_feedback(*file, Settings())
        evidence = evidence.adding(table, change, People(b"secret", {}))
    return Feedback.of(evidence, IDS, ["en"] * len(IDS), Settings())


def bags_of(feedback, vectors=VECTORS):
    bags = make_bags(feedback, IDS, Vectors.of(vectors), half_life_days=30)
    return {bags.queries[row]: bags.describe(row) for row in range(len(bags))}


def bag(*click_files, **judgments):
    (only,) = bags_of(feedback_of(*click_files, **judgments)).values()
    return only


def click(id_, **columns):
    return {"query": "drill", "id": str(id_), **columns}


def test_actions_weigh_and_impressions_do_not():
    rows = [click(1), click(2, action="cart"), click(3, action="purchase"), click(4, action="impression")]
    assert bag(rows).documents == pytest.approx({"3": 5 / 9, "2": 3 / 9, "1": 1 / 9})


def test_recency_counts_from_the_newest_event():
    old = bag([click(1, timestamp="2001-01-31"), click(2, timestamp="2001-01-01")])
    assert old.documents == pytest.approx({"1": 2 / 3, "2": 1 / 3}, abs=0.01)
    assert old.evidence == pytest.approx(1.5, abs=0.02)


def test_a_user_counts_once_with_their_strongest_action():
    eager = [click(1, user="a", timestamp=f"2024-01-01 10:00:{second:02}", count=3) for second in range(20)]
    others = [click(2, user="b"), click(2, user="b", action="cart", query="Drill!"), click(2, session="s", count=9)]
    assert bag(eager + others).documents == pytest.approx({"2": 4 / 5, "1": 1 / 5})


def test_overlapping_exports_count_once():
    log = [click(number % 7, timestamp=f"2024-01-{1 + number // 14:02}") for number in range(140)]
    assert bag(log, log) == bag(log[:98], log[42:]) == bag(log)
    assert bag([click(1), click(1), click(2)], [click(1, count=3), click(2)]).evidence == 4


def test_a_later_grade_replaces_its_own_source_only():
    first = [click(1, grade=2), click(2, grade=2), click(3, grade=2, source="other")]
    later = [click(2, grade=0), click(3, grade=0)]
    assert bag(judgment_files=[first, later]).documents == pytest.approx({"1": 2 / 3, "3": 1 / 3})


def test_clicks_and_judgments_mix_and_a_rater_overrules():
    mixed = bag([click(2, count=5), click(3, count=50)], judgment_files=[[click(1, grade=1), click(3, grade=0)]])
    assert mixed.documents == pytest.approx({"1": 0.5, "2": 0.5})
    assert mixed.centroid @ unit_rows(VECTORS[[1]] + VECTORS[[2]])[0] > 0.999


def test_specificity_does_not_depend_on_the_size_of_the_bag():
    vectors = unit_rows(VECTORS[0] + VECTORS)  # any two are at cosine 0.5
    sizes = {"pair": 2, "few": 5, "many": 200}
    rows = [click(number, query=name) for name, size in sizes.items() for number in range(1, size + 1)]
    specificity = [found.specificity for found in bags_of(feedback_of(rows), vectors).values()]
    assert specificity == pytest.approx([0.5**0.5] * 3, abs=0.04)
    assert bag([click(1), click(2)]).specificity < 0.3  # the plain mean cosine would be 0.71
    assert bag([click(1, count=100)]).specificity > 0.99


def simulated_log(*, impressions, noise, first=1):
    """A ranker that knows each document's appeal but for some noise, and users who see by BIAS."""
    random, rows, appeals = np.random.default_rng(1), [], {}
    for query in range(40):
        appeal = appeals[f"query {query}"] = random.uniform(0.1, 0.8, len(BIAS))
        pages = np.argsort(-(appeal + random.normal(0, noise, (1500, len(BIAS)))))
        clicked = random.random(pages.shape) < appeal[pages] * BIAS
        for document, place in np.ndindex(len(BIAS), len(BIAS)):
            shown = pages[:, place] == document
            counts = {"click": (shown & clicked[:, place]).sum(), "impression": shown.sum() * impressions}
            row = click(document, query=f"query {query}", position=place + first)
            rows += [row | {"action": action, "count": int(count)} for action, count in counts.items() if count]
    return rows, appeals


@pytest.mark.parametrize(("impressions", "first", "tolerance"), [(True, 1, 0.06), (True, 0, 0.06), (False, 1, 0.12)])
def test_a_known_position_bias_is_found_and_removed(impressions, first, tolerance):
    rows, appeals = simulated_log(impressions=impressions, noise=0.15, first=first)
    feedback = feedback_of(rows)
    assert feedback.propensities == pytest.approx(BIAS, rel=tolerance)

    def error(bags):
        shares = [[bags[query].documents[str(n)] for n in range(len(BIAS))] for query in appeals]
        return np.abs(np.array(shares) - [appeal / appeal.sum() for appeal in appeals.values()]).mean()

    blind = feedback_of([row | {"position": None} for row in rows])
    assert error(bags_of(feedback)) < error(bags_of(blind)) / 5


def test_a_ranking_that_never_moves_gets_a_cautious_correction():
    rows, _ = simulated_log(impressions=False, noise=0)
    curve = feedback_of(rows).propensities
    assert (np.diff(curve) < 0).all()
    assert BIAS[-1] < curve[-1] < 0.5


def test_clicks_split_by_time_and_nothing_is_lost():
    dated = [click(number, timestamp=1_700_000_000 + number) for number in range(100)]
    feedback = feedback_of([*dated, click(300, count=40)])
    early, late = feedback.between(0, 0.75).votes, feedback.between(0.75, 1).votes
    assert early["timestamp"].max() < late["timestamp"].min()
    assert (early["count"].sum(), late["count"].sum()) == (105, 35)


def test_judgments_split_by_family():
    rows = [click(n, query=query) for n in range(100) for query in (f"red drill {n}", f"{n} Drills, red")]
    feedback = feedback_of(judgment_files=[rows])
    early, late = (set(feedback.between(*span).judgments["document"]) for span in ((0, 0.5), (0.5, 1)))
    assert early.isdisjoint(late)
    assert len(early) > 30 < len(late)
    assert set(feedback.known_to(0, 0.5, 1).judgments["document"]) == late
