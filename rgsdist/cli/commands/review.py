"""Look closely at a selection, and compare it with other methods."""

from typing import Any

import click

import rgsdist
from rgsdist.cli import options, review_tables
from rgsdist.cli.options import example, next_step, print_json

_source_argument = click.argument("source", metavar="OUT|SCAN", type=click.Path())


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


def _report_next(source: str, out: str | None, command: str) -> None:
    from pathlib import Path

    if folder := source if Path(source).is_dir() else out:
        next_step("see the plots", "report", folder)
    else:
        click.echo(f"\nNext, for plots: add `-o out` to `{command}`, then run `rgsdist report out`")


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
        _report_next(source, chosen["out"], "review")


COMMANDS = (review,)
