"""From event files to a first scan file."""

from typing import Any

import click

import rgsdist
from rgsdist.cli import options, tables
from rgsdist.cli.options import example, next_step, print_json

_SHOWN_OBJECTS = 20
_tree_option = click.option("--tree", metavar="NAME", help="The tree of events.")


def _visible(text: object) -> str:
    """Names come from the file, and must not steer the terminal."""
    return str(text) if str(text).isprintable() else repr(text)


def _row(column: Any) -> tuple[str, ...]:
    def number(value: float) -> str:
        return str(value) if isinstance(value, int) else f"{value:.6g}"

    span = ", ".join(repr(v[:20]) if isinstance(v, str) else number(v) for v in column.values)
    if not span and column.low is not None:
        span = f"{number(column.low)} to {number(column.high)}"
    notes = [f"{column.missing:.1%} NaN or infinite"] if column.missing else []
    if column.sentinels:
        listed = " and ".join(map(number, column.sentinels))
        notes.append(f"likely sentinel: {listed} in {column.sentinel_share:.1%}")
    return _visible(column.name), column.type, span, "; ".join(notes)


@click.command(epilog=example("inspect ttbar.root", 'inspect ttbar.root --match "Jet_*"'))
@click.argument("file")
@_tree_option
@click.option("--match", multiple=True, metavar="PATTERN", help="Only these branches.")
@options.json_flag
def inspect(file: str, tree: str | None, match: tuple[str, ...], as_json: bool) -> None:
    """List a file's trees and branches, and point out likely sentinels."""
    contents = rgsdist.inspect(file, tree, match=match)
    if as_json:
        print_json(contents)
        return
    click.echo(f"{contents.path}: {contents.format}, {tables.size(contents.bytes)}")
    for table in contents.trees:
        part = f" (values from {table.inspected:,})" * (table.inspected < table.entries)
        click.secho(
            f"\n{_visible(table.name or 'table')}: {table.entries:,} entries{part}", bold=True
        )
        rows = map(_row, table.columns)
        tables.print_table(["branch", "type", "values", ""], rows, left=range(4))
    if objects := list(contents.objects.items()):
        click.secho("\nOther objects", bold=True)
        shown = [(_visible(name), _visible(kind)) for name, kind in objects[:_SHOWN_OBJECTS]]
        more = [(f"and {len(objects) - len(shown)} more", "")] * (len(objects) > len(shown))
        tables.print_table(["name", "class"], shown + more, left=[0, 1])
    if match and not any(table.columns for table in contents.trees):
        click.echo('\nNo branch matches. A pattern covers the whole name, as in --match "Jet_*".')
    if any(column.sentinels for table in contents.trees for column in table.columns):
        click.echo("\nA sentinel passes cuts like any number, unless it is listed under [missing].")
    if any(table.entries for table in contents.trees):
        next_step("write a scan file", "init", "SIGNAL", file)
    else:
        click.echo("\nIt holds no events, so it cannot be scanned.")


@click.command(
    epilog=example(
        "init signal.root background.root",
        'init --signal stop.root --signal gluino.root "ttbar/*.root" wjets/',
        "init labelled.csv",
    )
)
@click.argument("files", nargs=-1)
@click.option("-o", "--out", default="scan.toml", show_default=True, help="The scan file.")
@click.option(
    "--signal", multiple=True, metavar="FILE", help="A signal sample. [default: the first]"
)
@_tree_option
@click.option("--force", is_flag=True, help="Replace the scan file if it exists.")
@options.json_flag
def init(files: tuple[str, ...], as_json: bool, **chosen: Any) -> None:
    """Write a scan file that runs as it is.

    Name a file, folder or quoted pattern for each sample, or one file that has a tree for each
    or a label column.
    """
    starter = rgsdist.init(*files, **chosen)
    if as_json:
        print_json(starter)
        return
    click.echo(f"Wrote {starter.path}\n")
    rows = [(name, role, starter.weights.get(name, "")) for name, role in starter.roles.items()]
    tables.print_table(["sample", "role", "weight"], rows, left=range(3))
    click.echo(f"\n  cuts: {_visible(', '.join(starter.cuts))}")
    click.echo("\nWeights are taken as expected yields. If they are not, set xsec, sumw and lumi.")
    next_step("run it", "run", starter.path, "-o", "out")


COMMANDS = (inspect, init)
