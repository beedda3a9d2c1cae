"""Short runs of the kill and soak commands, and a full disk."""

import subprocess
import sys

import pytest

import querybag
from benchmarks.kills import PHASES, run_kills
from benchmarks.soak import run_soak
from tests import market

# No file may grow past some size, which to the writer is a full disk.
FULL_DISK = """
import resource, signal, sys
import querybag

index = querybag.open(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
try:
    eval(sys.argv[2])
except querybag.StoreError as error:
    print(error, index.search("sofa").total)
"""


def test_no_acknowledged_change_is_lost_to_a_kill(tmp_path, config):
    tally, faults = run_kills(tmp_path / "index", 6, config=config)
    assert faults == [] and [tally[phase] for phase in PHASES] == [2, 2, 2] and tally["acknowledged"] > 100


def test_mixed_load_and_a_retrain_give_no_error(market_copy):
    soak = run_soak(market_copy, sorted({row["query"] for row in market.LOG}), seconds=12)
    assert soak.errors == [] and soak.models == {1, 2}
    assert min(soak.done["search"], soak.done["update"]) > 10


@pytest.mark.parametrize(
    "call",
    [
        "index.train(clicks=[{'query': 'zorp', 'id': 'sofa/0'}])",
        "index.upsert([{'id': n, 'title': f'sofa {n}'} for n in range(300)])",
    ],
)
def test_a_full_disk_is_named_and_spoils_nothing(market_copy, busy, call):
    run = subprocess.run([sys.executable, "-B", "-c", FULL_DISK, market_copy, call], capture_output=True, text=True)
    assert "free space" in run.stdout and run.stdout.split()[-1] == str(busy.search("sofa").total)
    index = querybag.open(market_copy)
    assert index.search("sofa") == busy.search("sofa") and index.status().models.keys() == {1}
    assert len(list(market_copy.glob("models/*"))) == 1 and index.upsert([{"id": "a", "title": "b"}]).changed
