"""Print a review."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from rgsdist.cli.tables import number, print_table, with_error

if TYPE_CHECKING:
    from rgsdist.stages.review import Review
    from rgsdist.stages.tallies import Tally

_LONGEST_CUT = 60


def heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def percent(share: float | None, sign: str = "") -> str:
    return "none" if share is None else f"{share:{sign}.1%}"


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_CUT else f"{text[: _LONGEST_CUT - 4]} ..."


def print_tallies(first: str, rows: "Sequence[Tally]", symbol: str) -> None:
    """Yields by process, with the number of simulated events in brackets."""
    several = len(rows[0].yields) > 2
    print_table(
        [first, *rows[0].yields, *["background"] * several, symbol],
        (
            [
                _short(row.name),
                *(f"{with_error(y.value, y.error)} ({y.entries:,})" for y in row.yields.values()),
                *[number(row.b)] * several,
                with_error(row.z, row.z_error),
            ]
            for row in rows
        ),
    )


def print_review(review: "Review") -> None:
    from rgsdist.stats.judge import SYMBOLS

    symbol = SYMBOLS.get(review.metric, "Z")
    events = "held-out events" if review.held_out else "all events"
    origin = "the typed selection" if review.origin == "typed" else f"the region of {review.origin}"
    click.secho(f"Review of {origin} for {review.signal} (metric: {review.metric})\n", bold=True)
    click.echo(f"  {review.selection}\n")
    if review.z is None:
        click.echo(f"  {symbol} cannot be quoted: {review.reason}.")
    else:
        click.echo(f"  {symbol} = {with_error(review.z, review.z_error)} on {events}")
    for warning in review.warnings:
        click.secho(f"  Caution: {warning}", fg="yellow")
    heading(f"Cut flow: yield at the full luminosity (entries), from {events}")
    print_tallies("after", review.cut_flow, symbol)
    heading("N-1: all cuts but one")
    print_tallies("without", review.n_minus_one, symbol)
    if review.variables:
        heading("Worth of each variable, with the other cuts as they are")
        rows = [
            (_short(v.variable), with_error(v.without.z, v.without.z_error), percent(v.worth))
            for v in review.variables
        ]
        print_table(["variable", f"{symbol} without it", "lost"], rows)
    if review.thresholds:
        heading(
            f"Each threshold moved alone, in training, where {symbol} = {number(review.train_z)}"
        )
        moves = [
            (_short(f"{t.variable} {t.comparison}"), t.value, t.best, t.best_train_z)
            for t in review.thresholds
        ]
        print_table(
            ["bound", "now", "best at", f"{symbol} there"],
            [(cut, _exact(now), _exact(best), number(z)) for cut, now, best, z in moves],
        )
    if review.variations:
        heading("Weight variations")
        nominal = review.cut_flow[-1].yields
        print_table(
            ["variation", *nominal, symbol],
            (
                [
                    row.name,
                    *(
                        f"{number(y.value)} ({percent(y.change_from(nominal[name]), '+')})"
                        for name, y in row.yields.items()
                    ),
                    number(row.z),
                ]
                for row in review.variations
            ),
        )


def _exact(threshold: float | None) -> str:
    return "none" if threshold is None else f"{threshold:.9g}"
