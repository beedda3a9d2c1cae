"""`Index`, the two ways to get one, and the two questions to ask first."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from querybag.index.asking import PathLike
from querybag.index.changing import Changing
from querybag.index.labelling import Labelling
from querybag.index.reporting import Reporting
from querybag.inputs.toml import Toml
from querybag.schema.inspection import Inspection
from querybag.schema.progress import Progress, reporting
from querybag.schema.reports import Readiness
from querybag.schema.settings import ENGINE_SECONDS
from querybag.store.folder import Store

if TYPE_CHECKING:  # what only reads files or learns is imported when it is needed, so that a search starts quickly
    from querybag.inputs.sources import Source


class Index(Changing, Labelling, Reporting):
    """A built index. Each call sees every change that any process has made, and may come from any thread."""

    def __repr__(self) -> str:
        return f"<querybag.Index {str(self._store.path)!r}: {len(self):,} documents>"


def build(
    path: PathLike,
    catalog: "Source",
    *,
    clicks: "Source" = None,
    judgments: "Source" = None,
    history: "Source" = None,
    spans: "Source" = None,
    config: Toml | None = None,
    rules: Toml | None = None,
    encoder: PathLike | None = None,
    vectors: "Source" = None,
    finetune: str | Mapping[str, Any] | None = None,
    tower: bool | Mapping[str, Any] | None = None,
    pictures: PathLike | bool | Mapping[str, Any] | None = None,
    picture_vectors: "Source" = None,
    rerank: str | Sequence[str] | Mapping[str, Any] | None = None,
    language: str | None = None,
    seed: int | None = None,
    ray: str | None = None,
    progress: Progress | bool = False,
) -> Index:
    """Build an index in the folder `path`. What the build found is in the result's `training`.

    `history` gives products that have left the catalog, so that their clicks still teach, and `spans` labelled
    entities. `vectors` and `picture_vectors` are those that have been made already. `encoder`, `finetune`, `tower`,
    `pictures`, `rerank`, `language` and `seed` override the config. `ray` is the address of a cluster to embed and
    count on. `progress` is True for bars on standard error, or a callback.
    """
    from querybag.inputs.config import read_settings
    from querybag.pipeline.building import Sources, build_index
    from querybag.pipeline.embedding.cluster import workers_at

    models = {"encoder": encoder, "finetune": finetune, "tower": tower, "pictures": pictures, "rerank": rerank}
    settings = read_settings(config, language=language, seed=seed, **models)
    sources = Sources(catalog, judgments, clicks, history, spans, rules, vectors, picture_vectors)
    with workers_at(ray) as workers, reporting(progress) as report:
        training = build_index(Store(path), sources, settings, workers, report)
    index = Index(path)
    index.training = training
    return index


def inspect(files: PathLike | Sequence[PathLike], *, config: Toml | None = None) -> Inspection:
    """How each file's columns would be read, how well the feedback joins the catalog, and a config to start from."""
    from querybag.inputs.config import read_settings
    from querybag.inputs.inspection import inspecting

    return inspecting.inspect([files] if isinstance(files, str | os.PathLike) else files, read_settings(config))


def readiness(
    catalog: "Source",
    *,
    judgments: "Source" = None,
    clicks: "Source" = None,
    config: Toml | None = None,
    encoder: PathLike | None = None,
    language: str | None = None,
    seed: int | None = None,
    progress: Progress | bool = False,
) -> Readiness:
    """Whether bags would help this catalog: the `verdict` is go, pilot or skip. No index is made."""
    from querybag.inputs.config import read_settings
    from querybag.pipeline import readiness

    settings = read_settings(config, encoder=encoder, language=language, seed=seed)
    with reporting(progress) as report:
        return readiness.readiness(catalog, judgments, clicks, settings, report)


def open(
    path: PathLike,
    *,
    engine: str | None = None,
    policy: str = "first",
    engine_query: Mapping[str, Any] | None = None,
    timeout: float = ENGINE_SECONDS,
    vectors: str | None = None,
) -> Index:
    """Open the index, or the bundle, in the folder `path`.

    With `engine`, the address of an OpenSearch or Elasticsearch index, searches take their candidates from there.
    `engine_query` is the site's own search, with "{query}" for the text. `vectors` is the address of a PostgreSQL
    table that `export` has filled, to use as the vector lane.
    """
    if engine is None and vectors is None:
        return Index(path)
    from querybag.engines.engine import Engine
    from querybag.engines.pgvector import Table
    from querybag.front.front import Front

    front = None if engine is None else Front(Engine(engine, timeout), policy, engine_query)
    return Index(path, front, None if vectors is None else Table(vectors).nearest)
