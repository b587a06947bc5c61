"""Recognises unmistakable credentials: those that their issuer marks with a prefix or a frame.

Hashes, UUIDs, placeholders and talk about tokens are not among them. Nor are bare passwords, which
cannot be told from other words; `redact_likely` goes by where they stand.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from .credential_shapes import SHAPES
from .errors import InvalidInputError

REDACTED = "[credential removed]"

# A header alone is only talk about keys. The body is a long run of base64, or starts as DER or
# OpenSSH's format does. A key that was cut off ends with its last line of base64.
_PRIVATE_KEY = r"""(?x)
    -----BEGIN\ [A-Z0-9\ ]{0,30}PRIVATE\ KEY(?:\ BLOCK)?-----
    (?:[\s"',>+#*]{0,40}(?:Proc-Type|DEK-Info|Version|Comment):\ [^\n]{0,80}?(?=\n|\ \ |$)){0,4}
    [\s"',>+#*]{0,80}
    (?P<body>[A-Za-z0-9+/]{32,}|(?:MI[A-Z]|M[CH][A-Za-z0-9]|b3Bl)[A-Za-z0-9+/]{6,})
    (?:[^-]{0,20000}-----END\ [A-Z0-9\ ]{1,50}-----|(?:[\s"',>+#*]+[A-Za-z0-9+/]{16,})*
        (?:\r?\n[A-Za-z]*[0-9+/][A-Za-z0-9+/]*)?=*)
"""
# What ends in a letter or a digit, yet stands between words: \n, \x3d, \u003d, %3D, =3D, colours.
_ESCAPE = (
    r"(?:\x1b|\\(?:e|033|x1[bB]|u001[bB]))?\[[\d;]{0,20}[mK]"
    r"|\\{1,4}(?:[nrtbfv0/]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})|%(?:25)?[0-7][0-9a-fA-F]|=3D"
)
_PLACEHOLDER = (
    r"(?i:example|placeholder|redacted|change_?me|replace_?me|your[_-]?(?:api|key|token|secret))"
    r"|x{8}|X{8}|0{16}"
)
_WORD = r"[a-z]{1,20}\d{0,2}|[A-Z]{1,20}\d{0,2}|[A-Z][a-z]{2,20}|\d{0,6}"

_SECRET_NAME = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|(?:api|access|secret)[_-]?key)"
# What leads up to a password, and then the password.
_LIKELY = rf"""(?ix)
    ( {_SECRET_NAME}["']?\ ?=\ ?  # PGPASSWORD=x
    | (?:password|secret|api[_-]?key|_token)["']?(?::|\ is)\ ?  # "password": x
    | -{_SECRET_NAME}\ (?!-)  # --token x
    | authorization["']?:\ ?["']?(?:bearer\ |basic\ |token\ )?
    | ://[^\s/:@]{{0,100}}:(?=[^\s/]{{1,200}}@)  # in a URL
    | \b(?:mysql\w{{0,9}}|mariadb|sshpass|login)\b[^|;&]{{0,200}}?\ (?-i:-p)\ ?
    | \ (?:-u|--user)\ ["']?[^\s:]{{1,100}}:  # curl -u name:x
    )
    (?!{re.escape(REDACTED)})(?:"[^"]{{1,200}}"|'[^']{{1,200}}'|[^\s/]{{1,200}}(?=@)|\S+)
"""

_SHORTEST_TOKEN = 20
# Turns each character that a token can hold into "x", so that a long run of them is a substring.
_TOKEN_LETTERS = bytes(120 if chr(n).isalnum() or chr(n) in "-_./+" else 32 for n in range(128))
_TOKEN_LETTERS += b" " * 128


class _Found(NamedTuple):
    start: int
    end: int
    kind: str


def find(text: str) -> str | None:
    """The kind of credential in the text, if there is one."""
    return next((found.kind for found in _search(text)), None)


def redact(text: str) -> str:
    """The text with `REDACTED` in the place of each credential."""
    kept, position = [], 0
    for found in sorted(_search(text)):
        if found.start >= position:
            kept += [text[position : found.start], REDACTED]
        position = max(position, found.end)
    return "".join(kept) + text[position:]


def redact_likely(line: str) -> str:
    """Replaces whatever stands where a password would, for text that can spare a word too many."""
    return re.sub(_LIKELY, rf"\1{REDACTED}", line)


def has_address_with_password(text: str) -> bool:
    """As in `postgres://app:Xk29fjq8@db.acme.io`, but no stand-in and no server on this machine."""
    found = re.finditer(_ADDRESS, text) if "://" in text else ()
    passwords = (one["password"] for one in found if one["password"] != one["user"])
    return any(not re.fullmatch(_STAND_IN, password) for password in passwords)


def refuse(values: Mapping[str, object]) -> None:
    """Raise if any text among the values holds a credential, without repeating it."""
    for name, value in values.items():
        text = " ".join(value) if isinstance(value, list) else value
        if isinstance(text, str) and len(text) >= _SHORTEST_TOKEN and (kind := find(text)):
            raise InvalidInputError(
                f"{name} holds what looks like {kind}; store where to find it instead, "
                "or set MEMORY_ALLOW_SECRETS=1."
            )


def _search(text: str) -> Iterator[_Found]:
    runs = text.encode(errors="replace").translate(_TOKEN_LETTERS)
    if b"x" * _SHORTEST_TOKEN not in runs and "PRIVATE KEY" not in text:
        return  # few texts need the patterns
    # Spaces of the same length keep the positions. The text as it came is searched too, since
    # what looks like an escape may be a token's first letter: C:\npm_...
    unescaped = re.sub(_ESCAPE, lambda escape: " " * len(escape[0]), text)
    for version in dict.fromkeys((unescaped, text)):
        if "PRIVATE KEY" in version:
            for match in re.finditer(_PRIVATE_KEY, version, re.ASCII):
                if not re.match(_PLACEHOLDER, match["body"]):
                    yield _Found(*match.span(), "a private key")
        for kind, prefix, pattern in _patterns():
            if prefix in version:  # so that a process compiles only the patterns that it needs
                for match in re.finditer(pattern, version, re.ASCII):
                    if not _is_placeholder(match["body"]):
                        yield _Found(*match.span(), kind)


_ADDRESS = (
    r"://(?P<user>[^\s/:@]{0,100}):(?P<password>[^\s/@?#]{1,200})@"
    r"(?!(?:localhost|host\.docker\.internal)(?![\w-]|\.\w)|127\.|\[::1\]|sha256:)\S"
)
# A variable, a template, stars, or a word that stands for a password or is a server's default.
_STAND_IN = (
    r"[%<{\[*.…].*|\$[{(A-Za-z_].*|[A-Z_]+|pass(?:word|wd)?|pwd?|secret|token|postgres|guest|root|x+"
    rf"|.*(?:{_PLACEHOLDER}).*"
)


@cache
def _patterns() -> list[tuple[str, str, str]]:
    """The kind, the prefix and the whole pattern of each shape."""
    word_start = "(?<![A-Za-z0-9])"
    return [
        (kind, prefix, f"{word_start * prefix[0].isalnum()}{re.escape(prefix)}(?P<body>{body})")
        for kind, shapes in SHAPES.items()
        for prefixes, body in shapes.items()
        for prefix in prefixes.split()
    ]


def _is_placeholder(body: str) -> bool:
    """Whether what follows a prefix is a stand-in or a name made of words, and not random."""
    parts = re.split("[-_./]", body)
    is_name = len(parts) >= 3 and all(re.fullmatch(_WORD, part) for part in parts)
    return is_name or bool(re.search(_PLACEHOLDER, body))
