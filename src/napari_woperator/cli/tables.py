"""Tables of scores in the terminal."""

from collections.abc import Iterable, Sequence

import typer
from rich import box
from rich.table import Column, Table

from napari_woperator.cli import console


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print names on the left and figures on the right. A narrow terminal folds them and cuts nothing."""
    columns = (
        Column(title, justify="right" if at else "left", overflow="fold") for at, title in enumerate(header)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*row)
    console.output.print(table)


def fail_on(problems: Sequence[str]) -> None:
    """Name what is missing from a table, and if anything is, leave with status 1."""
    for problem in problems:
        console.warn(problem, "red")
    if problems:
        raise typer.Exit(1)
