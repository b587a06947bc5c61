"""The lists of a memory's fields that cannot be derived from `Memory` must agree with it."""

from memory_fts import Changes
from memory_fts.core import fields, records

from ..helpers import query


def test_the_table_the_checks_and_the_argument_types_have_every_field(store):
    store.store("one")
    table = {name for _, name, *_ in query(store.path, "PRAGMA table_info(memories)")}
    assert table - {"seq", "text_hash"} == set(records.COLUMNS) <= fields.FIELDS.keys()
    assert Changes.__annotations__.keys() == records.DEFAULTS.keys()
