"""Commands that manage the bearer tokens for access over HTTP."""

import click

from ..admin.tokens import Token
from ..core import fields
from . import output
from .common import database_option, examples, open_store, option, record_options, text_argument


@click.group(epilog=examples("token add ada", "token list", "token revoke ada"))
@database_option
def token() -> None:
    """Manage the bearer tokens of `serve --http`."""


@token.command("add", epilog=examples("token add bob --project shop", "token add laptop --own"))
@click.argument("name")
@option("project", "-p", help="The only project that it reaches. Default: all of them.")
@click.option("--own", is_flag=True, help="For your own other machine, not a colleague.")
@click.option("--read-only", is_flag=True, help="It can change nothing.")
@database_option
def add(name: str, project: str | None, read_only: bool, own: bool) -> None:
    """Print a new token, this once. NAME is the author of what it writes."""
    store = open_store()
    secret = store.add_token(text_argument(name), project=project, read_only=read_only, own=own)
    output.say(secret)
    if added := store.find_token(secret):
        reach = f"the project {added['project']}" if added["project"] else "every project"
        if added["project"] and not own:
            reach = f"what a team's folder would get of {reach}"
        else:
            reach += ", with your private notes files and chats"
        may = "read" if read_only else "read and change"
        output.say(f"It can {may} {reach}. Keep it: it cannot be shown again.", err=True)


@token.command("list", epilog=examples("token list", "token list --json"))
@record_options
def list_(as_json: bool) -> None:
    """Show what each token allows."""
    output.records(open_store(must_exist=True).list_tokens(), as_json, _row, "No tokens.")


def _row(token: Token) -> dict[str, str]:
    guest = "colleague" if token["project"] else "trusted"
    return {
        "name": token["name"],
        "project": token["project"] or fields.NO_PROJECT,
        "access": "read-only" if token["read_only"] else "read-write",
        "created": token["created_at"],
        "holder": "own" if token["own"] else guest,
    }


@token.command("revoke", epilog=examples("token revoke ada"))
@click.argument("name")
@database_option
def revoke(name: str) -> None:
    """Withdraw a token. Running servers refuse its next request."""
    open_store(must_exist=True).revoke_token(text_argument(name))
    output.say(f"Revoked {name}")
