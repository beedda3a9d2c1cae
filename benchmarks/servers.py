"""Run a command with OpenSearch and PostgreSQL on loopback. Their addresses are in its environment.

PREFIX is a conda-forge environment with opensearch, postgresql and pgvector.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from querybag.server.running import free_port

OPENSEARCH, POSTGRES = "QUERYBAG_TEST_OPENSEARCH", "QUERYBAG_TEST_POSTGRES"
START_SECONDS = 180
_USER = {"user": "nobody"} if os.geteuid() == 0 else {}  # neither server runs as root


@contextmanager
def _home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="querybag-server-") as folder:
        yield Path(folder)


def _hand_over(folder: Path) -> None:
    for path in (folder, *folder.rglob("*")) if _USER else ():
        shutil.chown(path, **_USER)


@contextmanager
def opensearch(prefix: Path) -> Iterator[str]:
    program, port = prefix / "libexec" / "opensearch", free_port("127.0.0.1", 0)
    (program / "plugins").mkdir(exist_ok=True)
    with _home() as home:
        config = shutil.copytree(program / "config", home / "config")
        options = (config / "jvm.options").read_text().replace("logs/", f"{home}/").replace("=data", f"={home}")
        (config / "jvm.options").write_text(options)
        _hand_over(home)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": 0,
            "path.data": home / "data",
            "path.logs": home / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        environment = os.environ | {
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib" / "jvm"),
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_TMPDIR": str(home),
            "OPENSEARCH_JAVA_OPTS": f"-Xms512m -Xmx512m {os.environ.get('OPENSEARCH_JAVA_OPTS', '')}",
        }
        command = [program / "bin" / "opensearch", "-q", *(f"-E{name}={value}" for name, value in settings.items())]
        with subprocess.Popen(command, env=environment, cwd=home, **_USER) as server:
            try:
                yield _when_ready(f"http://127.0.0.1:{port}", server)
            finally:
                server.kill()


def _when_ready(address: str, server: subprocess.Popen[bytes]) -> str:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            httpx.get(f"{address}/_cluster/health?wait_for_status=yellow", trust_env=False).raise_for_status()
            return address
        time.sleep(0.5)
    raise RuntimeError("OpenSearch did not start")


@contextmanager
def postgres(prefix: Path) -> Iterator[str]:
    port = free_port("127.0.0.1", 0)
    with _home() as home:
        _hand_over(home)

        def run(program: str, *arguments: str) -> None:
            command = [prefix / "bin" / program, "-D", home / "data", *arguments]
            subprocess.run(command, check=True, cwd=home, stdout=subprocess.DEVNULL, **_USER)

        run("initdb", "--username", "querybag", "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "--wait", "--log", f"{home}/log", "-o", f"-h 127.0.0.1 -p {port} -k {home}")
        try:
            yield f"postgresql://querybag@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode", "immediate")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.servers", description=__doc__)
    parser.add_argument("prefix", type=Path, metavar="PREFIX")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    prefix = options.prefix.absolute()
    with opensearch(prefix) as engine, postgres(prefix) as database:
        return subprocess.run(options.command, env=os.environ | {OPENSEARCH: engine, POSTGRES: database}).returncode


if __name__ == "__main__":
    sys.exit(main())
