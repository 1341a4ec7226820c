"""Build the training table through the driver."""

from collections.abc import Mapping, Sequence

import numpy as np

from rgsdist.stages.session import Session
from rgsdist.stats.table import TrainingTable
from rgsdist.stats.thinning import Guide, copies
from rgsdist.tasks.plan import Arrays
from rgsdist.tasks.recipe import Recipe
from rgsdist.tasks.table import Quota, table_plan

_TABLE_BYTES = 2**29
_SAMPLE_EVENTS = 400_000


def training_table(
    session: Session,
    variables: Sequence[str],
    *,
    name: str = "table",
    within: str | None = None,
    of_signal: Sequence[str] = (),
    sample_events: int = _SAMPLE_EVENTS,
) -> TrainingTable:
    """The training events of every simulated sample, with any expressions as columns.

    It is kept in the session's folder, if there is one, under `name`. A sample with more than
    `sample_events` events, or than its part of the memory cap, is thinned: the signal evenly, and
    the background the more the less it looks like signal. `within` is one more selection.
    Columns in `of_signal` are read from signal samples alone, and are 0 in the others.
    """
    scan, catalog = session.record.scan, session.record.catalog
    common = len(dict.fromkeys(variables))
    variables = list(dict.fromkeys([*variables, *of_signal]))
    entries = {sample: sum(file.entries for file in catalog[sample]) for sample in scan.simulated}
    room = _room(entries, _TABLE_BYTES // (8 * len(variables) + 24), sample_events)
    results: dict[str, Arrays] = {}
    for role in ("signal", "background"):
        if not (samples := scan.with_role(role)):
            continue
        tight = {sample: room for sample in samples if entries[sample] > room}
        guide = None
        if tight and results:
            guide = Guide.of([_joined(results, str(index)) for index in range(common)])
        columns = (
            variables if role == "signal" else variables[:common] + ["0"] * len(variables[common:])
        )
        recipes = [Recipe.of(scan, sample, columns, within=within) for sample in samples]
        plan = table_plan(
            f"{name}_{role}", recipes, catalog, Quota(tight, guide), scan.chunks.events
        )
        results |= zip(samples, session.run(plan, keep=True), strict=True)
    results = {sample: results[sample] for sample in scan.simulated}
    sizes = [len(result["weights"]) for result in results.values()]
    factors = [session.record.normalisation(sample) for sample in results]
    return TrainingTable(
        samples=tuple(results),
        shares=np.array([session.shares(sample, r["assigned"]) for sample, r in results.items()]),
        columns={name: _joined(results, str(index)) for index, name in enumerate(variables)},
        sample=np.repeat(np.arange(len(results), dtype=np.int32), sizes),
        weights=_joined(results, "weights") * np.repeat(factors, sizes).astype(float),
        copies=np.concatenate(
            [
                copies(result["importance"], result["floor"][0])
                if result["floor"][0]
                else np.ones(n)
                for result, n in zip(results.values(), sizes, strict=True)
            ]
        ),
    )


def _joined(results: Mapping[str, Arrays], name: str) -> np.ndarray:
    return np.concatenate([result[name] for result in results.values()])


def _room(entries: Mapping[str, int], total: int, each: int) -> int:
    """The most events of one sample. Small samples leave their part to the large ones."""
    sizes = sorted(entries.values())
    for index, size in enumerate(sizes):
        if size > (even := total // (len(sizes) - index)):
            return max(1, min(even, each))
        total -= size
    return each
