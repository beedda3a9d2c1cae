"""Run the service until it is told to stop. It then answers the requests that it has, and exits."""

import json
import os
import signal
import socket
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import uvicorn

import querybag
from querybag.schema.errors import InputError

SETUP_VARIABLE = "QUERYBAG_SERVICE"
GRACE_SECONDS = 30
KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's usual 60, so that it never meets a closing connection


@dataclass(frozen=True)
class Setup:
    """What is served. A worker is a new process, and gets it through the environment."""

    folder: Path
    pictures: Path | None = None
    opening: dict[str, Any] = field(default_factory=dict)  # the other arguments of `querybag.open`

    @classmethod
    def loads(cls, text: str) -> Self:
        folder, pictures, opening = json.loads(text)
        return cls(Path(folder), Path(pictures) if pictures else None, opening)

    def dumps(self) -> str:
        return json.dumps([str(self.folder.absolute()), str(self.pictures or ""), self.opening])


def free_port(host: str, port: int) -> int:
    """Port 0 is any that is free."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return probe.getsockname()[1]
    except (OSError, OverflowError, TypeError) as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error}). Choose another --port.") from error


def serve(setup: Setup, host: str, port: int, workers: int, announce: Callable[[str], None]) -> None:
    """`announce` gets the address."""
    querybag.open(setup.folder, **setup.opening)  # a mistake is named once, and not by each worker
    if (pictures := setup.pictures) and not pictures.is_dir():
        raise InputError(f"{pictures}: no such folder. Give the one that the catalog's image paths start from.")
    port = free_port(host, port)
    announce(f"http://{f'[{host}]' if ':' in host else host}:{port}/")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again once it has stopped
    with tempfile.TemporaryDirectory(prefix="querybag-metrics-") as counts:
        os.environ[SETUP_VARIABLE] = setup.dumps()
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counts
        uvicorn.run(
            "querybag.server.app:from_environment",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            access_log=False,  # addresses hold what users type
            log_level="warning",
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
            timeout_worker_healthcheck=60,
        )
