"""Run the service until it is told to stop. It then answers the requests that it has, and exits."""

import os
import signal
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

import uvicorn

from querybag.schema.errors import InputError
from querybag.store.folder import Store

FOLDER_VARIABLE, PICTURES_VARIABLE = "QUERYBAG_INDEX", "QUERYBAG_PICTURES"
GRACE_SECONDS = 30
KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's usual 60, so that it never meets a closing connection


def free_port(host: str, port: int) -> int:
    """Port 0 is any that is free."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return probe.getsockname()[1]
    except (OSError, OverflowError, TypeError) as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error}). Choose another --port.") from error


def serve(
    folder: Path, host: str, port: int, workers: int, pictures: Path | None, announce: Callable[[str], None]
) -> None:
    """`announce` gets the address."""
    Store(folder).state()
    if pictures and not pictures.is_dir():
        raise InputError(f"{pictures}: no such folder. Give the one that the catalog's image paths start from.")
    port = free_port(host, port)
    announce(f"http://{f'[{host}]' if ':' in host else host}:{port}/")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again once it has stopped
    with tempfile.TemporaryDirectory(prefix="querybag-metrics-") as counts:
        os.environ[FOLDER_VARIABLE], os.environ[PICTURES_VARIABLE] = str(folder.absolute()), str(pictures or "")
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
