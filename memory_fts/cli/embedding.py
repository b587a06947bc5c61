"""The command that turns on recall by meaning."""

import click

from ..vectors.model_files import DEFAULT_MODEL, MULTILINGUAL_DOWNLOAD
from . import output
from .common import examples, open_store, record_options


@click.command(
    epilog=examples("embed", "embed --multilingual", "embed --model ~/models/mine", "embed --off"),
)
@click.option(
    "--model",
    metavar="NAME_OR_FOLDER",
    help=f"A sentence-embedding ONNX model. Default: the store's own, or else "
    f"{DEFAULT_MODEL}, or the multilingual one if the memories or the locale are not English.",
)
@click.option(
    "--multilingual",
    is_flag=True,
    help=f"Use the model for many languages, {MULTILINGUAL_DOWNLOAD}.",
)
@click.option("--off", is_flag=True, help="Go back to words alone, and delete the vectors.")
@record_options
def embed(model: str | None, multilingual: bool, off: bool, as_json: bool) -> None:
    """Turn on recall by meaning: fetch a model and embed the memories.

    Needs the `semantic` extra. Servers may keep running, and a run that was interrupted goes on
    where it stopped. No other command uses the network.
    """
    if off + multilingual + (model is not None) > 1:
        raise click.UsageError("Give only one of --model, --multilingual and --off.")
    store = open_store(must_exist=off)
    with output.progress_bar() as progress:
        report = store.embed(model, multilingual=multilingual, off=off, progress=progress)
    if as_json:
        output.print_json(report)
    elif report["model"]:
        counts = "Embedded {added:,}; active memories with a vector: {embedded:,}".format(**report)
        output.say(f"Recall by meaning is on, with {report['model']}. {counts}.")
        for note in report.get("notes", ()):
            output.say(note)
    else:
        output.say("Recall by meaning is off.")
