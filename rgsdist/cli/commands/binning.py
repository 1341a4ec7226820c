"""Bin a score for the fit, and reduce several variables to one."""

from typing import Any

import click

import rgsdist
from rgsdist.cli import binning_tables, options
from rgsdist.cli.options import Command, example, print_json


def _source_options(command: Command) -> Command:
    """What both commands read: events, perhaps inside a region, or histograms."""
    decorators = [
        click.option("--selection", metavar="CUTS", help="Work inside these cuts."),
        click.option(
            "--of", type=click.Choice(["best", "refine"]), help="Or inside that stage's region."
        ),
        click.option("--point", type=int, help="Or inside this cut-point of the store."),
        click.option("--background", multiple=True, metavar="NAME", help="A histogram of FILE."),
        options.out_option(required=False),
        click.option(
            "--restart", is_flag=True, default=None, help="Discard all that OUT holds first."
        ),
        options.lumi_options,
        click.argument("source", metavar="SCAN|OUT|FILE.root", type=click.Path()),
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def _source(source: str, given: dict[str, Any]) -> Any:
    """A scan or run folder as it is; a ROOT file as the histograms that the flags name."""
    if source.lower().endswith(".root"):
        roles = {role: given.pop(role, ()) for role in ("signal", "background", "data")}
        return rgsdist.Histograms(file=source, **roles)
    if named := [role for role in ("background", "data") if role in given]:
        raise click.UsageError(f"--{named[0]} names a histogram of a .root file. A scan has roles.")
    return source


def _numbers(_: click.Context, __: click.Parameter, text: str | None) -> list[float] | None:
    try:
        words = None if text is None else text.strip("[]() ").replace(",", " ").split()
        return None if words is None else list(map(float, words))
    except ValueError:
        raise click.BadParameter(f"{text!r}. Write numbers, as in 0,0.5,0.9,1.") from None


@click.command(
    "bin",
    epilog=example(
        "bin scan.toml --score bdt -o out",
        "bin out --score bdt --of refine --bins 8 --slice-by njet",
        "bin histograms.root --signal higgs --background ttbar --background wjets",
    ),
)
@click.option("--score", metavar="EXPR", help="The variable to bin.")
@click.option("--bins", type=int, help="The most bins. [default: as many as pay]")
@click.option(
    "--method",
    type=click.Choice(["optimum", "equal", "random", "sigmoid", "transfo_d", "given"]),
    help="Whose edges to give. All are compared. [default: optimum]",
)
@click.option("--edges", callback=_numbers, metavar="A,B,...", help="Your own, to compare.")
@click.option("--range", type=(float, float), metavar="LOW HIGH", help="Leave other scores out.")
@click.option("--stretch", type=click.Choice(["linear", "logit"]), help="The rules' scale.")
@click.option("--reshape-to", metavar="EXPR", help="A score whose scale the rules and edges use.")
@click.option("--slice-by", metavar="EXPR", help="A second variable: each slice has its own edges.")
@click.option("--slices", type=int, help="The most slices. [default: 4]")
@click.option(
    "--constraint",
    type=click.Choice(["gaussian", "poisson"]),
    help="On a bin's MC statistics. [default: gaussian]",
)
@click.option(
    "--round-edges/--no-round-edges", default=None, help="Let round edges cost 0.05% of Z."
)
@click.option("--trials", type=int, help="Of the random search. [default: 10000]")
@click.option("--seed", type=int, help="Of the random search.")
@_source_options
@options.significance_options
@options.execution_options
@options.json_flag
def bin_score(source: str, execution: dict[str, Any], as_json: bool, **chosen: Any) -> None:
    """Find the binning of a score with the highest significance."""
    given = options.given(chosen)
    result = rgsdist.bin(_source(source, given), **given, **execution)
    if as_json:
        print_json(result)
    else:
        binning_tables.print_binning(result)
        options.report_next(source, chosen["out"], "bin")


@click.command(
    epilog=example(
        "collapse scan.toml --keep mass --hide pt -o out",
        'collapse scan.toml --keep "mass @ 30:60:120" --hide "pt @ 0,50,100,400" --hide eta',
        "collapse histograms.root --data data --background ttbar --keep x",
    )
)
@click.option("--keep", metavar='"EXPR [@ BINS]"', help="BINS is N, N:LOW:HIGH or A,B,...")
@click.option("--hide", multiple=True, metavar='"EXPR [@ BINS]"', help="May be repeated.")
@click.option(
    "--p-value",
    type=click.Choice(["calibrated", "chi2"]),
    help="chi2 is wrong at low counts. [default: calibrated]",
)
@click.option("--min-cell", type=float, help="Merge hidden cells up to this background yield.")
@click.option(
    "--weights",
    type=click.Choice(["capped", "s_over_b"]),
    help="capped is s / (s + r b). [default: capped]",
)
@click.option("--r", type=float, help="[default: the signal's width over the kept range]")
@click.option("--blind", is_flag=True, help="Read no data: show a pseudo-experiment.")
@click.option("--seed", type=int, help="Of the pseudo-experiment.")
@click.option("--signal", multiple=True, help="The sample, process or histogram to weight for.")
@click.option("--sum-signals", is_flag=True, default=None, help="Take the signals as one.")
@click.option("--uncertainty", type=float, help="Relative, on the total background.")
@click.option("--mc-stat/--no-mc-stat", default=None, help="Include MC statistics.")
@click.option("--min-effective", type=float, help="Least effective background events in a cell.")
@click.option("--data", multiple=True, metavar="NAME", help="A histogram of FILE.")
@_source_options
@options.execution_options
@options.json_flag
def collapse(source: str, execution: dict[str, Any], as_json: bool, **chosen: Any) -> None:
    """Reduce several variables to one histogram that keeps their significance."""
    given = options.given(chosen)
    result = rgsdist.collapse(_source(source, given), **given, **execution)
    if as_json:
        print_json(result)
    else:
        binning_tables.print_collapse(result)
        options.report_next(source, chosen["out"], "collapse")


COMMANDS = (bin_score, collapse)
