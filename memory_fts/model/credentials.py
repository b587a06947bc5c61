"""Recognises unmistakable credentials. Hashes, UUIDs and talk about tokens are not among them."""

import re
from functools import cache

from .errors import InvalidInputError

_PATTERNS = {
    "a private key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----",
    "an AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30}|github_pat_\w{40}",
    "a GitLab token": r"glpat-[\w-]{20}",
    "an Anthropic key": r"sk-ant-[a-z]{3,5}\d\d-[\w-]{20}",
    "an OpenAI key": r"sk-(?:proj|svcacct|admin)-[\w-]{30}|sk-[A-Za-z0-9]{32}",
    "a Slack token": r"xox[abeprs]-\d{6}[\w-]{10}|hooks\.slack\.com/services/T\w+/B\w+/\w{20}",
    "a Stripe key": r"[sr]k_live_[A-Za-z0-9]{20}",
    "a Google key": r"AIza[\w-]{35}|GOCSPX-[\w-]{28}",
    "a Hugging Face token": r"hf_[A-Za-z0-9]{34}",
    "an npm token": r"npm_[A-Za-z0-9]{36}",
    "a PyPI token": r"pypi-AgE[\w-]{40}",
    "a SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
}
_SHORTEST_TOKEN = 20
# Turns each character that a token can hold into "x", so that a long run of them is a substring.
_TOKEN_LETTERS = bytes(120 if chr(n).isalnum() or chr(n) in "-_./" else 32 for n in range(128))
_TOKEN_LETTERS += b" " * 128


@cache
def _compiled() -> list[tuple[str, re.Pattern[str]]]:
    return [
        (kind, re.compile(rf"(?<![A-Za-z0-9])(?:{pattern})", re.ASCII))
        for kind, pattern in _PATTERNS.items()
    ]


def find(text: str) -> str | None:
    """The kind of credential in the text, if there is one."""
    runs = text.encode(errors="replace").translate(_TOKEN_LETTERS)
    if b"x" * _SHORTEST_TOKEN in runs or "PRIVATE KEY" in text:  # few texts need the patterns
        for kind, pattern in _compiled():
            if pattern.search(text):
                return kind
    return None


def refuse(values: dict[str, object]) -> None:
    """Raise if any text among the values holds a credential, without repeating it."""
    for name, value in values.items():
        text = " ".join(value) if isinstance(value, list) else value
        if isinstance(text, str) and len(text) >= _SHORTEST_TOKEN and (kind := find(text)):
            raise InvalidInputError(
                f"{name} holds what looks like {kind}; store where to find it instead, "
                "or set MEMORY_ALLOW_SECRETS=1."
            )
