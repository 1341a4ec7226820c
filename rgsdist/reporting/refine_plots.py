"""The plots and tables of `refine`."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from rgsdist.model.scan import Scan
from rgsdist.reporting import style
from rgsdist.reporting.review_plots import name_rows
from rgsdist.reporting.sections import Caution, Code, Figure, Item, Section, Table
from rgsdist.stages.outcome import Outcome
from rgsdist.stages.refining.refinement import Answer, Covered, Disjoint, Refinement, loss
from rgsdist.stages.result import read_record
from rgsdist.stats.judge import SYMBOLS
from rgsdist.store.folder import RunFolder

_MOST_SIGNALS = 3  # that get a section of their own


def _column(outcomes: Sequence[Outcome], key: str) -> np.ndarray:
    return np.array([outcome[key] for outcome in outcomes], float)


def _quoted(outcome: Outcome) -> str:
    return "held-out" if outcome.held_out else "all events"


def _symbol(outcome: Outcome) -> str:
    return SYMBOLS.get(outcome.metric, "Z")


def front(answer: Answer, axes: Axes | None = None) -> Axes:
    """The figure of merit against the number of bounds."""
    axes, outcomes, best = style.axes_or_new(axes), answer.front, answer.best
    bounds = [len(outcome.region.bounds) for outcome in outcomes]
    if best.held_out:
        axes.plot(
            bounds, _column(outcomes, "train_z"), "s--", color=style.TRAINING, label="training"
        )
    z, errors = _column(outcomes, "z"), _column(outcomes, "z_error")
    axes.errorbar(bounds, z, errors, fmt="o-", color=style.HELD_OUT, label=_quoted(best))
    if answer.simplest != best:
        ring = len(answer.simplest.region.bounds), _column([answer.simplest], "z")[0]
        axes.plot(*ring, "o", ms=15, mfc="none", mec=style.INK, label="simplest")
    if answer.scan and answer.scan.z is not None:
        axes.axhline(answer.scan.z, color=style.MUTED, linestyle=":", label="the scan's best")
    axes.set(xlabel="Bounds", ylabel=_symbol(best), xlim=(bounds[0] - 0.6, bounds[-1] + 0.6))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.legend(loc="lower right")
    return axes


def region_yields(group: Disjoint, axes: Axes | None = None) -> Axes:
    """Signal and background in each of the disjoint regions."""
    axes, places = style.axes_or_new(axes), np.arange(1, len(group.regions) + 1)
    for shift, key, name, colour in (
        (-0.2, "b_floored", "background", style.BACKGROUND),
        (0.2, "s", "signal", style.SIGNAL),
    ):
        errors = [
            np.linalg.norm([y.error for y in one.yields.values() if y.role == name])
            for one in group.regions
        ]
        values = _column(group.regions, key)
        axes.bar(places + shift, values, 0.4, yerr=errors, color=colour, label=name)
    if (shown := [v for one in group.regions for v in (one.s, one.b) if v > 0]) and (
        max(shown) > 30 * min(shown)
    ):
        axes.set_yscale("log")
    axes.set(xlabel="Region", ylabel="Events", xticks=places)
    axes.xaxis.set_minor_locator(NullLocator())
    style.legend_above(axes)
    return axes


def coverage(cover: Sequence[Covered], scan: Scan | None = None, axes: Axes | None = None) -> Axes:
    """Each signal in its covering region, and in its own best."""
    axes, cover = style.axes_or_new(axes), _by_region(cover)
    regions, rows = np.array([one.region for one in cover]), np.arange(len(cover))
    z, errors = (_column([one.outcome for one in cover], key) for key in ("z", "z_error"))
    for region in np.unique(regions):
        own, colour = regions == region, style.COLOURS[region % len(style.COLOURS)]
        axes.errorbar(
            z[own], rows[own], None, errors[own], "o", c=colour, label=f"region {region + 1}"
        )
    own_z = _column([one.own for one in cover], "z")
    axes.plot(own_z, rows, "|", ms=14, mew=2, color=style.INK, label="own best")
    name_rows(axes, [style.label(scan, one.outcome.signal) for one in cover])
    axes.set_xlabel(f"{_symbol(cover[0].outcome)} ({_quoted(cover[0].outcome)})")
    style.legend_above(axes, 4, fontsize=10)
    return axes


def _by_region(cover: Sequence[Covered]) -> list[Covered]:
    return sorted(cover, key=lambda one: (one.region, one.outcome.signal))


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1) + 0.0


def _table(caption: str, first: str, named: Sequence[tuple[object, Outcome]]) -> Table:
    symbol, quoted = _symbol(named[0][1]), _quoted(named[0][1])
    return Table(
        caption,
        [first, "bounds", f"training {symbol}", f"{quoted} {symbol}", "±", "s", "b", "selection"],
        [
            [name, len(o.region.bounds), o.train_z, o.z, o.z_error, o.s, o.b, o.selection]
            for name, o in named
        ],
        left=[0, 7],
        code=[7],
    )


def _answer_items(answer: Answer, within: float) -> list[Item]:
    best, items = answer.best, list[Item]()
    if answer.simplest != best:
        caption = f"The simplest selection within {100 * within:g}% of the best, in training"
        items.append(Code(caption, answer.simplest.selection))
    caption = "The best selection found for each number of bounds. Training chose them all."
    items.append(Figure(f"refine-front-{best.signal}", caption, partial(front, answer)))
    items.append(_table("From the refined cuts to none", "", answer.compared))
    if answer.steps:
        steps = ", ".join(f"{variable} {step:g}" for variable, step in answer.steps.items())
        cost = loss(best.train_z, answer.unrounded.train_z) or 0.0
        change = f"{'cost' if cost >= 0 else 'gained'} {abs(cost):.1%}"
        items.append(f"Steps: {steps}. Rounding {change} in training.")
    return items


def _disjoint_items(group: Disjoint) -> list[Item]:
    first = group.regions[0]
    fits = [
        ["all regions", group.z, group.z_error],
        ["the best single region", group.single_z, None],
    ]
    return [
        _table("Regions that share no event", "region", list(enumerate(group.regions, start=1))),
        Table(
            "In one fit, with each stated uncertainty shared",
            ["", f"{_quoted(first)} Z", "±"],
            fits,
        ),
        *(
            Caution(f"Region {place}: {warning}")
            for place, one in enumerate(group.regions, start=1)
            for warning in one.warnings
        ),
        Figure(
            f"refine-regions-{first.signal}", "Yields by region.", partial(region_yields, group)
        ),
    ]


def _cover_section(cover: Sequence[Covered], scan: Scan | None) -> Section:
    selections = {one.region + 1: one.outcome.selection for one in _by_region(cover)}
    symbol = f"{_quoted(cover[0].outcome)} {_symbol(cover[0].outcome)}"
    rows = [
        [one.outcome.signal, one.region + 1, one.outcome.z, one.outcome.z_error, one.own.z]
        + [_percent(share) for share in (one.loss, one.train_loss)]
        for one in _by_region(cover)
    ]
    header = ["signal", "region", symbol, "±", "own best", "loss [%]", "in training [%]"]
    return Section(
        "Regions for all signals",
        [
            *(Code(f"Region {place}", selection) for place, selection in selections.items()),
            Figure("refine-cover", "Each signal in its region.", partial(coverage, cover, scan)),
            Table("What each signal loses against its own best region", header, rows),
        ],
    )


def sections(folder: RunFolder) -> list[Section]:
    refinement, record = Refinement.load(folder), read_record(folder)
    if refinement is None:
        return []
    if refinement.cover:
        return [_cover_section(refinement.cover, record.scan if record else None)]
    found = []
    for index, answer in enumerate(refinement.answers[:_MOST_SIGNALS]):
        suffix = f" for {answer.best.signal}" * (len(refinement.answers) > 1)
        found.append(Section(f"Simpler cuts{suffix}", _answer_items(answer, refinement.within)))
        if refinement.disjoint:
            items = _disjoint_items(refinement.disjoint[index])
            found.append(Section(f"Disjoint regions{suffix}", items))
    return found
