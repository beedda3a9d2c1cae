"""`evaluate` on trec_eval's own test files, beside the output that trec_eval expects."""

from pathlib import Path

import querybag
from benchmarks.checks import Check, Table

NAMES = {"ndcg@10": "ndcg_cut_10", "recall@10": "recall_10", "recall@100": "recall_100"}
ROUNDING = 0.00005  # it prints four decimals


def run_agreement(folder: Path, scratch: Path) -> Table:
    """The files have neither texts nor topics, so those are made up."""
    own = folder / "formats" / "trec_eval"
    qrels, expected = ([*map(str.split, (own / n).read_text().splitlines())] for n in ("qrels.test", "out.test.a"))
    catalog = [{"id": id_, "title": "report"} for id_ in sorted({row[2] for row in qrels})]
    (topics := scratch / "topics.tsv").write_text("".join({f"{row[0]}\ttopic {row[0]}\n" for row in qrels}))
    index = querybag.build(scratch / "index", catalog)
    ours = index.evaluate(judgments=[own / "qrels.test", topics], run=own / "results.test").metrics["incumbent"]
    printed = {name: figure for name, topic, figure in expected if topic == "all"}
    theirs = {metric: float(printed[name]) for metric, name in NAMES.items()}
    checks = [Check(f"{n}, off trec_eval's by", abs(ours[n] - theirs[n]), ROUNDING, at_most=True) for n in NAMES]
    return Table("trec_eval's test run", {"trec_eval": theirs, "querybag": {n: ours[n] for n in NAMES}}, checks)
