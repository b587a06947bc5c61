"""Keeps credentials and `<private>` text out of the store.

Text that is captured automatically goes through `safe`, before it is cut. Text that is stored on
purpose goes through `public_fields` and `refuse`. A credential is a key with a known prefix or a
PEM header, or a password in a URL or an assignment.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from .credential_shapes import SHAPES
from .errors import InvalidInputError

REDACTED = "[credential removed]"

# A PEM header counts only if a body follows: a long run of base64, or the start of DER or OpenSSH
# data. If the END line is missing, the match ends with the last line of base64.
_PRIVATE_KEY = r"""(?x)
    -----BEGIN\ [A-Z0-9\ ]{0,30}PRIVATE\ KEY(?:\ BLOCK)?-----
    (?:[\s"',>+#*]{0,40}(?:Proc-Type|DEK-Info|Version|Comment):\ [^\n]{0,80}?(?=\n|\ \ |$)){0,4}
    [\s"',>+#*]{0,80}
    (?P<body>[A-Za-z0-9+/]{32,}|(?:MI[A-Z]|M[CH][A-Za-z0-9]|b3Bl)[A-Za-z0-9+/]{6,})
    (?:[^-]{0,20000}-----END\ [A-Z0-9\ ]{1,50}-----|(?:[\s"',>+#*]+[A-Za-z0-9+/]{16,})*
        (?:\r?\n[A-Za-z]*[0-9+/][A-Za-z0-9+/]*)?=*)
"""
# Escapes such as \n, \x3d, \u003d, %3D, =3D and terminal colours end in a letter or a digit, so
# they would hide the word boundary before a key.
_ESCAPE = (
    r"(?:\x1b|\\(?:e|033|x1[bB]|u001[bB]))?\[[\d;]{0,20}[mK]"
    r"|\\{1,4}(?:[nrtbfv0/]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})|%(?:25)?[0-7][0-9a-fA-F]|=3D"
)
_PLACEHOLDER = (
    r"(?i:example|placeholder|redacted|change_?me|replace_?me|your[_-]?(?:api|key|token|secret))"
    r"|x{8}|X{8}|0{16}"
)
_WORD = r"[a-z]{1,20}\d{0,2}|[A-Z]{1,20}\d{0,2}|[A-Z][a-z]{2,20}|\d{0,6}"

_PRIVATE_TAG = re.compile(r"<(/?)private(?:\s[^<>]{0,200})?>", re.IGNORECASE)

_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token"
    r"|(?:api|access|secret|encryption|signing|master)[_-]?key(?:_base)?)"
)
# Every match of _SECRET_NAME contains one of these words, which allows a quick first check.
_SECRET_WORDS = ("pass", "pwd", "secret", "token", "key")
_URL_WITH_PASSWORD = r"://(?!:\w+:)(?P<user>[^\s/:@]{0,100}):(?P<value>[^\s/?#]{1,200})@(?!sha256:)(?P<host>[^\s/@]+)"
_ASSIGNMENT = rf"""(?ix)
    (?P<name>{_SECRET_NAME})(?<![^_]pass)\\?["']?
    (?P<sign>\ ?(?::=|=>|=(?!=))\ ?|:\ |(?<=["']):)
    (?P<quote>\\?["'`])?
    (?P<value>(?(quote)[^\n]{{1,200}}?(?=(?P=quote))|[^\s"'`\\]{{0,500}}[^\s"'`\\.,;:)\]}}]))
"""
# These values are not passwords: a variable, a template, a path, a URL, a short number, or text
# with a part left out.
_STAND_IN = (
    r"(?:[<{\[(…]|%[({A-Za-z_]\w*[)}%]|%\w$|\#\{|\$[{(]|\$[A-Za-z_][\w:]*$|~?\.{0,2}/|\w+://).*"
    rf"|\d{{1,5}}|[\W_xX]+|.*(?:\.\.\.|…|\*\*\*|{_PLACEHOLDER}).*"
)
# Words that stand for a password, or are a server's default.
_STAND_IN_WORD = (
    r"[A-Z_]+|[A-Z]+_[A-Z_]*\d{0,2}|.{1,3}|(?i:(?:[a-z]+[_ -]|my|your|the|new|old|db|api)*"
    r"(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key)+(?:[_ -][a-z]+)*"
    r"|postgres|guest|root|admin|test|true|false|none|null|undefined|string)"
)
_THIS_MACHINE = r"(?:localhost|host\.docker\.internal)(?![\w-]|\.\w)|127\.|\[::1\]"
_EXAMPLE_HOST = r"(?:.*\.)?example\b"
# These values are code: a call, a subscript, an attribute or an identifier of several words.
_CODE = r"[&*!@]?[A-Za-z_][\w.:>-]*[(\[<].*|[A-Za-z]*\d{0,3}(?:(?:[_.-]|->|::)[A-Za-z]+\d{0,3})+"
_SHORTEST_PASSWORD = 6

# Group 1 is the text that leads up to a likely password. The rest of the match is the password.
_LIKELY_PASSWORD = rf"""(?ix)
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
# This table turns every character that a token may contain into "x", so that a substring search
# finds long runs of them.
_TOKEN_LETTERS = bytes(120 if chr(n).isalnum() or chr(n) in "-_./+" else 32 for n in range(128))
_TOKEN_LETTERS += b" " * 128


class _Found(NamedTuple):
    start: int
    end: int
    kind: str


def safe(text: str) -> str:
    """Drop the `<private>` text and redact the credentials, before text is stored or sent.

    Call it before cutting the text, since half of a credential or of a tag is not recognised.
    """
    return redact(public(text))


def public(text: str) -> str:
    """Drop each `<private>` section. A section that is never closed runs to the end of the text."""
    opened: list[re.Match[str]] = []
    spans = []
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            opened.append(tag)
        elif opened:
            spans.append((opened.pop().start(), tag.end()))
    for tag in opened:
        # An unclosed tag that is alone between backticks is only being named.
        if text[max(tag.start() - 1, 0) : tag.end() + 1] != f"`{tag[0]}`":
            spans.append((tag.start(), len(text)))
    return _replaced(text, spans, "")


def public_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the private text from each field. Raise if that leaves no content."""
    kept = {name: _public_value(value) for name, value in values.items()}
    if kept.get("content") == "" != values["content"]:
        raise InvalidInputError("content is all <private>, so there is nothing to store.")
    return kept


def has_private(*values: object) -> bool:
    """Tell whether `public_fields` would drop anything from these values."""
    return any(_public_value(value) != value for value in values)


def _public_value(value: object) -> object:
    if isinstance(value, list | tuple):
        items = [_public_value(item) for item in value]
        return value if items == list(value) else [item for item in items if item != ""]
    if isinstance(value, str) and "<" in value and (kept := public(value)) != value:
        return kept.strip()
    return value


def find(text: str, *, passwords: bool = True) -> str | None:
    """Name the kind of credential in the text, or return None if there is none.

    With `passwords=False`, only keys with a known prefix or a PEM header count.
    """
    return next((found.kind for found in _search(text, passwords)), None)


def redact(text: str, *, passwords: bool = True) -> str:
    """Replace each credential that `find` recognises with `REDACTED`."""
    return _replaced(text, [found[:2] for found in _search(text, passwords)], REDACTED)


def _replaced(text: str, spans: list[tuple[int, int]], replacement: str) -> str:
    kept, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            kept += [text[position:start], replacement]
        position = max(position, end)
    return "".join(kept) + text[position:]


def redact_likely(line: str) -> str:
    """Redact every value that stands where a password would, even if it looks harmless.

    Use this only on text in which losing an innocent word does no harm.
    """
    return re.sub(_LIKELY_PASSWORD, rf"\1{REDACTED}", line)


def refuse(values: Mapping[str, object], *, passwords: bool = True) -> None:
    """Raise if any of the values contains a credential. The error does not quote the credential."""
    for name, value in values.items():
        text = "\n".join(value) if isinstance(value, list) else value
        if isinstance(text, str) and (kind := find(text, passwords=passwords)):
            raise InvalidInputError(
                f"{name} holds what looks like {kind}; store where to find it instead, "
                "or set MEMORY_ALLOW_SECRETS=1."
            )


def _search(text: str, passwords: bool) -> Iterator[_Found]:
    if len(text) >= _SHORTEST_TOKEN:
        yield from _known_keys(text)
    if passwords and (":" in text or "=" in text):
        yield from _passwords(text)


def _passwords(text: str) -> Iterator[_Found]:
    if "://" in text and "@" in text:
        for match in filter(_is_real_url, re.finditer(_URL_WITH_PASSWORD, text)):
            yield _Found(*match.span("value"), "a password in a URL")
    if any(map(text.lower().__contains__, _SECRET_WORDS)):
        for match in filter(_is_real_assignment, re.finditer(_ASSIGNMENT, text)):
            yield _Found(*match.span("value"), "a password or key assigned to a name")


def _is_real_url(match: re.Match[str]) -> bool:
    value = match["value"]
    if value == match["user"] or _is_stand_in(value) or re.match(_THIS_MACHINE, match["host"]):
        return False
    return _is_mixed(value) or not re.match(_EXAMPLE_HOST, match["host"])


def _is_real_assignment(match: re.Match[str]) -> bool:
    value = match["value"].replace("%20", " ")
    if len(value) < _SHORTEST_PASSWORD or _is_stand_in(value):
        return False
    if match["name"].isupper() and match["sign"] == "=":
        # In an environment variable even a plain word is the value itself.
        return bool(match["quote"]) or not re.fullmatch(r"[\w.]+[(\[].*|(?:\w+\.)+[A-Z_]+", value)
    is_code = not match["quote"] and re.fullmatch(_CODE, value)
    return _is_mixed(value) and " " not in value and not is_code


def _is_stand_in(value: str) -> bool:
    return bool(re.fullmatch(f"{_STAND_IN}|{_STAND_IN_WORD}", value))


def _is_mixed(value: str) -> bool:
    """Tell whether a value mixes letters and digits, unlike prose and most identifiers."""
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))


def _known_keys(text: str) -> Iterator[_Found]:
    runs = text.encode(errors="replace").translate(_TOKEN_LETTERS)
    if b"x" * _SHORTEST_TOKEN not in runs and "PRIVATE KEY" not in text:
        return  # Most texts have no run long enough to be a key, so the patterns are skipped.
    # Escapes become spaces of the same length, which keeps the offsets valid. The original text is
    # searched too, since an apparent escape may be a token's first letter: C:\npm_...
    unescaped = re.sub(_ESCAPE, lambda escape: " " * len(escape[0]), text)
    for version in dict.fromkeys((unescaped, text)):
        if "PRIVATE KEY" in version:
            for match in re.finditer(_PRIVATE_KEY, version, re.ASCII):
                if not re.match(_PLACEHOLDER, match["body"]):
                    yield _Found(*match.span(), "a private key")
        for kind, prefix, pattern in _patterns():
            if prefix in version:  # This check avoids compiling patterns that cannot match.
                for match in re.finditer(pattern, version, re.ASCII):
                    if not _is_placeholder(match["body"]):
                        yield _Found(*match.span(), kind)


@cache
def _patterns() -> list[tuple[str, str, str]]:
    """List the kind, the prefix and the full pattern of each credential format."""
    word_start = "(?<![A-Za-z0-9])"
    return [
        (kind, prefix, f"{word_start * prefix[0].isalnum()}{re.escape(prefix)}(?P<body>{body})")
        for kind, shapes in SHAPES.items()
        for prefixes, body in shapes.items()
        for prefix in prefixes.split()
    ]


def _is_placeholder(body: str) -> bool:
    """Tell whether the text after a key's prefix is a placeholder or words, and not random."""
    parts = re.split("[-_./]", body)
    is_name = len(parts) >= 3 and all(re.fullmatch(_WORD, part) for part in parts)
    return is_name or bool(re.search(_PLACEHOLDER, body))
