"""The calls of `Index` that change the catalog, the evidence, the rules or the model."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from querybag.index.asking import Asking, Ids, checked_ids
from querybag.inputs.toml import Toml
from querybag.ranking.tier import Tier
from querybag.schema.errors import InputError, StoreError
from querybag.schema.progress import Progress, reporting, silent
from querybag.schema.reports import Forgotten, Grades, InputReport, Synced, Training, Update
from querybag.schema.requests import checked_query

if TYPE_CHECKING:  # what only reads files or learns is imported when it is needed, so that a search starts quickly
    from querybag.inputs.sources import Source


class Changing(Asking):
    training: Training | None = None
    """The outcome of the `build` or `train` that this object last ran."""

    def upsert(self, documents: "Source", *, compact: bool = True, progress: Progress | bool = False) -> Update:
        """Add or replace documents, all or none. A row with no title changes only the fields that it gives.

        Once enough have changed, this call also compacts the index, unless `compact` is false.
        """
        from querybag.pipeline.live.updating import upsert

        with reporting(progress) as report:
            update = upsert(self._follower, documents, report)
            self._tidy(compact, report)
        return update

    def delete(self, ids: Ids, *, compact: bool = True) -> Update:
        """Take documents out of the catalog. Their evidence still teaches; `forget` erases that too."""
        from querybag.pipeline.live.updating import delete

        update = delete(self._follower, checked_ids(ids))
        self._tidy(compact, silent)
        return update

    def sync(self, *, force: bool = False, progress: Progress | bool = False) -> Synced:
        """Take over the engine's new, changed and deleted documents. Deleting more than half takes `force`."""
        from querybag.pipeline.live.syncing import sync

        if not self._front:
            raise InputError("There is no engine to sync with. Open the index with engine=.")
        with reporting(progress) as report:
            synced = sync(self._follower, self._front.engine.connection, report, force=force)
            self._tidy(True, report)
        return synced

    def compact(self, *, progress: Progress | bool = False) -> bool:
        """Fold the changed documents into the mapped files now. False if there are none, or if a train will."""
        from querybag.pipeline.live.compacting import compact

        with reporting(progress) as report:
            return compact(self._follower, report)

    def record(self, *, clicks: "Source" = None, judgments: "Source" = None) -> list[InputReport]:
        """Store events or grades for the next `train`. An event with no timestamp happened now."""
        from querybag.pipeline.live.recording import record

        return record(self._follower.store, judgments, clicks, self._follower.view().generation.settings)

    def grades(self, query: str, *, source: str = "") -> Grades:
        """The grades that one source has given for a query as it was typed, trained on or not."""
        from querybag.pipeline.live.recording import grades_of

        return grades_of(self._follower.store, checked_query(query).strip(), checked_query(source))

    def forget(
        self, *, user: Ids = (), session: Ids = (), document: Ids = (), progress: Progress | bool = False
    ) -> Forgotten:
        """Erase the events of users or sessions, or documents with their evidence. The next `train` unlearns them."""
        from querybag.pipeline.live.forgetting import forget

        users, sessions, ids = map(checked_ids, (user, session, document))
        if not users + sessions + ids:
            raise InputError("Nothing to forget. Name a user, a session or a document.")
        with reporting(progress) as report:
            return forget(self._follower, users, sessions, ids, report)

    def set_rules(self, rules: Toml) -> list[str]:
        """Replace the rules with those of a TOML file or a dict. Returns the ids in them that the catalog lacks."""
        from querybag.inputs.rules import read_rules
        from querybag.pipeline.publishing import set_rules

        read = read_rules(rules, self._follower.view().generation.settings)
        with self._follower.store.database("write") as database, database.changing():
            set_rules(database, read)
        named = {id_ for rule in read.queries for id_ in (*rule.pin, *rule.bury, *rule.hide)}
        return sorted(named - self.documents(named).keys())

    def train(
        self,
        *,
        clicks: "Source" = None,
        judgments: "Source" = None,
        spans: "Source" = None,
        finetune: str | bool | Mapping[str, Any] | None = None,
        rerank: str | bool | Sequence[str] | Mapping[str, Any] | None = None,
        config: Toml | None = None,
        publish: bool = True,
        force: bool = False,
        progress: Progress | bool = False,
    ) -> Training:
        """Add evidence and learn again; no document is embedded.

        A model that is worse than the live one is refused, unless `force` is set. Without `publish`, nothing changes.
        `finetune` and `rerank`, or those tables of a `config`, hold for later calls too, until they are False.
        """
        from querybag.inputs.config import read_tier_settings
        from querybag.pipeline.training import train_index

        def tier(last: Tier) -> Tier:
            return Tier(*read_tier_settings((last.finetune, last.rerank), config, finetune, rerank))

        with reporting(progress) as report:
            self.training = train_index(
                self._follower, judgments, clicks, spans, tier, report, publish=publish, force=force
            )
        return self.training

    def rollback(self, version: int | None = None) -> int:
        """Make the previous model live, or any that is kept, and return its version. The catalog stays as it is."""
        from querybag.pipeline.publishing import roll_back

        return roll_back(self._follower.store, version)

    def _tidy(self, allowed: bool, progress: Progress) -> None:
        if allowed and self.status().compaction_due:
            with suppress(StoreError):  # the change is stored all the same, and the next one tries again
                self.compact(progress=progress)
