"""What the guard takes for a credential. Keys are generated, so that this file holds none."""

import json
import random

import pytest

from benchmarks.credentials import FORMATS, SETTINGS, generate, missed
from memory_fts import InvalidInputError
from memory_fts.core.credentials import REDACTED, find, redact

from ..helpers import GITHUB_TOKEN

HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"
PEM = generate("PEM", random.Random(1))


def test_every_key_format_is_found_in_any_surrounding_text():
    assert missed(rounds=2) == {}


def test_redaction_removes_the_whole_key_and_keeps_the_text_around_it():
    rng = random.Random(2)
    for form in FORMATS:
        for setting in SETTINGS:
            key = generate(form, rng)
            redacted = redact(f"before {setting.format(key)} after")
            assert key[-12:] not in redacted and key[-30:-18] not in redacted, form
            assert redacted.startswith("before ") and redacted.endswith(" after")
            assert redacted.count(REDACTED) == 1 and find(redacted) is None


@pytest.mark.parametrize(
    "block",
    [
        PEM,
        PEM.replace("\n", "\r\n"),
        PEM.replace("\n", " "),
        PEM.replace("\n", "\n> "),
        json.dumps(PEM)[1:-1],
        PEM.replace("\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n", 1),
        PEM[:200],
    ],
    ids=["plain", "crlf", "one line", "quoted", "json", "encrypted", "cut off"],
)
def test_a_private_key_is_redacted_whole(block):
    assert redact(f"It is {block}. Keep it safe.") == f"It is {REDACTED}. Keep it safe."


def test_several_keys_are_redacted_even_beside_a_placeholder():
    placeholder = "ghp_" + "x" * 36
    text = f"{placeholder} {GITHUB_TOKEN}, {PEM} and {GITHUB_TOKEN}"
    assert redact(text) == f"{placeholder} {REDACTED}, {REDACTED} and {REDACTED}"


@pytest.mark.parametrize("before", ["\\n", "%3D", "%253D", "\x1b[32m", "\\x1b[0m"], ids=repr)
def test_the_store_refuses_a_token_after_an_escape(store, before):
    with pytest.raises(InvalidInputError, match="GitHub token"):
        store.store(f"token{before}{GITHUB_TOKEN}")


@pytest.mark.parametrize(
    "text",
    [
        "AKIAIOSFODNN7EXAMPLE",
        "aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
        "Work on the branch sk-admin-dashboard-redesign-phase-two-fixes",
        "sk-proj-1234-migrate-billing-to-v2-API-endpoints",
        "glrt-runner-for-the-nightly-builds",
        f"A key file starts with {HEADER} whereas a certificate does not",
        f"{HEADER}\n...\n-----END RSA PRIVATE KEY-----",
        f"{HEADER}\\n<your key>\\n",
        "OPENAI_API_KEY=sk-" + "x" * 48,
        "sk-ant-api03-YOUR_API_KEY_GOES_HERE_PLEASE",
        "https://hooks.slack.com/services/T00000000/B00000000/" + "X" * 24,
        "hf_hub_download_with_retries_and_a_progress_bar",
        "A JWT starts with eyJhbGciOiJIUzI1NiJ9 and has three parts",
        "sha256:" + "9fceb02d0ae598e9" * 4,
    ],
    ids=lambda text: text[:20],
)
def test_placeholders_names_and_prose_about_keys_are_accepted(store, text):
    assert store.store(text).content == redact(text) == text


@pytest.mark.parametrize(
    "text",
    ["DB_PASSWORD=monkeybusiness", "DB_PASSWORD=HUNTER22", "ENCRYPTION_KEY=k9Xq2LmZ8vT"],
)
def test_a_password_that_resembles_a_placeholder_is_still_found(text):
    assert find(text)
