"""Size a run, send it to a batch system, follow it and stop it."""

import sys
import time
from typing import Any

import click

import rgsdist
from rgsdist.cli import options, tables
from rgsdist.cli.options import example, next_step, print_json


@click.command(epilog=example("plan scan.toml", "plan scan.toml --cluster site.toml"))
@options.scan_argument
@options.out_option(required=False)
@options.execution_options
@options.json_flag
def plan(scan: str, out: str | None, execution: dict[str, Any], as_json: bool) -> None:
    """Check a scan, and say what it would take. Runs nothing."""
    estimate = rgsdist.plan(scan, out or ".", **execution)
    if as_json:
        print_json(estimate)
        return
    if estimate.job_script:
        click.echo(estimate.job_script)
    rows = [(name, f"{estimate.files[name]:,}", f"{n:,}") for name, n in estimate.events.items()]
    tables.print_table(["sample", "files", "events"], rows)
    time_needed = f"{_duration(estimate.core_seconds)} on one core"
    if estimate.cores:
        shared = _duration(estimate.core_seconds / estimate.cores)
        time_needed += f", {shared} on {estimate.cores:,} once the jobs run"
    click.echo(
        f"\n  cut-points  {estimate.points:,} in {estimate.cut_chunks} chunk(s)"
        f"\n  tasks       {estimate.tasks:,}"
        f"\n  memory      about {tables.size(estimate.memory_bytes)} for a worker, "
        f"{tables.size(estimate.thread_bytes)} for each further thread, "
        f"{tables.size(estimate.driver_bytes)} for the driver"
        f"\n  store       at most {tables.size(estimate.store_bytes)}"
        f"\n  time        roughly {time_needed}"
    )
    where = ("--cluster", execution["cluster"]) if execution["cluster"] else ()
    next_step("run it", "run", scan, "-o", out or "out", *where)


def _duration(seconds: float) -> str:
    if seconds < 95:
        return f"{seconds:.2g} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def _print_status(now: Any) -> None:
    from rgsdist.cli.progress import describe

    tasks = f"{now.name}, {describe(now.done, now.total, now.rate, now.seconds_left)}"
    click.echo(f"{now.state}: {tasks if now.total else 'no task has begun'}")
    rows = {"driver": now.driver}
    if now.counted and now.state == "running":
        rows["scan"] = "fully counted"
    if now.jobs:
        rows |= {"jobs": now.jobs, "dashboard": now.jobs.dashboard, "tunnel": now.jobs.tunnel}
    for label, value in rows.items():
        if value:
            click.echo(f"  {label:<10} {value}")
    problems = (*now.failures, *(now.jobs.problems if now.jobs else ()))
    for line in [now.error] if now.error else problems:
        click.echo(line)


def _after_status(out: str, now: Any) -> None:
    if now.counted:
        next_step("see the result", "best", out)
    elif now.state == "finished":
        next_step("see the result", "report", out)
    elif now.state == "running":
        next_step("follow it", "status", out, "--watch")
    else:
        click.echo("\nNext, resume it: give the same `rgsdist run` or `rgsdist submit` again.")


@click.command(epilog=example("status out", "status out --watch"))
@options.out_argument
@click.option("--watch", is_flag=True, help="Show it again and again, until the run ends.")
@options.json_flag
def status(out: str, watch: bool, as_json: bool) -> None:
    """Show how far a run has come."""
    now, began = rgsdist.status(out), time.monotonic()
    try:
        while watch and now.state == "running":
            if not as_json:
                click.clear()
                _print_status(now)
            # Only the batch system knows of a queued driver, and it should not be asked often.
            queued = now.driver.startswith("job")
            time.sleep(min(1 + (time.monotonic() - began) / 20, 30 if queued else 5))
            now = rgsdist.status(out)
    except KeyboardInterrupt:
        click.echo("\nThe run goes on.", err=True)
        return
    if as_json:
        print_json(now)
    else:
        _print_status(now)
        _after_status(out, now)


@click.command(epilog=example("submit scan.toml -o out --cluster site.toml"))
@options.scan_argument
@options.out_option(required=True)
@click.option("--cluster", metavar="SITE.toml", required=True, help="The batch system to use.")
@click.option("--restart", is_flag=True, help="Discard the counts and results that OUT holds.")
@options.json_flag
def submit(scan: str, out: str, cluster: str, restart: bool, as_json: bool) -> None:
    """Run or resume a scan in a batch job, so that you can log out."""
    submission = rgsdist.submit(scan, out, cluster=cluster, restart=restart)
    if as_json:
        print_json(submission)
    else:
        click.echo(f"The driver is job {submission.job}. Its log: {submission.log}")
        next_step("follow it", "status", out, "--watch")


@click.command(hidden=True, epilog=example("serve out"))
@options.out_argument
def serve(out: str) -> None:
    """Be the driver that `submit` has queued."""
    from rgsdist.cli.progress import ProgressDisplay
    from rgsdist.stages.farm import service

    with ProgressDisplay() as display:
        service.serve(out, display.show)


@click.command(epilog=example("cancel out"))
@options.out_argument
@options.json_flag
def cancel(out: str, as_json: bool) -> None:
    """Stop a run's driver and jobs. Finished work is kept."""
    cancellation = rgsdist.cancel(out)
    if as_json:
        print_json(cancellation)
    else:
        click.echo(
            "Stopped. Finished work is kept." if cancellation.stopped else "Nothing was running."
        )
        _print_status(cancellation.status)
        _after_status(out, cancellation.status)


@click.command("check-cluster", epilog=example("check-cluster site.toml"))
@click.argument("site", type=click.Path())
@click.option(
    "--timeout",
    type=click.FloatRange(min=0),
    default=600,
    show_default=True,
    help="Seconds to wait for the job.",
)
@options.json_flag
def check_cluster(site: str, timeout: float, as_json: bool) -> None:
    """Send one tiny job, and say what is wrong with a site."""
    from rgsdist.cli.progress import ProgressDisplay

    with ProgressDisplay() as display:
        check = rgsdist.check_cluster(site, timeout=timeout, progress=display.show)
    if as_json:
        print_json(check)
        sys.exit(not check.ok)
    if not check.ok:
        raise click.ClickException(f"{site}: {check.problem}")
    click.echo(
        f"{site} works. After {check.seconds:.0f} s a job on {check.host} had connected with TLS, "
        "shown the same package versions, and run a task."
    )
    next_step("send a scan", "submit", "scan.toml", "-o", "out", "--cluster", site)


COMMANDS = (plan, status, submit, cancel, check_cluster, serve)
