"""Look closely at a selection, and compare it with other methods."""

from typing import Any

import click

import rgsdist
from rgsdist.cli import options, review_tables
from rgsdist.cli.options import example, next_step, print_json

_source_argument = click.argument("source", metavar="OUT|SCAN", type=click.Path())
_variable_option = click.option(
    "--variable",
    "variables",
    multiple=True,
    metavar="EXPR",
    help="Give it once for each. [default: those of [search]]",
)


def _variations(texts: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        name, equals, factor = (part.strip() for part in text.partition("="))
        if not (name and equals and factor) or name in found:
            raise click.BadParameter(
                f'{text!r}. Write a new name and a factor, as in "pileup_up=puUp/pu".',
                param_hint="--vary",
            )
        found[name] = factor
    return found


@click.command(
    epilog=example(
        "review out",
        'review out --selection "MR > 1000 && nb >= 2" --vary "pileup_up=puUp/pu"',
        'review scan.toml --selection "MR > 1000" --all-events',
    )
)
@_source_argument
@click.option("--selection", metavar="CUTS", help="Your own cuts, in ROOT's syntax.")
@click.option(
    "--of",
    type=click.Choice(["best", "refine"]),
    help="Whose first region to take. [default: refine's, if it has run]",
)
@click.option("--point", type=int, help="A cut-point of the store.")
@click.option("--vary", multiple=True, metavar="NAME=FACTOR", help="A factor on the weight.")
@click.option("--all-events", is_flag=True, help="Count the training events too.")
@options.out_option(required=False)
@options.objective_options
@options.lumi_options
@options.execution_options
@options.json_flag
def review(
    source: str, vary: tuple[str, ...], execution: dict[str, Any], as_json: bool, **chosen: Any
) -> None:
    """Show a selection's cut flow, N-1 yields and what each cut is worth."""
    given = options.given(chosen)
    result = rgsdist.review(source, variations=_variations(vary), **given, **execution)
    if as_json:
        print_json(result)
    else:
        review_tables.print_review(result)
        options.report_next(source, chosen["out"], "review")


@click.command(
    epilog=example("iterate scan.toml", 'iterate out --no-target --manual "MR > 800 && nb >= 2"')
)
@_source_argument
@options.out_option(required=False)
@_variable_option
@click.option("--bins", type=int, default=100, show_default=True, help="Of each histogram.")
@click.option("--delta", default=0.1, show_default=True, help="The gain that a cut must exceed.")
@click.option("--retry-delta", type=float, help="A smaller one, for when all are rejected.")
@click.option("--target", default=5.0, show_default=True, help="Stop at this significance.")
@click.option("--no-target", is_flag=True, help="Go on while any cut is accepted.")
@click.option("--max-loss", default=0.2, show_default=True, help="Of the signal, in one cut.")
@click.option("--min-signal", default=10.0, show_default=True, help="The least yield to keep.")
@click.option("--one-shot", default=12, show_default=True, help="Cuts in the baseline.")
@click.option("--manual", metavar="CUTS", help="Your own cuts, as another baseline.")
@options.counting_options
@options.execution_options
@options.json_flag
def iterate(
    source: str, no_target: bool, execution: dict[str, Any], as_json: bool, **chosen: Any
) -> None:
    """Add one window at a time, on the variable that separates best."""
    given = options.given(chosen) | ({"target": None} if no_target else {})
    result = rgsdist.iterate(source, **given, **execution)
    if as_json:
        print_json({key: value for key, value in result.to_json().items() if key != "shapes"})
    else:
        review_tables.print_iteration(result)
        options.report_next(source, chosen["out"], "iterate")


@click.command(epilog=example("trees out", "trees scan.toml -o out --preset adaboost"))
@_source_argument
@options.out_option(required=False)
@_variable_option
@click.option(
    "--preset",
    "presets",
    multiple=True,
    metavar="NAME",
    help="boosted, tree, adaboost, adaboost500 or gradient500. [default: the first two]",
)
@click.option("--seed", default=1, show_default=True, help="Of the training.")
@options.counting_options
@options.execution_options
@options.json_flag
def trees(source: str, execution: dict[str, Any], as_json: bool, **chosen: Any) -> None:
    """Train boosted trees, to see what cuts leave unused."""
    result = rgsdist.trees(source, **options.given(chosen), **execution)
    if as_json:
        printed = result.to_json()
        for classifier in printed["classifiers"]:
            del classifier["curves"]
        print_json(printed)
        return
    review_tables.print_ceiling(result)
    if result.scores:
        next_step("bin the score", "bin", result.scores, "--score", result.classifiers[0].preset)
    else:
        options.report_next(source, None, "trees")


COMMANDS = (review, iterate, trees)
