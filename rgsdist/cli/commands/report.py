"""Show a result to others, and hand it to a fit."""

import shlex
from typing import Any

import click

import rgsdist
from rgsdist.cli import options
from rgsdist.cli.options import example, next_step, print_json
from rgsdist.model.digits import number


@click.command(epilog=example("report out", "report out --uncertainty 0.2"))
@options.out_argument
@click.option(
    "--of",
    type=click.Choice(["best", "refine"]),
    help="Whose region is the answer. [default: refine's, if it has run]",
)
@options.ranking_options
@options.execution_options
@options.json_flag
def report(out: str, execution: dict[str, Any], as_json: bool, **chosen: Any) -> None:
    """Write OUT/report.html, and each figure as a PDF and a PNG."""
    written = rgsdist.report(out, **options.given(chosen), **execution)
    if as_json:
        print_json(written)
        return
    click.echo(f"Wrote {written.path}")
    if written.figures:
        click.echo(f"and {len(written.figures) // 2} figures in {written.figures[0].parent}")
    next_step("prepare the fit", "export", out, "--format", "pyhf", "-o", "workspace.json")


@click.command(
    epilog=example(
        "export out --format pyhf -o workspace.json",
        "export out --format combine -o card.txt --of refine",
        "export out --format numpy-cut --rank 2",
    )
)
@options.out_argument
@click.option(
    "--format",
    type=click.Choice(["pyhf", "combine", "csv", "rgs", "root-cut", "numpy-cut"], False),
    required=True,
    help="A workspace, a datacard, a table, the original RGS's layout, or a selection.",
)
@click.option("-o", "--output", "file", type=click.Path(), help="The file to write.")
@click.option(
    "--of",
    type=click.Choice(["best", "refine", "regions", "bin"]),
    help="A counted cut-point, refine's region, its disjoint regions, or bins. [default: best]",
)
@click.option("--rank", type=int, help="Another of best's regions than the first.")
@click.option("--point", type=int, help="A cut-point of the store.")
@click.option("--by-process", is_flag=True, help="Keep the backgrounds apart in a workspace.")
@options.ranking_options
@options.json_flag
def export(out: str, as_json: bool, **chosen: Any) -> None:
    """Write a region or a binning for a fit, or the scan as a table."""
    written = rgsdist.export(out, **options.given(chosen))
    if as_json:
        print_json(written)
        return
    if not written.files:
        click.echo(written.text, nl=False)
        return
    click.echo(f"Wrote {written.contents} to {' and '.join(map(str, written.files))}")
    if written.model_z is not None:
        click.echo(f"Fitting this model should give Z = {number(written.model_z)}.")
    if written.z is not None and abs(written.model_z - written.z) > 0.005 * abs(written.z):
        click.echo(f"The quoted Z is {number(written.z)}: it constrains the background otherwise.")
    for note in written.notes:
        click.secho(f"Note: {note}", fg="yellow")
    fits = {"pyhf": ["pyhf", "fit"], "combine": ["combine", "-M", "Significance"]}
    if chosen["format"] in fits:
        click.echo(f"\nNext, fit it: {shlex.join([*fits[chosen['format']], chosen['file']])}")
    else:
        next_step("see the plots", "report", out)


COMMANDS = (report, export)
