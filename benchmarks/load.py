"""Searches a second over HTTP. The client shares the server's cores, so it does as little as it can."""

import asyncio
import json
import re
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

CONNECTIONS, WARM_UP = 16, 200
STAGGER = 0.004  # seconds between connections; one worker would accept all of a burst


def searches_a_second(address: str, queries: list[str], **options: object) -> float:
    """Each query is asked once."""
    asyncio.run(_ask_all(address, queries[:WARM_UP], options))
    start = time.perf_counter()
    asyncio.run(_ask_all(address, queries[WARM_UP:], options))
    return len(queries[WARM_UP:]) / (time.perf_counter() - start)


async def _ask_all(address: str, queries: list[str], options: dict[str, object]) -> None:
    bodies = (json.dumps({"query": query, **options}).encode() for query in queries)
    await asyncio.gather(*(_ask(address, bodies, turn * STAGGER) for turn in range(CONNECTIONS)))


async def _ask(address: str, bodies: Iterator[bytes], delay: float) -> None:
    await asyncio.sleep(delay)
    server = urlsplit(address)
    reader, writer = await asyncio.open_connection(server.hostname, server.port)
    for body in bodies:
        head = (
            b"POST /search HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        )
        writer.write(head % len(body) + body)
        headers = await reader.readuntil(b"\r\n\r\n")
        if not headers.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"a search failed: {headers!r}")
        await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
    writer.close()
