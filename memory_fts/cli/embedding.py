"""The command that turns on recall by meaning."""

import click

from ..vectors.model_files import DEFAULT_MODEL
from . import output
from .common import examples, open_store, record_options


@click.command(
    epilog=examples("embed", "embed --model ~/models/multilingual", "embed --off"),
)
@click.option(
    "--model",
    metavar="NAME_OR_FOLDER",
    help=f"A sentence-embedding ONNX model. Default: the store's own, or {DEFAULT_MODEL}.",
)
@click.option("--off", is_flag=True, help="Go back to words alone, and delete the vectors.")
@record_options
def embed(model: str | None, off: bool, as_json: bool) -> None:
    """Turn on recall by meaning: fetch a model and embed the memories.

    Needs the `semantic` extra. Servers may keep running, and a run that was interrupted goes on
    where it stopped. No other command uses the network.
    """
    if off and model is not None:
        raise click.UsageError("Give --model or --off, not both.")
    store = open_store(must_exist=off)
    with output.progress_bar() as progress:
        report = store.embed(model, off=off, progress=progress)
    if as_json:
        output.print_json(report)
    elif report["model"]:
        counts = "Embedded {added:,}; active memories with a vector: {embedded:,}".format(**report)
        output.say(f"Recall by meaning is on, with {report['model']}. {counts}.")
    else:
        output.say("Recall by meaning is off.")
