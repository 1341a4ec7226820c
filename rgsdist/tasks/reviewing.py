"""The pass behind `review`: everything about one selection, from one reading of the events.

Masks are packed, eight events to a byte. The events that a threshold alone decides follow from one
walk down the selection's logic, so the cost grows with the number of conditions, not its square.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from rgsdist.events.operations import truth
from rgsdist.kernels.histogram import Histogram
from rgsdist.kernels.ranks import Ranker, widen
from rgsdist.model.cut_list import IS_TRUE, CutList, Junction
from rgsdist.model.errors import InputError
from rgsdist.model.inputs import Catalog, InputFile
from rgsdist.model.points import threshold_array
from rgsdist.model.region import Bound
from rgsdist.model.scan import PARTS, TRAIN, Scan
from rgsdist.model.variation import Variation
from rgsdist.tasks.cell_counting import CellCoder, CellHistogram
from rgsdist.tasks.chunking import EventChunk, event_plan
from rgsdist.tasks.plan import Arrays, Plan, join
from rgsdist.tasks.program import edges
from rgsdist.tasks.reading import REJECTED, Batch, read_batches
from rgsdist.tasks.recipe import Recipe

_GLIMPSE_FILES, _GLIMPSE_ENTRIES, _GLIMPSE_ROWS = 4, 50_000, 5_000
_JOIN = {"&&": np.bitwise_and, "||": np.bitwise_or}


@dataclass(frozen=True)
class Questions:
    cuts: CutList
    bin_edges: list[np.ndarray]  # for each of `cuts.variables`
    thresholds: list[np.ndarray]  # ascending, for each of `cuts.movable`
    variations: list[str]
    coder: CellCoder | None  # if sums are wanted in cells


def glimpse_plan(
    name: str, scan: Scan, catalog: Catalog, samples: Sequence[str], variables: Sequence[str]
) -> Plan:
    """A few training events of each sample, as `values` (events, variables), to lay out axes."""

    def beginning(file: InputFile) -> InputFile:
        return replace(file, boundaries=(0, min(file.entries, _GLIMPSE_ENTRIES)))

    few = {}
    for sample in samples:
        filled = [file for file in catalog[sample] if file.entries]
        few[sample] = list(map(beginning, filled[:: len(filled) // _GLIMPSE_FILES + 1]))
    recipes = [Recipe.of(scan, sample, variables) for sample in samples]
    return event_plan(name, glimpse, recipes, few, [None], combine=join)


def glimpse(_: None, chunk: EventChunk) -> Arrays:
    found = [np.empty((0, len(chunk.recipe.columns)))]
    for batch in read_batches(chunk.recipe, chunk.segments):
        rows = np.flatnonzero(batch.parts == TRAIN)[:_GLIMPSE_ROWS]
        found.append(np.array([column[rows] for column in batch.columns], float).T)
    return {"values": np.concatenate(found)}


def varies(scan: Scan, variation: Variation, sample: str) -> bool:
    return not variation.samples or any(sample in scan.members(n) for n in variation.samples)


def review_plan(
    name: str, scan: Scan, catalog: Catalog, samples: Sequence[str], questions: Questions
) -> Plan:
    """One group for each sample. Every result is sums with the shape (parts, ..., 3).

    - `flow`: before any cut, and after each in turn
    - `without_cut`, `without_variable`: with one taken away
    - `histogram_N`: variable N without its cuts, with underflow and overflow
    - `moved_N`: with bound N at each of its thresholds
    - `varied`: the selection under each variation

    Besides, `assigned`, and `weight_totals` over all entries: nominal, then for each variation.
    """
    variations = [scan.variations[key] for key in questions.variations]
    recipes = []
    for sample in samples:
        factors = [v.factor if varies(scan, v, sample) else "1" for v in variations]
        cells = questions.coder.columns(sample) if questions.coder else []
        recipes.append(Recipe.of(scan, sample, [*questions.cuts.columns, *factors, *cells]))
    return event_plan(name, review_chunk, recipes, catalog, [questions], events=scan.chunks.events)


def review_chunk(questions: Questions, chunk: EventChunk) -> Arrays:
    tally = _Tally(questions, chunk.recipe.sample)
    for batch in read_batches(chunk.recipe, chunk.segments):
        tally.add(batch)
    return tally.result()


def _passes(condition: Bound, column: np.ndarray) -> np.ndarray:
    if condition.comparison == IS_TRUE:
        return truth(column)
    values, sides = widen(column), edges(condition.comparison, threshold_array([condition.value]))
    return reduce(np.logical_and, (values < e[0] if up else values >= e[0] for up, e in sides))


def _mask(logic: Junction | int, masks: Sequence[np.ndarray]) -> np.ndarray:
    if isinstance(logic, int):
        return masks[logic]
    return reduce(_JOIN[logic.operator], (_mask(member, masks) for member in logic.members))


def _all_others(masks: Sequence[np.ndarray], within: np.ndarray) -> list[np.ndarray]:
    """For each mask, the AND of `within` and all the other masks."""
    before, after, found = [within], within, []
    for mask in masks[:-1]:
        before.append(before[-1] & mask)
    for earlier, mask in zip(reversed(before), reversed(masks), strict=True):
        found.append(earlier & after)
        after = after & mask
    return found[::-1]


def _decided(
    logic: Junction | int, masks: Sequence[np.ndarray], within: np.ndarray
) -> Iterator[np.ndarray]:
    """For each condition in turn, the events that pass if and only if they pass that condition."""
    if isinstance(logic, int):
        yield within
        return
    own = [_mask(member, masks) for member in logic.members]
    neutral = own if logic.operator == "&&" else [~mask for mask in own]
    for member, others in zip(logic.members, _all_others(neutral, within), strict=True):
        yield from _decided(member, masks, others)


class _Tally:
    def __init__(self, questions: Questions, sample: str) -> None:
        self._questions, self._sample = questions, sample
        self._cuts = cuts = questions.cuts
        self._depths = self._histogram([len(cuts.texts) + 1])
        self._without_cut = [self._histogram([]) for _ in cuts.texts]
        self._varied = [self._histogram([]) for _ in questions.variations]
        self._binners = list(map(Ranker, questions.bin_edges))
        self._rankers = [
            Ranker(next(edges(cuts.conditions[index].comparison, thresholds))[1])
            for index, thresholds in zip(cuts.movable, questions.thresholds, strict=True)
        ]
        # A histogram has a bin for each rank code. Bin 0 holds the missing values.
        self._distributions, self._decided = (
            [self._histogram([len(ranker.edges) + 2]) for ranker in rankers]
            for rankers in (self._binners, self._rankers)
        )
        self._regardless = [self._histogram([]) for _ in self._rankers]
        self._assigned = np.zeros(len(PARTS), np.int64)
        self._weight_totals = np.zeros(1 + len(questions.variations))

    def _histogram(self, shape: list[int]) -> Any:
        coder = self._questions.coder
        return CellHistogram(coder, len(PARTS), shape) if coder else Histogram(len(PARTS), shape)

    def add(self, batch: Batch) -> None:
        cuts, events = self._cuts, len(batch.parts)
        columns = dict(zip(cuts.columns, batch.columns, strict=False))
        masks = [np.packbits(_passes(c, columns[c.variable])) for c in cuts.conditions]
        selected = np.packbits(batch.parts != REJECTED)
        coder = self._questions.coder
        weights = coder.code(self._sample, batch) if coder else (batch.weights,)

        def rows_of(mask: np.ndarray) -> np.ndarray:
            return np.flatnonzero(np.unpackbits(mask, count=events).view(bool))

        def fill(histogram: Any, mask: np.ndarray, *axes: tuple[Ranker, np.ndarray]) -> None:
            rows = rows_of(mask)
            coded = [(r.codes(values[rows]), np.arange(len(r.edges) + 2)) for r, values in axes]
            histogram.fill(batch.parts[rows], coded, *(w[..., rows] for w in weights))

        by_cut = [_mask(member, masks) for member in cuts.logic.members]
        passing, depths = selected, np.zeros(events, np.uint16)
        for mask in by_cut:
            passing = passing & mask
            depths += np.unpackbits(passing, count=events)
        self._depths.fill(batch.parts, [(depths, np.arange(len(by_cut) + 1))], *weights)
        for histogram, mask in zip(self._without_cut, _all_others(by_cut, selected), strict=True):
            fill(histogram, mask)
        for name, binner, histogram in zip(
            cuts.variables, self._binners, self._distributions, strict=True
        ):
            freed = [
                selected if condition.variable == name else mask
                for condition, mask in zip(cuts.conditions, masks, strict=True)
            ]
            fill(histogram, selected & _mask(cuts.logic, freed), (binner, columns[name]))
        decided = list(_decided(cuts.logic, masks, selected))
        for place, index in enumerate(cuts.movable):
            column = columns[cuts.conditions[index].variable]
            fill(self._decided[place], decided[index], (self._rankers[place], column))
            fill(self._regardless[place], passing & ~decided[index])
        self._assigned += batch.assigned
        if self._varied:
            self._add_variations(batch, rows_of(passing), weights)

    @np.errstate(all="ignore")
    def _add_variations(
        self, batch: Batch, rows: np.ndarray, coded: tuple[np.ndarray, ...]
    ) -> None:
        *cells, terms = (values[..., rows] for values in coded)
        factors = batch.columns[len(self._cuts.columns) :][: len(self._varied)]
        weights = np.asarray(batch.weights, float)
        self._weight_totals[0] += weights.sum(where=np.isfinite(weights))
        for index, factor in enumerate(factors):
            varied = weights * factor
            finite = np.isfinite(varied)
            if (bad := ~finite & (batch.parts != REJECTED)).any():
                entry = int(bad.argmax())
                raise InputError(
                    f"{batch.segment.file.location.path}: variations."
                    f"{self._questions.variations[index]}: its factor is {factor[entry]} in entry "
                    f"{batch.segment.start + entry}. Mend it, as in `w != 0 ? w_up / w : 1`."
                )
            self._weight_totals[1 + index] += varied.sum(where=finite)
            self._varied[index].fill(
                batch.parts[rows], [], *cells, np.asarray(terms, float) * factor[rows]
            )

    def result(self) -> Arrays:
        flow = _from_above(self._depths.sums)

        def stacked(sums: list[np.ndarray]) -> np.ndarray:
            return np.reshape(sums, (-1, *flow[:, 0].shape)).swapaxes(0, 1)

        result = {
            "flow": flow,
            "without_cut": stacked([histogram.sums for histogram in self._without_cut]),
            "without_variable": stacked([h.sums.sum(axis=1) for h in self._distributions]),
            "varied": stacked([histogram.sums for histogram in self._varied]),
            "assigned": self._assigned,
            "weight_totals": self._weight_totals,
        }
        for place, histogram in enumerate(self._distributions):
            result[f"histogram_{place}"] = histogram.sums[:, 1:]
        for place, index in enumerate(self._cuts.movable):
            bins = self._decided[place].sums[:, 1:]
            lower = self._cuts.conditions[index].comparison[0] == ">"
            passed = _from_above(bins)[:, 1:] if lower else bins.cumsum(axis=1)[:, :-1]
            result[f"moved_{place}"] = passed + self._regardless[place].sums[:, None]
        return result


def _from_above(bins: np.ndarray) -> np.ndarray:
    """The sum of each bin and all later ones."""
    return bins[:, ::-1].cumsum(axis=1)[:, ::-1]
