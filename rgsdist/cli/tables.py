"""Print results as plain text. Selections stay on one line, ready to paste."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from rgsdist.model.digits import number, with_error

if TYPE_CHECKING:
    from rgsdist.stages.outcome import Outcome


def size(count: float) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count / 2**20:.1f} MiB"


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, left: Sequence[int] = (0,)
) -> None:
    """Columns in `left` hold text; the others are aligned as numbers."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell.ljust(width) if index in left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        click.echo(("  " + "  ".join(cells)).rstrip())


def print_outcomes(outcomes: "Sequence[Outcome]") -> None:
    """For each signal, its first region in full and the others in a table."""
    signals = dict.fromkeys(outcome.signal for outcome in outcomes)
    for index, signal in enumerate(signals):
        first, *others = (outcome for outcome in outcomes if outcome.signal == signal)
        if index:
            click.echo()
        click.secho(f"Best cuts for {signal} (metric: {first.metric})\n", bold=True)
        print_outcome(first)
        if others:
            click.echo("\nRunners-up, in the order of training:")
            rows = [
                (
                    number(o.train_z),
                    with_error(o.z, o.z_error),
                    number(o.s),
                    number(o.b),
                    o.selection,
                )
                for o in others
            ]
            quoted = "held-out" if first.held_out else "all events"
            print_table(["training", quoted, "s", "b", "selection"], rows, left=[4])


def print_outcome(outcome: "Outcome") -> None:
    from rgsdist.stats.judge import SYMBOLS

    symbol = SYMBOLS.get(outcome.metric, "Z")
    click.echo(f"  {outcome.selection}\n")
    if outcome.z is None:
        click.echo(f"  {symbol} cannot be quoted: {outcome.reason}.")
    else:
        events = "held-out events" if outcome.held_out else "all events"
        click.echo(f"  {symbol} = {with_error(outcome.z, outcome.z_error)} on {events}")
    click.echo(
        f"  ({number(outcome.train_z)} in training, {number(outcome.uncut_z)} before any cut)\n"
    )
    for parameter, error in outcome.errors.items():
        click.echo(f"  Predicted error of {parameter}: {number(error)}")
    if outcome.errors:
        click.echo()
    rows = [
        (name, sample.role, with_error(sample.value, sample.error), f"{sample.entries:,}")
        for name, sample in outcome.yields.items()
    ]
    print_table(["sample", "role", "yield", "entries"], rows, left=[0, 1])
    for warning in outcome.warnings:
        click.secho(f"  Caution: {warning}", fg="yellow")
