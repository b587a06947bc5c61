"""The command that turns finished sessions into memories."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from ..core.errors import MemoryFtsError
from ..core.records import handle, one_line
from ..store import MemoryStore
from . import output
from .common import examples, open_store, option, record_options
from .review import Screen

if TYPE_CHECKING:
    from ..learning.learner import Learned, LearningPlan
    from ..learning.runs import LearningRun

_DONE = {
    "added": "Learned",
    "proposed": "Proposed in place of {other}",
    "confirmed": "Confirmed",
    "titled": "Gave a title or cues to",
    "superseded": "Superseded by {other}",
    "distinct": "Found distinct from {other}",
}


@click.command(
    epilog=examples(
        "learn",
        "learn --project '*' --yes",
        "learn ~/old-transcripts --command 'ollama run qwen3'",
        "learn --print > prompt.txt",
        "learn --answer answer.json",
        "learn --undo",
    )
)
@click.argument("path", required=False, type=click.Path(path_type=Path))
@option(
    "project",
    "-p",
    help="Whose sessions to read, or * for all. With PATH: where the memories go.",
)
@click.option("--yes", "-y", is_flag=True, help="Send without asking.")
@click.option("--command", metavar="CMD", help="The model: it reads the prompt, prints the answer.")
@click.option("--print", "only_print", is_flag=True, help="Print the next prompt; send nothing.")
@click.option("--answer", type=click.Path(allow_dash=True, path_type=Path), help="Take its answer.")
@click.option("--undo", is_flag=True, help="Take back the last run.")
@record_options
def learn(
    path: Path | None,
    project: str | None,
    yes: bool,
    command: str | None,
    only_print: bool,
    answer: Path | None,
    undo: bool,
    as_json: bool,
) -> None:
    """Turn finished sessions into memories, with your client's own model.

    Without PATH it reads the clients' own folders, for the project that you are in. It says what it
    will send, and asks first. Each session is read once.
    """
    if sum(map(bool, (command is not None, only_print, answer, undo))) > 1:
        raise click.UsageError("Give only one of --command, --print, --answer and --undo.")
    store = open_store(must_exist=undo)
    if undo:
        _undo(store, as_json)
    elif only_print:
        if prompt := store.learning_prompt(path, project=project):
            output.say(prompt)
        else:
            skipped = store.learning_plan(path, project=project).skipped
            _list_skipped(skipped)
            output.say(_nothing_to_read(skipped), err=True)
    else:
        learned = (
            store.learn_answer(_text_of(answer))
            if answer
            else run(store, path, project=project, command=command, asks=not yes)
        )
        if as_json:
            output.print_json(learned)
        else:
            report(learned)
        if learned["error"]:
            raise click.ClickException(f"{learned['error']}\nRun `learn` again for the rest.")


def run(
    store: MemoryStore,
    path: Path | None = None,
    *,
    project: str | None = None,
    command: str | None = None,
    clients: list[str] | None = None,
    asks: bool = True,
    question: str = "Send them?",
) -> "Learned":
    """Say which sessions would go to the model, get the user's consent, and learn from them."""

    def agrees(plan: "LearningPlan") -> bool:
        output.say(plan.sentence(command), err=True)
        if asks and not sys.stdin.isatty():
            raise click.ClickException("Nothing was sent; give --yes to agree without a terminal.")
        return not asks or click.confirm(question, abort=True, err=True)

    def progress(stage: str, done: int, total: int) -> None:
        if stage.startswith("Asking"):
            output.say(f"{stage}: request {done + 1} of {total}", err=True)

    return store.learn(
        path, project=project, command=command, clients=clients, agrees=agrees, progress=progress
    )


def offer(store: MemoryStore, client: str) -> None:
    """Offer to learn from a client's sessions, then open the review screen for what was learned."""
    project = None if store.project else "*"
    try:
        learned = run(store, project=project, clients=[client], question="Learn from them now?")
    except click.Abort:
        output.say("Nothing was sent. `memory-fts learn` does it later.")
        return
    except MemoryFtsError as error:  # the client is set up all the same
        output.say(f"`memory-fts learn` cannot read its sessions yet: {error}")
        return
    if not (learned["requests"] or learned["error"]):
        return
    report(learned)
    if learned["error"]:
        output.say(f"{learned['error']}\nRun `memory-fts learn` for the rest.")
    if found := [f for f in store.review(project="*") if f["kind"] in ("learned", "proposal")]:
        Screen(store, found).run()


def report(learned: "Learned") -> None:
    """Print what a run of `learn` skipped, changed and cost."""
    _list_skipped(learned["skipped"])
    for dropped in learned["dropped"]:
        output.say(f"Dropped {dropped}", err=True)
    _list_changes(learned)
    if not learned["requests"]:
        output.say(
            "Nothing was sent." if learned["error"] else _nothing_to_read(learned["skipped"])
        )
        return
    output.say(
        "Sessions read: {sessions:,}; requests: {requests:,}; about {tokens_sent:,} tokens sent "
        "and {tokens_received:,} received, in {seconds:,.0f} s.".format(**learned)
    )
    if learned["changes"]:
        output.say(
            "`memory-fts review` keeps or drops the new ones; `learn --undo` takes all back."
        )
    elif learned["sessions"]:
        output.say("They held nothing new that is worth keeping.")


def _list_skipped(skipped: dict[str, int]) -> None:
    for reason, count in skipped.items():
        output.say(f"Sessions {reason}: {count:,}", err=True)


def _nothing_to_read(skipped: dict[str, int]) -> str:
    if skipped:
        return "These were skipped, and there is no other unread session."
    return "There is no unread session."


def _list_changes(learning: "LearningRun") -> None:
    for change in learning["changes"]:
        done = _DONE[change["kind"]].format(other=handle(change["other_id"] or ""))
        what = f"[{handle(change['id'])}]{' rule' if change['rule'] else ''}"
        if change["sessions"] > 1:
            what += f" ({change['sessions']} sessions)"
        output.say(one_line(f"{done} {what}: {change['content'][:300]}"))


def _undo(store: MemoryStore, as_json: bool) -> None:
    undone = store.undo_learning()
    if as_json:
        output.print_json(undone)
        return
    count = sum(change["id"] not in undone["left"] for change in undone["changes"])
    output.say(f"Took back the run of {undone['started_at'][:10]}; changes undone: {count:,}.")
    if undone["left"]:
        names = one_line(", ".join(map(handle, undone["left"])))
        output.say(f"These stay, because they were kept or changed since: {names}")


def _text_of(answer: Path) -> str:
    """Read the model's answer from a file, or from standard input if the path is `-`."""
    from ..importing import text_files
    from ..learning.model_command import MOST_BYTES

    stream: BinaryIO
    with click.open_file(answer, "rb") as stream:  # type: ignore[assignment]
        raw = stream.read(MOST_BYTES + 1)
    if len(raw) > MOST_BYTES:
        raise click.ClickException(f"An answer may have {MOST_BYTES:,} bytes at most.")
    return raw.decode(
        text_files.UTF8 if str(answer) == "-" else text_files.encoding_of(answer), "replace"
    )
