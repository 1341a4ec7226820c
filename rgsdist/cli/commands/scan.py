"""From a scan file to its best cuts."""

import sys
from pathlib import Path
from typing import Any

import click

import rgsdist
from rgsdist.cli import options, tables
from rgsdist.cli.options import example, next_step, print_json


def _show_best(out: object, outcomes: list[Any], as_json: bool) -> None:
    if as_json:
        print_json(outcomes)
    else:
        tables.print_outcomes(outcomes)
        next_step("climb to better cuts", "refine", out)


def _show_run(result: Any, as_json: bool) -> None:
    from rgsdist.stages.best import NothingQualifies

    try:
        outcomes = rgsdist.best(result)
    except NothingQualifies as error:
        # The counts are sound, and another objective can rank them.
        click.echo(f"The scan is counted, but {error}", err=as_json)
        if as_json:
            print_json([])
    else:
        _show_best(result.folder.path, outcomes, as_json)


@click.command(epilog=example("demo"))
@click.argument("folder", type=click.Path(), default="rgsdist-demo")
@options.execution_options
@options.json_flag
def demo(folder: str, execution: dict[str, Any], as_json: bool) -> None:
    """Write toy events and a scan file, run it, and show the result."""
    click.echo(f"Scanning toy events with {Path(folder) / 'scan.toml'}", err=True)
    _show_run(rgsdist.demo(folder, **execution), as_json)


@click.command(epilog=example("run scan.toml -o out", "run scan.toml -o out --cluster site.toml"))
@options.scan_argument
@options.out_option(required=True)
@click.option("--restart", is_flag=True, help="Discard the counts and results that OUT holds.")
@options.execution_options
@options.json_flag
def run(scan: str, out: str, restart: bool, execution: dict[str, Any], as_json: bool) -> None:
    """Count every cut-point of a scan, or resume, and show the best."""
    _show_run(rgsdist.scan(scan, out, restart=restart, **execution), as_json)


@click.command(epilog=example('best out --uncertainty 0.2 --where "njet <= 6"'))
@options.out_argument
@options.top_option
@options.ranking_options
@options.json_flag
def best(out: str, as_json: bool, **chosen: Any) -> None:
    """Rank the counted regions. Reads no event file."""
    _show_best(out, rgsdist.best(out, **options.given(chosen)), as_json)


@click.command(epilog=example("verify out"))
@options.out_argument
@options.json_flag
def verify(out: str, as_json: bool) -> None:
    """Check a store's checksums, and that its inputs are unchanged."""
    verdict = rgsdist.verify(out)
    if as_json:
        print_json(verdict)
    else:
        for line in (*verdict.problems, *(f"Not checked: {note}" for note in verdict.notes)):
            click.echo(line)
        if verdict.ok:
            click.echo(f"{out}: the store is whole.")
            next_step("see the result", "best", out)
    sys.exit(not verdict.ok)


COMMANDS = (demo, run, best, verify)
