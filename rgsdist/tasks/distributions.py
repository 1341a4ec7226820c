"""Histograms of the search's variables, one at a time and in pairs."""

from collections.abc import Sequence

import numpy as np

from rgsdist.kernels.histogram import Histogram
from rgsdist.kernels.ranks import Ranker
from rgsdist.model.inputs import Catalog
from rgsdist.model.scan import PARTS, Scan
from rgsdist.tasks.chunking import EventChunk, event_plan
from rgsdist.tasks.plan import Arrays, Plan
from rgsdist.tasks.reading import read_batches
from rgsdist.tasks.recipe import Recipe


def distribution_plan(
    scan: Scan, catalog: Catalog, edges: dict[str, np.ndarray], views: Sequence[Sequence[str]]
) -> Plan:
    """Tasks return a histogram (parts, *bins, 3) for each view, named by its index."""
    columns = [[list(edges).index(variable) for variable in view] for view in views]
    recipes = [Recipe.of(scan, sample, list(edges)) for sample in scan.simulated]
    shared = (list(edges.values()), columns)
    return event_plan("distributions", fill, recipes, catalog, [shared], events=scan.chunks.events)


def fill(shared: tuple[list[np.ndarray], list[list[int]]], chunk: EventChunk) -> Arrays:
    edges, views = shared
    # Without the outer edges, the end bins take the overflow. Missing values fall in no bin.
    codings = [(Ranker(axis[1:-1]), np.arange(len(axis)) - 1) for axis in edges]
    histograms = [Histogram(len(PARTS), [len(edges[at]) - 1 for at in view]) for view in views]
    for batch in read_batches(chunk.recipe, chunk.segments):
        coded = [
            (ranker.codes(column), bins)
            for (ranker, bins), column in zip(codings, batch.columns, strict=True)
        ]
        weights = np.asarray(batch.weights, float)
        for histogram, view in zip(histograms, views, strict=True):
            histogram.fill(batch.parts, [coded[at] for at in view], weights)
    return {str(index): histogram.sums for index, histogram in enumerate(histograms)}
