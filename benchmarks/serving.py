"""Run `querybag serve` on a free loopback port."""

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

TOKEN = "a token for loopback"
OWNER = {"Authorization": f"Bearer {TOKEN}"}
PROGRAM = Path(sys.executable).with_name("querybag")
START_SECONDS = 120


@dataclass(frozen=True)
class Service:
    address: str
    process: subprocess.Popen[str]
    log: list[str]  # what it has written to standard error since it started

    def client(self, *, owner: bool = False) -> httpx.Client:
        return httpx.Client(base_url=self.address, headers=OWNER if owner else None, timeout=60, trust_env=False)


@contextmanager
def serving(folder: Path, *options: object, token: str = TOKEN) -> Iterator[Service]:
    command = [PROGRAM, "serve", folder, "--port", "0", *map(str, options)]
    with subprocess.Popen(
        command, env=os.environ | {"QUERYBAG_TOKEN": token}, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            first = run.stderr.readline()
            if not (address := re.search(r"http://\S+", first)):
                raise RuntimeError(first + run.stderr.read())
            service = Service(address[0], run, [])
            reader = threading.Thread(target=service.log.extend, args=[run.stderr], daemon=True)
            reader.start()
            wait_for(service)
            yield service
        finally:
            run.terminate()
        reader.join()


def wait_for(service: Service) -> None:
    deadline = time.monotonic() + START_SECONDS
    with service.client() as client:
        while service.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                client.get("/health").raise_for_status()
                return
            time.sleep(0.1)
    raise RuntimeError("The service did not start: " + "".join(service.log))
