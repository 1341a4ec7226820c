"""The opening of a report: the answer, and any reason to doubt it."""

from collections.abc import Sequence

from rgsdist.model.digits import number, with_error
from rgsdist.model.scan import Scan
from rgsdist.reporting.sections import Caution, Code, Headline, Item, Table
from rgsdist.stages.answer import process_yields
from rgsdist.stages.binning.binned import Binning
from rgsdist.stages.outcome import Outcome
from rgsdist.stages.studies.tallies import Quoted
from rgsdist.stats.judge import SYMBOLS

_FAR = 3  # errors between the training and the held-out value that chance will rarely give


def _quoted(result: Outcome | Binning | Quoted, symbol: str) -> tuple[str, str, str]:
    if result.z is None:
        return symbol, "not quoted", result.reason or ""
    events = "on held-out events" if result.held_out else "on all events"
    return symbol, with_error(result.z, result.z_error, "±"), events


def _training(result: Outcome | Binning | Quoted, symbol: str) -> list[tuple[str, str, str]]:
    return [(f"Training {symbol}", number(result.train_z), "before the held-out check")] * (
        result.held_out
    )


def doubts(outcome: Outcome) -> list[str]:
    symbol, found = SYMBOLS.get(outcome.metric, "Z"), list(outcome.warnings)
    z, error = outcome.z, outcome.z_error or 0
    if z is None:
        return [f"{symbol} cannot be quoted: {outcome.reason}.", *found]
    if outcome.held_out and outcome.train_z is not None and outcome.train_z - z > _FAR * error > 0:
        found.append(
            f"Training gave {symbol} = {outcome.train_z:.3g}, far above the held-out {z:.3g}: the "
            "cuts may follow chance gaps in the simulation. Raise min_effective, or cut on less."
        )
    if outcome.uncut_z is not None and z - error <= outcome.uncut_z:
        found.append(f"The cuts gain nothing clear: with none, {symbol} = {outcome.uncut_z:.3g}.")
    return found


def region_items(outcome: Outcome, origin: str, scan: Scan) -> list[Item]:
    """`origin` says in a few words where the region comes from."""
    symbol = SYMBOLS.get(outcome.metric, "Z")
    items: list[Item] = [
        Headline(
            [
                _quoted(outcome, symbol),
                ("Signal", number(outcome.s), outcome.signal),
                (
                    "Background",
                    number(outcome.b),
                    f"taken as known to ± {outcome.variance**0.5:.3g}",
                ),
                *_training(outcome, symbol),
                (f"{symbol} without cuts", number(outcome.uncut_z), "after the preselection"),
            ]
        ),
        *map(Caution, doubts(outcome)),
        Code(f"The selection, {origin}", outcome.selection),
    ]
    if outcome.errors:
        errors = list(outcome.errors.items())
        items.append(
            Table("The precision that the fit should reach", ["parameter", "error"], errors)
        )
    if scan.selection != "1":
        items.append(Code("on top of the preselection", scan.selection))
    rows = []
    for name, own in process_yields([outcome], scan).items():
        value, counted = own.values[0], own.role == "background" and outcome.b_floored > 0
        share = f"{max(value, 0) / outcome.b_floored:.1%}" if counted else ""
        rows.append((name, own.role, with_error(value, own.errors[0], "±"), own.entries[0], share))
    events = "held-out events" if outcome.held_out else "all events"
    header = ["process", "role", "yield", "entries", "share of b"]
    return [*items, Table(f"Yields at the full luminosity, from {events}", header, rows, (0, 1))]


def ranked_table(caption: str, outcomes: Sequence[Outcome]) -> Table:
    symbol, held_out = SYMBOLS.get(outcomes[0].metric, "Z"), outcomes[0].held_out
    header = ["signal", f"held-out {symbol}" if held_out else symbol, "training", "s", "b"]
    rows = [
        (o.signal, with_error(o.z, o.z_error, "±"), o.train_z, o.s, o.b, o.selection)
        for o in outcomes
    ]
    return Table(caption, [*header, "selection"], rows, code=[5])


def selection_items(result: Quoted, origin: str) -> list[Item]:
    numbers = [
        _quoted(result, result.symbol),
        ("Signal", number(result.s), result.signal),
        ("Background", number(result.b), f"from {result.events}"),
        *_training(result, result.symbol),
    ]
    selection = Code(f"The selection, {origin}", result.selection)
    return [Headline(numbers), *map(Caution, result.warnings), selection]


def binning_items(binning: Binning) -> list[Item]:
    numbers = [
        _quoted(binning, "Z"),
        ("Bins", str(len(binning.bins)), f"of {binning.score}"),
        *_training(binning, "Z"),
        ("Z in one bin", number(binning.one_bin_z), "without binning"),
    ]
    items: list[Item] = [Headline(numbers), *map(Caution, binning.warnings)]
    if binning.slice_by is None:
        items.append(Code(f"The bin edges of {binning.score}", str(binning.edges)))
    return items
