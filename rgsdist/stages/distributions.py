"""The distributions of the search's variables, filled once and kept in the run folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from rgsdist.model.errors import InputError, suggestion
from rgsdist.model.region import Region
from rgsdist.model.scan import Scan
from rgsdist.scheduler.execution import Execution
from rgsdist.stages.binning.fill_passes import Passes
from rgsdist.stages.result import Result
from rgsdist.stages.result import open as open_result
from rgsdist.stages.session import open_session
from rgsdist.stats.axes import round_edges
from rgsdist.stats.spacing import Axis
from rgsdist.store.folder import PathLike
from rgsdist.tasks.recipe import Recipe
from rgsdist.tasks.reviewing import glimpse_plan

View = tuple[str, ...]  # one variable, or two


@dataclass(frozen=True)
class Distributions:
    """All simulated events that pass the preselection. The end bins hold the overflow."""

    scan: Scan
    edges: dict[str, np.ndarray]
    yields: dict[View, np.ndarray]  # (simulated samples, *bins), normalised to the luminosity

    def of(self, samples: Sequence[str], *view: str) -> np.ndarray:
        """The summed histogram of some samples."""
        if view not in self.yields:
            hint = suggestion(", ".join(view), map(", ".join, self.yields))
            raise InputError(f"there is no distribution of {', '.join(view)!r}. {hint}")
        rows = [self.scan.simulated.index(name) for name in samples]
        return np.asarray(self.yields[view][rows].sum(axis=0))

    def to_json(self) -> dict[str, Any]:
        return {
            "samples": self.scan.simulated,
            "edges": {variable: edges.tolist() for variable, edges in self.edges.items()},
            "yields": [[view, values.tolist()] for view, values in self.yields.items()],
        }


def kept_distributions(result: Result) -> Distributions | None:
    if (keys := result.folder.result("distributions")) is None:
        return None
    rows = [keys["samples"].index(name) for name in result.scan.simulated]
    return Distributions(
        result.scan,
        {variable: np.array(edges) for variable, edges in keys["edges"].items()},
        {tuple(view): np.array(values)[rows] for view, values in keys["yields"]},
    )


def distributions(
    out: PathLike,
    pairs: Sequence[tuple[str, str]] = (),
    *,
    region: Region | None = None,
    **execution: Unpack[Execution],
) -> Distributions:
    """Histograms of each variable of a scan, and of `pairs` of them. Asking again reads no event.

    The axes reach over the thresholds of `region`.
    """
    result = open_result(out)
    scan, variables = result.scan, result.points.variables
    for variable in {variable for pair in pairs for variable in pair} - {*variables}:
        hint = suggestion(variable, variables)
        raise InputError(f"pairs: the search has no cut on {variable!r}. {hint}")
    views: list[View] = [*((variable,) for variable in variables), *map(tuple, pairs)]
    if kept := kept_distributions(result):
        if kept.yields.keys() >= {*views}:
            return kept
        views = list(dict.fromkeys([*kept.yields, *views]))
    bounds = region.bounds if region else []
    with open_session(scan, out, execution) as session:
        catalog = session.record.catalog
        glimpse = glimpse_plan("axes", scan, catalog, scan.simulated, variables)
        seen = [part["values"] for part in session.run(glimpse)]
        edges = {}
        for column, variable in enumerate(variables):
            groups = [values[:, column] for values in seen]
            if not any(len(values) for values in groups):  # the preselection keeps very few
                groups = [
                    clause.thresholds[:, at].astype(float)
                    for clause in result.points.clauses
                    for at, (name, _) in enumerate(clause.bounds)
                    if name == variable
                ]
            thresholds = [bound.value for bound in bounds if bound.variable == variable]
            edges[variable] = round_edges(groups, thresholds)[0]
        axes = {v: Axis(v, "given", edges=tuple(own[1:-1].tolist())) for v, own in edges.items()}
        columns = [variable for view in views for variable in view]
        recipes = [Recipe.of(scan, name, columns) for name in scan.simulated]
        filled = Passes(session, recipes, ([], [])).kept_or_filled(
            [[axes[variable] for variable in view] for view in views]
        )
        yields = {}
        for at, view in enumerate(views):
            each = zip(scan.simulated, filled[f"sums {at}"].sum(axis=1), strict=True)
            yields[view] = np.array([session.normalised(*own)[..., 0] for own in each])
        found = Distributions(scan, edges, yields)
        result.folder.save_result("distributions", found.to_json())
    return found
