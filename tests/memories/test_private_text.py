"""What the store does with private text, and with a password that it already holds."""

import pytest

from memory_fts import InvalidInputError
from memory_fts.replies.formats import receipt

from ..clients.test_hooks import PROMPT, asked, told
from ..core.test_passwords import PASSWORD
from ..helpers import exported, open_store


def test_private_text_is_left_out_and_the_receipt_says_so(store):
    stored = store.store("Deploy on Monday <private>zq</private>")
    assert stored.content == "Deploy on Monday" and receipt(stored)["private_removed"]
    assert store.update(stored.id, intent="plans <private>zq").private_removed
    store.feedback(stored.id, True, query="deploy <private>zq")
    with pytest.raises(InvalidInputError, match="all <private>"):
        store.store("<private>zq</private>\n")
    assert "zq" not in exported(store) and "private_removed" not in receipt(store.store("Plain"))


def test_a_stored_password_is_redacted_in_the_brief_and_in_a_note(path):
    with open_store(path, allow_secrets=True) as store:
        store.store(f"{PROMPT} DB_PASSWORD={PASSWORD}")
        for text in (asked(store), told(store, "SessionStart", session_id="two")):
            assert "DB_PASSWORD=[credential removed]" in text and PASSWORD not in text
