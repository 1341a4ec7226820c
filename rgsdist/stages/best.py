"""`rgsdist best`."""

import logging
import math
from typing import Any

from rgsdist.model.errors import InputError, RgsdistError
from rgsdist.stages.notebook import Outcomes
from rgsdist.stages.outcome import Outcome
from rgsdist.stages.ranking import Ranking
from rgsdist.stages.result import open as open_result
from rgsdist.store.folder import PathLike


class NothingQualifies(RgsdistError):
    """Every cut-point fails a guard or a constraint."""


def best(out: PathLike, *, top: int = 5, **options: Any) -> list[Outcome]:
    """The best counted regions for each signal, ordered by `train_z`. Reads only the store.

    Parameters
    ----------
    out : a run folder, or a `Result`
    top : how many regions to give for each signal
    lumi : another luminosity, if the scan states one
    lumi_scale : a factor on the luminosity
    where : constraints on thresholds, such as `["njet <= 6"]`
    **options : also any key of `[objective]`. `metric` may be a function `(s, b, v)` of arrays.
    """
    if top < 1:
        raise InputError(f"top: it must be at least 1, not {top}.")
    ranking = Ranking(open_result(out), **options)
    chosen, refusals = [], []
    for scores in ranking.scores():
        leaders = scores.leaders(top)
        chosen += [(scores.assessor, point) for point in leaders]
        if not leaders:
            target = " + ".join(scores.assessor.training.target)
            refusals.append(f"no region qualifies for {target}. {scores.why_none()}")
    if not chosen:
        raise NothingQualifies(
            f"{refusals[0]}\nLoosen the selection or those limits, or add simulated events."
        )
    for refusal in refusals:
        logging.getLogger("rgsdist").warning("%s", refusal)
    outcomes = ranking.outcomes(chosen)
    return Outcomes(sorted(outcomes, key=lambda outcome: -(outcome.train_z or -math.inf)))
