"""Recall in each language of XQuAD, and across languages, by words alone and with a model.

FOLDER holds xquad.en.json and any other xquad.LANGUAGE.json.
"""

from pathlib import Path
from statistics import mean

import click

from memory_fts.vectors.model_files import MULTILINGUAL_MODEL

from . import datasets
from .quality import Setting, ask, filled, hit


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default=MULTILINGUAL_MODEL, help="A name or a folder.")
@click.option("--only", multiple=True, help="A language.")
@click.option("--every", type=click.IntRange(1), default=1, help="Ask only every nth question.")
def main(folder: Path, model: str, only: tuple[str, ...], every: int) -> None:
    paths = {path.stem.split(".")[-1]: path for path in sorted(folder.glob("xquad.*.json"))}
    if "en" not in paths:
        raise click.UsageError(f"{folder} holds no xquad.en.json.")
    english = datasets.xquad(paths["en"])
    tasks = {name: datasets.xquad(path) for name, path in paths.items() if name in (only or paths)}

    def row(title: str, figures: list[float]) -> None:
        click.echo(f"| {title} | {' | '.join(f'{f:.3f}' for f in (*figures, mean(figures)))} |")

    click.echo(f"| First | {' | '.join(tasks)} | mean |\n{'|---' * (len(tasks) + 2)}|")
    for title, setting in {"words": Setting(), "with the model": Setting(model)}.items():
        own = []
        for task in tasks.values():
            with filled(task, setting) as store:
                own.append(hit(1)(ask(store, task.questions[::every], reinforce=False)))
        row(title, own)
        with filled(english, setting) as store:
            asked = (ask(store, t.questions[::every], reinforce=False) for t in tasks.values())
            row(f"{title}, on the English paragraphs", list(map(hit(1), asked)))


if __name__ == "__main__":
    main()
