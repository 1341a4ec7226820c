"""Print what `refine` has found."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from rgsdist.cli.tables import number, print_outcome, print_table, with_error

if TYPE_CHECKING:
    from rgsdist.stages.outcome import Outcome
    from rgsdist.stages.refining.refinement import Answer, Covered, Disjoint, Refinement


def print_refinement(refinement: "Refinement") -> None:
    if refinement.cover:
        _print_cover(refinement.cover)
        return
    for index, answer in enumerate(refinement.answers):
        if index:
            click.echo()
        if refinement.disjoint:
            _print_disjoint(refinement.disjoint[index], answer.best)
        else:
            _print_answer(answer, refinement.within)


def _quoted(outcome: "Outcome") -> str:
    return "held-out" if outcome.held_out else "all events"


def _figures(outcome: "Outcome") -> list[str]:
    return [number(outcome.train_z), with_error(outcome.z, outcome.z_error)]


def _share(value: float | None) -> str:
    return "none" if value is None else f"{round(value, 3) + 0.0:.1%}"


def _print_answer(answer: "Answer", within: float) -> None:
    from rgsdist.stages.refining.refinement import loss

    best = answer.best
    click.secho(f"Refined cuts for {best.signal} (metric: {best.metric})\n", bold=True)
    print_outcome(best)
    if not best.region.bounds:
        click.echo("\n  No cut gains more than its statistical noise in the training events.")
    if answer.steps:
        steps = ", ".join(f"{variable} {step:g}" for variable, step in answer.steps.items())
        cost = loss(best.train_z, answer.unrounded.train_z) or 0.0
        change = f"{'cost' if cost >= 0 else 'gained'} {_share(abs(cost))}"
        click.echo(f"\n  Steps: {steps}. Rounding {change} in training.")
    if answer.simplest != best:
        click.echo(f"\nSimplest within {100 * within:g}% in training:\n")
        click.echo(f"  {answer.simplest.selection}")
    click.echo()
    rows = [(name, len(o.region.bounds), *_figures(o), o.selection) for name, o in answer.compared]
    print_table(["", "bounds", "training", _quoted(best), "selection"], rows, left=[0, 4])


def _print_disjoint(group: "Disjoint", single: "Outcome") -> None:
    click.secho(f"Disjoint regions for {single.signal} (metric: {single.metric})\n", bold=True)
    rows = [
        (place, *_figures(one), number(one.s), number(one.b), one.selection)
        for place, one in enumerate(group.regions, start=1)
    ]
    print_table(["region", "training", _quoted(single), "s", "b", "selection"], rows, left=[5])
    events = "held-out events" if single.held_out else "all events"
    click.echo(
        f"\n  Combined Z = {with_error(group.z, group.z_error)} on {events}, with each stated "
        f"uncertainty shared\n  ({number(group.train_z)} in training)\n  In the same fit, the best "
        f"single region gives Z = {number(group.single_z)} on {events}."
    )
    _print_cautions([(f"region {i}", one) for i, one in enumerate(group.regions, start=1)])


def _print_cover(cover: "Sequence[Covered]") -> None:
    first = cover[0].outcome
    selections = {one.region: one.outcome.selection for one in cover}
    title = f"{len(selections)} region(s) for {len(cover)} signal(s) (metric: {first.metric})\n"
    click.secho(title, bold=True)
    print_table(
        ["region", "selection"], [(i + 1, s) for i, s in sorted(selections.items())], left=[1]
    )
    click.echo()
    rows = [
        (
            one.outcome.signal,
            one.region + 1,
            with_error(one.outcome.z, one.outcome.z_error),
            with_error(one.own.z, one.own.z_error),
            _share(one.loss),
            _share(one.train_loss),
        )
        for one in sorted(cover, key=lambda one: (one.region, one.outcome.signal))
    ]
    print_table(["signal", "region", _quoted(first), "own best", "loss", "in training"], rows)
    _print_cautions([(f"region {one.region + 1}", one.outcome) for one in cover])


def _print_cautions(named: "Sequence[tuple[str, Outcome]]") -> None:
    places: dict[str, dict[str, None]] = {}
    for name, outcome in named:
        for warning in outcome.warnings:
            places.setdefault(warning, {})[name] = None
    for warning, names in places.items():
        click.secho(f"  Caution ({', '.join(sorted(names))}): {warning}", fg="yellow")
