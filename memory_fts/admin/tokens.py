"""Bearer tokens for the HTTP server. The file holds only their hashes."""

import os
from typing import TypedDict

import apsw

from ..core import fields
from ..core.errors import InvalidInputError
from ..storage.sqlfiles import sql

_PREFIX = "mfts_"  # The prefix lets a secret scanner recognise a token.
_RANDOM_BYTES = 32


class Token(TypedDict):
    """An HTTP bearer token's permissions, and its name, which is the author of what it stores."""

    name: str
    project: str | None
    read_only: bool
    created_at: str
    own: bool  # the owner uses this token, from another machine


def add(connection: apsw.Connection, token: Token) -> str:
    """Create a token and return its secret. Only the secret's hash is saved."""
    secret = _PREFIX + os.urandom(_RANDOM_BYTES).hex()
    connection.execute(sql("tokens.add"), {**token, "sha256": _digest(secret)})
    if not connection.changes():
        raise InvalidInputError(
            f"A token is already named {fields.echo(token['name'])}; "
            "revoke it first, or choose another name."
        )
    return secret


def select(connection: apsw.Connection, secret: str | None = None) -> list[Token]:
    """List every token, or only the one that has this secret."""
    digest = None if secret is None else _digest(secret)
    rows = connection.execute(sql("tokens.select"), {"sha256": digest})
    return [
        Token(name=name, project=project, read_only=bool(read_only), created_at=time, own=bool(own))
        for name, project, read_only, time, own in rows
    ]


def revoke(connection: apsw.Connection, name: str) -> None:
    connection.execute(sql("tokens.revoke"), {"name": name})
    if not connection.changes():
        raise InvalidInputError(
            f"No token is named {fields.echo(name)}; `memory-fts token list` shows the names."
        )


def _digest(secret: str) -> str:
    import hashlib  # At the top, this import would slow the start of every command.

    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
