"""Spread a build's embedding and counting over a Ray cluster. The workers call what a local build calls."""

import io
import logging
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np
import polars as pl

from querybag.bags.counting import Counter, Counting, Counts, Part
from querybag.encoders.encoder import Encoder
from querybag.pipeline.embedding.checkpoints import Block
from querybag.pipeline.embedding.space import Embedder, embed_block, embed_here
from querybag.schema.errors import ClusterError, needing

TASK_TEXTS = 1024  # a few seconds of one core: what is lost with a worker
CONNECT_SECONDS = 5

Batch = dict[str, np.ndarray]


class Workers(NamedTuple):
    embedder: Embedder = embed_here
    counter: Counter = map


@contextmanager
def workers_at(address: str | None) -> Iterator[Workers]:
    """This process, if there is no address. A program that is connected to Ray already keeps its connection."""
    if address is None:
        yield Workers()
        return
    with needing("ray"):
        import ray.data
    is_ours = not ray.is_initialized()
    if is_ours:
        _connect(address)
    try:
        yield Workers(_embed, _count)
    except ray.exceptions.RayError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise ClusterError(
            f"{address}: the cluster failed ({cause}). Every node needs this version of querybag. "
            "Build again to go on from what was embedded."
        ) from error
    finally:
        if is_ours:
            ray.shutdown()


def _connect(address: str) -> None:
    import ray

    try:
        if "://" in address:
            raise ValueError("Ray Data does not run through Ray Client")
        if address != "auto":  # Ray itself would go on trying for minutes
            head = urlsplit(f"//{address}")
            if not (head.hostname and head.port):
                raise ValueError("it has no port")
            socket.create_connection((head.hostname, head.port), CONNECT_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise ClusterError(
            f"{address}: cannot connect to Ray ({error}). Run this on a node of the cluster, and give its head "
            "as HOST:PORT, or 'auto'."
        ) from error


def _spread(dataset: Any, work: Callable[[Batch], Batch]) -> Iterator[Batch]:
    """A task for each block. Ray runs one again if its worker or node dies."""
    dataset.context.enable_progress_bars = dataset.context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    return iter(dataset.map_batches(work, batch_size=None).iter_batches(batch_size=None))


def _embed(encoder: Encoder, texts: Mapping[int, str]) -> Iterator[Block]:
    import ray

    files = ray.put(encoder.packed)
    table = pl.DataFrame({"digest": list(texts), "text": list(texts.values())}, {"digest": pl.Int64, "text": pl.String})
    dataset = ray.data.from_arrow([block.to_arrow() for block in table.iter_slices(TASK_TEXTS)])

    def work(batch: Batch) -> Batch:
        digests, vectors = embed_block(_encoder(files), batch["digest"], list(batch["text"]), threads=1)
        return {"digest": digests, "vector": vectors.view(np.uint16)}

    for batch in _spread(dataset, work):
        yield batch["digest"], np.array(batch["vector"]).view(np.float16)


@lru_cache(1)
def _encoder(files: Any) -> Encoder:
    """A worker's. It needs no shared disk, and no network beyond the cluster."""
    import ray

    return Encoder(ray.get(files))


def _count(counting: Counting, parts: Iterable[Part]) -> Iterator[Counts]:
    import ray

    dataset = ray.data.from_arrow(
        [pl.DataFrame(_packed(part), dict.fromkeys(Part._fields, pl.Binary)).to_arrow() for part in parts]
    )
    for batch in _spread(dataset, partial(_count_batch, counting)):
        yield from map(Counts._make, _unpacked(batch, Counts._fields))


def _count_batch(counting: Counting, batch: Batch) -> Batch:
    counted = [_packed(counting(Part._make(frames))) for frames in _unpacked(batch, Part._fields)]
    return {name: np.array([own[name][0] for own in counted], object) for name in Counts._fields}


def _packed(frames: Part | Counts) -> dict[str, list[bytes]]:
    """One row, with each frame in Arrow's own format."""
    return {name: [frame.write_ipc(None, compression="lz4").getvalue()] for name, frame in frames._asdict().items()}


def _unpacked(batch: Batch, names: tuple[str, ...]) -> Iterator[list[pl.DataFrame]]:
    for row in zip(*(batch[name] for name in names), strict=True):
        yield [pl.read_ipc(io.BytesIO(cell)) for cell in row]
