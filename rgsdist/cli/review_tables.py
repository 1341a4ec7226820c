"""Print the results of `review`, `iterate` and `trees`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from rgsdist.cli.tables import number, print_table, with_error

if TYPE_CHECKING:
    from rgsdist.stages.studies.iterate import Iteration, Step
    from rgsdist.stages.studies.review import Review
    from rgsdist.stages.studies.tallies import Quoted, Tally
    from rgsdist.stages.studies.trees import Ceiling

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


def _print_quoted(title: str, quoted: "Quoted") -> None:
    click.secho(f"{title} for {quoted.signal} (metric: {quoted.metric})\n", bold=True)
    click.echo(f"  {quoted.selection}\n")
    if quoted.z is None:
        click.echo(f"  {quoted.symbol} cannot be quoted: {quoted.reason}.")
    else:
        click.echo(f"  {quoted.symbol} = {with_error(quoted.z, quoted.z_error)} on {quoted.events}")
    for warning in quoted.warnings:
        click.secho(f"  Caution: {warning}", fg="yellow")


def print_review(review: "Review") -> None:
    symbol, events = review.symbol, review.events
    origin = "the typed selection" if review.origin == "typed" else f"the region of {review.origin}"
    _print_quoted(f"Review of {origin}", review)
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


def _print_steps(title: str, steps: "Sequence[Step]", systematic: float) -> None:
    heading(title)
    print_table(
        [
            "step",
            "rank",
            "cut",
            "s",
            "b",
            "sigma",
            "training",
            "gain",
            "kept",
            f"Z({systematic:.0%})",
        ],
        (
            [
                step.iteration or "",
                step.rank or "",
                _short(step.cut),
                number(step.s),
                number(step.b),
                with_error(step.sigma, step.sigma_error),
                number(step.train_sigma),
                "" if step.gain is None else f"{step.gain:+.3f}",
                "yes" if step.accepted else "no",
                number(step.z),
            ]
            for step in steps
        ),
        left=[2],
    )


def print_iteration(result: "Iteration") -> None:
    from rgsdist.stages.studies.iterate import TARGET_REACHED

    _print_quoted("Iterated cuts", result)
    click.echo(f"  It stopped because {result.stopped}.")
    if result.stopped == TARGET_REACHED:
        click.echo("  --no-target goes on for as long as cuts are accepted.")
    heading("Area Parameter (rank) in each iteration")
    header, rows = result.area_table()
    print_table(header, rows)
    title = f"Cut flow from {result.events}; sigma is {result.optimised}"
    _print_steps(title, result.steps, result.systematic)
    if len(result.one_shot) > 1:
        _print_steps("Baseline: ranked and scanned only once", result.one_shot, result.systematic)
        baseline = result.one_shot_result
        figure = with_error(baseline.z, baseline.z_error)
        click.echo(f"  {baseline.symbol} = {figure} (metric: {baseline.metric})")
    if result.manual:
        _print_steps("Baseline: your cuts", result.manual, result.systematic)


def print_ceiling(result: "Ceiling") -> None:
    first = result.classifiers[0]
    _print_quoted("Best classifier", first)
    heading("All classifiers, in the order of training")
    print_table(
        ["cut", "training", "held-out", "s", "b", "AUC", "KS p, signal", "KS p, background"],
        (
            [
                one.selection,
                number(one.train_z),
                with_error(one.z, one.z_error),
                *map(number, (one.s, one.b, one.auc, one.ks_signal, one.ks_background)),
            ]
            for one in result.classifiers
        ),
    )
    if result.comparison:
        click.echo(f"\n{result.comparison}")
