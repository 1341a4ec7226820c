"""Arguments and flags that mean the same in every command."""

import functools
import json
import shlex
from collections.abc import Callable
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]


def _all(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


def example(*lines: str) -> str:
    """The epilog of a command's help."""
    return "\b\nExample:\n" + "\n".join(f"  rgsdist {line}" for line in lines)


scan_argument = click.argument("scan", type=click.Path())
out_argument = click.argument("out", type=click.Path())
json_flag = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
top_option = click.option(
    "--top", type=int, default=5, show_default=True, help="Regions to show for each signal."
)


def out_option(*, required: bool) -> Callable[[Command], Command]:
    return click.option("-o", "--out", type=click.Path(), required=required, help="The run folder.")


def execution_options(command: Command) -> Command:
    """Add the flags that say where events are read. The command gets them as `execution`."""

    @click.option("--threads", type=int, help="Threads, or local workers. [default: all cores]")
    @click.option("--cluster", metavar="local|SITE.toml", help="Run on dask workers.")
    @click.option("--scheduler", metavar="ADDRESS", help="Run on an existing dask cluster.")
    @functools.wraps(command)
    def with_execution(**options: Any) -> Any:
        from rgsdist.cli.progress import ProgressDisplay

        execution = {key: options.pop(key) for key in ("threads", "cluster", "scheduler")}
        with ProgressDisplay() as display:
            return command(execution=execution | {"progress": display.show}, **options)

    return with_execution


def _parameter_weights(_: Any, __: Any, texts: tuple[str, ...]) -> dict[str, str] | None:
    pairs = (text.partition("=") for text in texts)
    return {name.strip(): weight if equals else "1" for name, equals, weight in pairs} or None


significance_options = _all(
    click.option("--uncertainty", type=float, help="Relative, on the total background."),
    click.option("--mc-stat/--no-mc-stat", default=None, help="Include MC statistics in Z."),
    click.option("--min-effective", type=float, help="Least effective background events."),
    click.option("--min-background", type=float, help="Least background yield."),
    click.option("--min-yield", type=float, help="Least signal yield."),
    click.option("--signal", multiple=True, help="Optimise for this sample or process only."),
    click.option("--sum-signals", is_flag=True, default=None, help="Take the signals as one."),
)
counting_options = _all(
    click.option("--metric", metavar="NAME", help="The figure of merit, such as asimov or z_bi."),
    significance_options,
)
objective_options = _all(
    counting_options,
    click.option(
        "--parameter",
        "parameters",
        multiple=True,
        metavar="NAME[=WEIGHT]",
        callback=_parameter_weights,
        help="What the metric `precision` measures.",
    ),
)
lumi_options = _all(
    click.option("--lumi", type=float, help="Another luminosity, in pb^-1."),
    click.option("--lumi-scale", type=float, help="A factor on the luminosity."),
)
ranking_options = _all(
    objective_options,
    lumi_options,
    click.option("--where", multiple=True, help='Limit thresholds, as in "njet <= 6".'),
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user typed. The scan file decides the others."""
    return {key: value for key, value in options.items() if value is not None and value != ()}


def print_json(value: Any) -> None:
    def plain(item: Any) -> Any:
        if hasattr(item, "to_json"):
            return item.to_json()
        return asdict(item) if is_dataclass(item) else item.tolist()  # type: ignore[arg-type]

    click.echo(json.dumps(value, default=plain, indent=2, allow_nan=False))


def next_step(purpose: str, *words: object) -> None:
    click.echo(f"\nNext, {purpose}: rgsdist {shlex.join(map(str, words))}")


def report_next(source: str, out: str | None, command: str) -> None:
    if folder := source if Path(source).is_dir() else out:
        next_step("see the plots", "report", folder)
    else:
        click.echo(f"\nNext, for plots: add `-o out` to `{command}`, then run `rgsdist report out`")
