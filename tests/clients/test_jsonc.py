"""Editing JSON in place."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from memory_fts.clients import jsonc

VALUES = st.recursive(
    st.none() | st.integers() | st.text('a/*"\\,} é', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/", max_size=2), inner),
    max_leaves=6,
)
GAPS = st.sampled_from(["", " ", "\n  ", '// a, "b" }\n', "/* , */", " // c\r\n\t"])


@settings(max_examples=50)
@given(st.dictionaries(st.text("abc", max_size=1), VALUES), VALUES, st.data())
def test_an_edit_changes_one_value_and_no_comment(members, value, data):
    def gap():
        return data.draw(GAPS)

    items = [f'{gap()}"{key}":{json.dumps(v)}{gap()}' for key, v in members.items()]
    ending = data.draw(st.sampled_from(["", ","])) if items else ""
    text = f"{{{','.join(items)}{ending}{gap()}}}{gap()}"
    assert jsonc.loads(text) == members
    key = data.draw(st.text("abc", max_size=1))
    added = jsonc.put(text, [key], value)
    assert jsonc.loads(added) == members | {key: value}
    removed = jsonc.delete(added, [key])
    assert jsonc.loads(removed) == {k: v for k, v in members.items() if k != key}
    assert all(removed.count(c) == text.count(c) for c in ('// a, "b" }', "/* , */", "// c"))
