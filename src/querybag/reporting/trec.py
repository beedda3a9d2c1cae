"""An evaluation's rankings as TREC files, for trec_eval and its kin."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from querybag.reporting.sheets import as_text
from querybag.schema.reports import Evaluation


def write_trec(evaluation: Evaluation, folder: str | os.PathLike[str]) -> None:
    """A run for each system, the qrels and the topics. Queries are numbered from 1."""
    numbered = list(enumerate(evaluation.results, 1))
    whole = all(gain.is_integer() for result in evaluation.results for gain in result.gains.values())
    scale = 1 if whole else 100  # qrels hold integers, and nDCG does not mind the scale
    files = {
        "topics.tsv": [f"{number}\t{as_text(result.query)}" for number, result in numbered],
        "qrels.txt": [
            f"{number} 0 {_token(id_)} {round(gain * scale)}"
            for number, result in numbered
            for id_, gain in result.gains.items()
        ],
    }
    for system in evaluation.metrics:  # the score is the rank, as trec_eval would break ties its own way
        files[f"{system}.run"] = [
            f"{number} Q0 {_token(id_)} {rank} {-rank} {system}"
            for number, result in numbered
            for rank, id_ in enumerate(result.rankings[system], 1)
        ]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        Path(folder, name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _token(id_: str) -> str:
    return re.sub(r"[\s%]", lambda found: quote(found[0]), id_)
