"""Write the live model as a bundle's next version."""

import json
import secrets
import shutil
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from querybag.retrieval.generation import compacted, hollowed
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress
from querybag.search.following import Follower
from querybag.search.head import Head
from querybag.search.replica import Contents, is_bundle
from querybag.store.folder import BUNDLE_POINTER, FORMAT_VERSION, flush
from querybag.store.records import save_record

_VERSIONS = "model-*"
KEPT_VERSIONS = 2  # the one before may be being loaded, or copied


def write_bundle(follower: Follower, folder: Path, progress: Progress) -> None:
    if not is_bundle(folder) and any(not path.match(_VERSIONS) and path.name != ".lock" for path in folder.glob("*")):
        raise InputError(f"{folder}: it is neither empty nor a bundle. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"), follower.store.writing_parts():  # so that nothing is swept meanwhile
        snapshot, status = follower.searcher().snapshot, follower.view().status()
        version = folder / f"model-{snapshot.version}-{secrets.token_hex(4)}"
        generation, is_changed = snapshot.generation, follower.view().state.changed
        hollow = hollowed(compacted(generation, progress, snapshot.model.values) if is_changed else generation)
        model = replace(snapshot.model, catalog_change=hollow.change, head=Head.of())
        try:
            shutil.copytree(follower.store.part("space", hollow.space), version / "space")
            save_record(Contents(hollow, model, snapshot.rulebooks.rules.dumps()), version / "contents")
            said = {
                "format_version": FORMAT_VERSION,
                "folder": version.name,
                "bytes": sum(file.stat().st_size for file in version.rglob("*") if file.is_file()),
                "model": snapshot.version,
                "trained": status.models.get(snapshot.version, ""),
                "documents": status.documents,
                "fields": status.fields,
            }
            (draft := folder / f"{version.name}.json").write_text(json.dumps(said), encoding="utf-8")
            for path in (*version.rglob("*"), version, draft):
                flush(path)
        except OSError as error:
            shutil.rmtree(version, ignore_errors=True)
            raise InputError(f"{folder}: cannot write the bundle ({error}).") from error
        draft.replace(folder / BUNDLE_POINTER)
        older = sorted((path for path in folder.glob(_VERSIONS) if path != version), key=lambda p: -p.stat().st_mtime)
        for path in older[KEPT_VERSIONS - 1 :]:
            shutil.rmtree(path, ignore_errors=True)
