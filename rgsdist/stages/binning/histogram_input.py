"""What `bin` and `collapse` work on: a scan's events inside a region, or the user's histograms."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from rgsdist.model.errors import InputError
from rgsdist.model.scan_file import ScanLike
from rgsdist.stages.answer import named_region, rescaling
from rgsdist.stages.binning.filled import Filled, any_target, fill
from rgsdist.stages.binning.histograms import Histograms, as_filled
from rgsdist.stages.outcome import Outcome
from rgsdist.stages.session import open_session
from rgsdist.stages.subject import Subject, one_target, split_options
from rgsdist.store.folder import PathLike, RunFolder
from rgsdist.tasks.filling import Layout
from rgsdist.tasks.recipe import blaming


@dataclass(frozen=True, slots=True)
class Input:
    histograms: list[Filled]
    within: str | None
    folder: RunFolder | None  # whose lease is held


@contextmanager
def histograms_of_events(
    source: ScanLike,
    out: PathLike | None,
    layout: Layout,
    options: Mapping[str, Any],
    *,
    data: bool = False,
    needs_signal: bool = True,
) -> Iterator[Input]:
    """`options` may name a region (`selection`, `of`, `point`), and hold `restart`."""
    objective, execution = split_options(options)
    subject, restart = Subject.of(source, out), objective.pop("restart", False)
    region, of, point = (objective.pop(key, None) for key in ("selection", "of", "point"))
    if restart and subject.out is not None and RunFolder(subject.out).counts.exists():
        raise InputError(
            f"restart: it would discard the finished scan in {RunFolder(subject.out).path}. Leave "
            "it out, choose another folder with -o, or use `rgsdist run --restart`."
        )
    for variable in (axis.variable for axes in layout for axis in axes):
        with blaming("variable"):
            subject.scan.expand(variable)
    with open_session(subject.scan, subject.out, execution, restart=restart) as session:
        if any(choice is not None for choice in (region, of, point)):
            _, region, objective = named_region(
                session.record, session.folder, region, of, point, objective
            )
        found = isinstance(region, Outcome)
        factors, notes = rescaling(subject.scan, objective)
        choose = one_target if needs_signal else any_target
        scan, target = choose(subject.scan, objective, region.signal if found else None)
        within = region.selection if found else region
        with blaming("selection"):
            scan.expand(within or "1")
        filled = fill(session, scan, target, layout, within, data=data)
        yield Input([_scaled(own, factors, notes) for own in filled], within, session.folder)


@contextmanager
def histograms_of_user(
    source: Histograms,
    out: PathLike | None,
    options: Mapping[str, Any],
    first_axes: Sequence[str | None],
    *,
    fold: bool,
) -> Iterator[Input]:
    objective, _ = split_options(options)
    needs_events(objective, ["selection", "of", "point", "restart"])
    filled = as_filled(
        source, {k: v for k, v in objective.items() if "lumi" not in k}, first_axes, fold=fold
    )
    filled = _scaled(filled, *rescaling(filled.scan, objective))
    folder = None if out is None else RunFolder(out)
    with ExitStack() as stack:
        if folder:
            stack.enter_context(folder.driving())
        yield Input([filled], None, folder)


def needs_events(options: Mapping[str, Any], keys: Sequence[str]) -> None:
    for key in keys:
        if options.get(key) is not None:
            raise InputError(f"{key}: it needs a scan's events, not histograms. Leave it out.")


def _scaled(filled: Filled, factors: Any, notes: list[str]) -> Filled:
    data = filled.scan.with_role("data")
    if data and set(data) <= set(filled.sums) and factors[0] != 1:
        raise InputError("lumi: data cannot be scaled to another luminosity. Add --blind.")
    scaled = {name: sums * factors for name, sums in filled.sums.items()}
    return replace(filled, sums=scaled, warnings=[*notes, *filled.warnings])
