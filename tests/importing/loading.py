"""Importing a text, and looking at what the store then holds."""

import json

from ..helpers import exported

OUTCOMES = ("imported", "updated", "duplicates", "erased", "invalid", "skipped")


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write(path, data):
    data = data if isinstance(data, str | bytes) else json.dumps(data, indent=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def bring_in(store, name, data=None, **options):
    """Writes the file if `data` is given, and imports it. A dry run must have foretold the report,
    and a second import must change nothing."""
    path = store.path.parent / name
    if data is not None:
        write(path, data)
    foretold = store.import_file(path, dry_run=True, **options)
    report = store.import_file(path, **options)
    assert foretold == report | {"dry_run": True}
    assert report["records"] == sum(report[outcome] for outcome in OUTCOMES)
    assert report["skipped"] == sum(report["skipped_kinds"].values())
    before = exported(store)
    again = store.import_file(path, **options)
    assert not any(again[name] for name in ("imported", "updated", "superseded", "hidden"))
    assert exported(store) == before
    return report


def held(store):
    return [record for record in map(json.loads, exported(store).splitlines()) if "id" in record]


def current(store):
    return [memory["content"] for memory in held(store) if memory["active"]]


def only(store, word):
    [memory] = [m for m in held(store) if m["active"] and word in m["content"]]
    return memory
