"""Print the results of `bin` and `collapse`."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING

import click

from rgsdist.cli.tables import number, print_table, with_error

if TYPE_CHECKING:
    from rgsdist.stages.binning.binned import Binning
    from rgsdist.stages.binning.collapsed import Collapse


def _cautions(warnings: Iterable[str]) -> None:
    for index, warning in enumerate(warnings):
        click.secho(f"{'' if index else chr(10)}  Caution: {warning}", fg="yellow")


def _title(text: str, within: str | None) -> None:
    click.secho(text, bold=True)
    click.echo(f"inside {within}\n" if within else "")


def print_binning(result: "Binning") -> None:
    def edge(value: float) -> str:
        """In full for events, which a user will cut on; without rounding noise for histograms."""
        return repr(value).removesuffix(".0") if result.from_events else f"{value:.12g}"

    def edges(values: Iterable[float]) -> str:
        return ", ".join(map(edge, values))

    _title(f"Bins of {result.score} for {result.signal} (method: {result.method})", result.within)
    for place, (low, high) in enumerate(pairwise(result.slice_edges)):
        own = [bin for bin in result.bins if bin.slice == place]
        listed = edges([own[0].low, *(bin.high for bin in own)])
        click.echo(
            f"  slice {place + 1}, {result.slice_by} from {edge(low)} to {edge(high)}: {listed}"
        )
    if not result.slice_by:
        click.echo(f"  {edges(result.edges)}")
    if result.reshape_to and result.mapped_edges:
        listed = ", ".join(map(number, result.mapped_edges))
        click.echo(f"  reshaped to {result.reshape_to}: {listed}")
    _print_significance(result)
    first = ["bin", "slice"] if result.slice_by else ["bin"]
    print_table(
        [*first, "from", "to", "s", "b", "MC error", "Z", "effective (training)"],
        [
            [
                *(place + 1, bin.slice + 1)[: len(first)],
                *map(edge, (bin.low, bin.high)),
                *map(number, (bin.s, bin.b, math.sqrt(bin.variance), bin.z, bin.train_effective)),
            ]
            for place, bin in enumerate(result.bins)
        ],
        left=[],
    )
    _print_comparison(result)
    _cautions(result.warnings)


def _print_significance(result: "Binning") -> None:
    if result.z is None:
        click.echo(f"\n  Z cannot be quoted: {result.reason}.\n")
        return
    events = "held-out events" if result.held_out else "all events (none is held out)"
    other = f"{number(result.z_stat)} from statistics alone, as in the tables"
    if not result.uncertainty_stated:
        other = (
            f"{number(result.z_shared)} with a {result.uncertainty:.0%} uncertainty on b shared by "
            "all bins, as an example"
        )
    click.echo(
        f"\n  Z = {with_error(result.z, result.z_error)} on {events}, {result.basis}"
        f"\n  ({number(result.train_z)} in training, {number(result.z_no_mc_stat)} without MC "
        f"statistics, {number(result.one_bin_z)} in one bin)\n  Z = {other}\n"
    )


def _print_comparison(result: "Binning") -> None:
    quoted = "held-out" if result.held_out else "all events"
    click.echo("\nZ by method, under the same limits:")
    rows = [
        (
            a.method,
            a.bins,
            number(a.train_z),
            with_error(a.z, a.z_error),
            number(a.z_shared),
            a.detail,
        )
        for a in result.comparison
    ]
    print_table(["method", "bins", "training", quoted, "shared", ""], rows, left=[0, 5])
    counts = {1, 2, 3, 4, 6, 8, 10, 15, 20, 30, len(result.bins), result.z_by_bins[-1]["bins"]}
    shown = [row for row in result.z_by_bins if row["bins"] in counts]
    click.echo("\nThe optimum's Z by number of bins:")
    keys = {"training": "train_z", "held-out": "z"} if result.held_out else {quoted: "z"}
    print_table(
        ["bins", *(str(row["bins"]) for row in shown)],
        [[name, *(number(row[key]) for row in shown)] for name, key in keys.items()],
    )


def print_collapse(result: "Collapse") -> None:
    poisson, weighted = result.poisson, result.weighting
    _title(f"{', '.join(result.hidden)} collapsed on to {result.keep}", result.within)
    data = "data" if result.observed else "toy data"
    columns = {
        "from": [f"{edge:.12g}" for edge in result.edges[:-1]],
        "to": [f"{edge:.12g}" for edge in result.edges[1:]],
        data: list(map(number, poisson.data)),
        "b": list(map(number, poisson.projected_background)),
        "z": [f"{z:+.2f}" for z in poisson.projected_z],
        "collapsed b": list(map(number, poisson.background)),
        "collapsed z": [f"{z:+.2f}" for z in poisson.z],
    }
    if weighted:
        errors = map(math.sqrt, weighted.variance)
        columns |= {
            f"weighted {data}": list(map(with_error, weighted.data, errors)),
            "weighted b": list(map(number, weighted.background)),
            "effective": [f"{count:,.0f}" for count in weighted.effective],
        }
    print_table(list(columns), zip(*columns.values(), strict=True), left=[])
    place = poisson.log_p.index(min(poisson.log_p))
    kind = "calibrated" if poisson.calibrated else "chi-square"
    click.echo(
        f"\n  Poisson collapse ({kind}): the largest deviation is z = {poisson.z[place]:+.2f}, "
        f"from {columns['from'][place]} to {columns['to'][place]}."
        f"\n  The chance of one as large in any bin is {poisson.global_p:.2g}."
    )
    if weighted:
        form = "s / b" if weighted.r is None else f"s / (s + {weighted.r:.3g} b)"
        click.echo(
            f"\n  Weighting for {result.signal} by {form}, with the background level fitted:"
            f"\n  Z = {weighted.z:.3g} on the {data}, {weighted.expected_z:.3g} expected "
            f"({weighted.projected_z:.3g} and {weighted.projected_expected_z:.3g} without weights)"
        )
    _cautions(result.warnings)
