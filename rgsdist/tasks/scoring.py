"""The pass that gives every event the scores of some trained classifiers.

A task returns `sums_N` (parts, bins, 3) for classifier N, and `assigned`. If asked, also `scores`
(classifiers, events), `weights` and `parts` of the selected events.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rgsdist.kernels.histogram import Histogram
from rgsdist.kernels.ranks import Ranker
from rgsdist.model.inputs import Catalog
from rgsdist.model.scan import PARTS, Scan
from rgsdist.stats.boosting import Classifier
from rgsdist.tasks.chunking import EventChunk, event_plan
from rgsdist.tasks.plan import Arrays, Plan
from rgsdist.tasks.reading import REJECTED, read_batches
from rgsdist.tasks.recipe import Recipe

_CHUNK_EVENTS = 500_000  # scoring costs far more than reading, so smaller tasks share it better


@dataclass(frozen=True)
class Scoring:
    classifiers: list[Classifier]
    thresholds: list[np.ndarray]  # the lower edges of each one's bins
    by_event: bool


def scoring_plan(
    scan: Scan, catalog: Catalog, samples: Sequence[str], variables: Sequence[str], scoring: Scoring
) -> Plan:
    """Each task is a group of its own, so that no sample's scores are ever in memory together."""
    recipes = [Recipe.of(scan, sample, variables) for sample in samples]
    events = scan.chunks.events or _CHUNK_EVENTS
    plan = event_plan("scores", score_chunk, recipes, catalog, [scoring], events=events)
    return replace(plan, groups=[replace(g, tasks=[task]) for g in plan.groups for task in g.tasks])


def score_chunk(scoring: Scoring, chunk: EventChunk) -> Arrays:
    from threadpoolctl import threadpool_limits

    scores, weights = [np.empty((len(scoring.classifiers), 0), np.float32)], [np.empty(0)]
    parts, assigned = [np.empty(0, np.int8)], np.zeros(len(PARTS), np.int64)
    with threadpool_limits(1, "openmp"):  # the driver owns the threads
        for batch in read_batches(chunk.recipe, chunk.segments):
            rows = np.flatnonzero(batch.parts != REJECTED)
            columns = [column[rows] for column in batch.columns]
            scores.append(np.array([one.score(columns) for one in scoring.classifiers]))
            weights.append(batch.weights[rows])
            parts.append(batch.parts[rows])
            assigned += batch.assigned
    events: Arrays = {
        "scores": np.concatenate(scores, axis=1),
        "weights": np.concatenate(weights),
        "parts": np.concatenate(parts),
    }
    result: Arrays = {"assigned": assigned}
    for index, (own, edges) in enumerate(zip(events["scores"], scoring.thresholds, strict=True)):
        histogram = Histogram(len(PARTS), [len(edges)])
        axis = Ranker(edges[1:]).codes(own), np.arange(len(edges) + 1) - 1
        histogram.fill(events["parts"], [axis], events["weights"])
        result[f"sums_{index}"] = histogram.sums
    return result | events if scoring.by_event else result
