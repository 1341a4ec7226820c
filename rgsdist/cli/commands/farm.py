"""Size a run, send it to a batch system, follow it and stop it."""

from typing import Any

import click

import rgsdist
from rgsdist.cli import options, tables
from rgsdist.cli.options import example, next_step, print_json


@click.command(epilog=example("plan scan.toml"))
@options.scan_argument
@options.execution_options
@options.json_flag
def plan(scan: str, execution: dict[str, Any], as_json: bool) -> None:
    """Check a scan, and say what it would take. Runs nothing."""
    estimate = rgsdist.plan(scan, **execution)
    if as_json:
        print_json(estimate)
        return
    rows = [(name, f"{estimate.files[name]:,}", f"{n:,}") for name, n in estimate.events.items()]
    tables.print_table(["sample", "files", "events"], rows)
    click.echo(
        f"\n  cut-points  {estimate.points:,} in {estimate.cut_chunks} chunk(s)"
        f"\n  tasks       {estimate.tasks:,}"
        f"\n  memory      about {tables.size(estimate.memory_bytes)} for each thread"
        f"\n  store       at most {tables.size(estimate.store_bytes)}"
        f"\n  time        roughly {estimate.core_seconds:,.1f} s on one core"
    )
    next_step("run it", "run", scan, "-o", "out")


@click.command(epilog=example("status out"))
@options.out_argument
@options.json_flag
def status(out: str, as_json: bool) -> None:
    """Show how far a run has come."""
    from rgsdist.cli.progress import describe

    now = rgsdist.status(out)
    if as_json:
        print_json(now)
        return
    click.echo(
        f"{now.state}: {now.name}, {describe(now.done, now.total, now.rate, now.seconds_left)}"
    )
    for line in [now.error] if now.error else now.failures:
        click.echo(line)
    if now.state == "finished":
        next_step("see the result", "best", out)


COMMANDS = (plan, status)
