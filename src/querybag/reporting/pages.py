"""An evaluation, or the insights alone, as one HTML file that loads nothing from elsewhere."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from querybag.evaluation.metrics import METRICS
from querybag.schema.reports import Evaluation, Insights, TradeOffs

SHOWN_QUERIES = 15
_TIE = 0.005
_BINS = np.array([-1.01, -0.5, -0.25, -0.1, -_TIE, _TIE, 0.1, 0.25, 0.5, 1.01])
_BIN_NAMES = (
    "below −.5",
    "−.5 to −.25",
    "−.25 to −.1",
    "−.1 to 0",
    "same",
    "0 to .1",
    ".1 to .25",
    ".25 to .5",
    "above .5",
)


def write_report(
    evaluation: Evaluation, insights: Insights, name: str, title_of: Callable[[str], str], file: str | os.PathLike[str]
) -> None:
    baseline = evaluation.baseline
    changes = np.array([result.ndcg[evaluation.leader] - result.ndcg[baseline] for result in evaluation.results])
    order = np.argsort(changes, kind="stable")
    _write(
        "report.html",
        file,
        name=name,
        insights=insights,
        evaluation=evaluation,
        baseline=baseline,
        metrics=METRICS,
        title_of=title_of,
        histogram=list(zip(_BIN_NAMES, np.histogram(changes, _BINS)[0].tolist(), strict=True)),
        helped=[evaluation.results[place] for place in order[::-1] if changes[place] > _TIE],
        hurt=[evaluation.results[place] for place in order if changes[place] < -_TIE],
    )


def write_insights(insights: Insights, name: str, file: str | os.PathLike[str]) -> None:
    _write("insights.html", file, name=name, insights=insights)


def write_trade_offs(found: TradeOffs, name: str, file: str | os.PathLike[str]) -> None:
    _write("bench.html", file, name=name, found=found)


def _write(template: str, file: str | os.PathLike[str], **content: object) -> None:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    Path(file).write_text(environment.get_template(template).render(shown=SHOWN_QUERIES, **content), encoding="utf-8")
