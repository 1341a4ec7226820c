"""From the best counted cuts to better ones."""

from typing import Any

import click

import rgsdist
from rgsdist.cli import options, refine_tables
from rgsdist.cli.options import example, next_step, print_json


def _steps(_: Any, __: Any, texts: tuple[str, ...]) -> dict[str, float] | None:
    steps = {}
    for text in texts:
        variable, _, step = text.rpartition("=")
        try:
            steps[variable] = float(step if variable.strip() else "")
        except ValueError:
            raise click.BadParameter(
                f'{text!r}. Write a variable and a number, as in "MR=50".'
            ) from None
    return steps or None


@click.command(
    epilog=example(
        "refine out",
        'refine out --boxes 4 --step MR=50 --where "njet <= 6"',
        "refine out --regions 3",
    )
)
@options.out_argument
@click.option("--boxes", type=int, metavar="N", help="Allow a union of up to N boxes.")
@click.option("--regions", type=int, metavar="N", help="Find up to N disjoint regions to combine.")
@click.option("--cover", type=int, metavar="N", help="Find up to N regions that serve all signals.")
@click.option(
    "--step",
    "steps",
    multiple=True,
    metavar="VARIABLE=STEP",
    callback=_steps,
    help="Keep a variable's thresholds on multiples of STEP. [default: as round as is free]",
)
@click.option("--within", type=float, help="What the simplest selection may lose. [default: 0.05]")
@click.option("--max-bounds", type=int, help="Most inequalities. [default: 24, or 6 for each box]")
@click.option("--effort", type=float, help="A factor on the number of climbs. [default: 1]")
@options.ranking_options
@options.execution_options
@options.json_flag
def refine(out: str, execution: dict[str, Any], as_json: bool, **chosen: Any) -> None:
    """Climb from the best counted regions to better, rounder and simpler cuts."""
    refinement = rgsdist.refine(out, **options.given(chosen), **execution)
    if as_json:
        print_json([outcome.to_json() | more for outcome, more in refinement.listed()])
    else:
        refine_tables.print_refinement(refinement)
        next_step("see what each cut does", "review", out)


COMMANDS = (refine,)
