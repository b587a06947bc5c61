"""Adds and removes the permissions that let an agent call harmless tools without a dialog."""

import json

from ..catalog import Client
from ..core.results import HARMLESS
from ..storage import files
from .config_file import Document

KEY = "permissions"


def rules(client: Client, server: str) -> list[str]:
    rule = client.permission_rule
    return [rule.format(server=server, tool=tool) for tool in HARMLESS] if rule else []


class Permissions:
    """The permission rules that `setup` has added to a client's settings.

    They look like rules that the user wrote, so a separate file lists which ones are ours.
    """

    def __init__(self, file: Document) -> None:
        self._file = file
        self._record = file.path.with_name("memory-fts-allowed.json")
        self._added: list[str] = list(Document(self._record).values.get("added", []))

    def _listed(self, name: str) -> list[object]:
        if not isinstance(listed := self._file.table(KEY).get(name, []), list):
            raise self._file.refusal(f"its {KEY}.{name} is not a list")
        return listed

    def allow(self, wanted: list[str]) -> list[str]:
        """Replace our rules with these, except any that the user has set to "deny" or "ask"."""
        refused = self._listed("deny") + self._listed("ask")
        wanted = [r for r in wanted if r not in refused and r.rpartition("__")[0] not in refused]
        for rule in self._added:
            if rule not in wanted and rule in (allowed := self._listed("allow")):
                self._file.delete([KEY, "allow", allowed.index(rule)])
        self._added = [rule for rule in self._added if rule in wanted]
        for rule in wanted:
            if rule not in (allowed := self._listed("allow")):
                self._file.put([KEY, "allow", len(allowed)], rule)
                self._added += [rule] * (rule not in self._added)
        return wanted

    def save(self) -> None:
        if not self._added:
            return self._record.unlink(missing_ok=True)
        with files.written_whole(self._record) as partial:
            partial.write_text(json.dumps({"added": self._added}, indent=2) + "\n")
