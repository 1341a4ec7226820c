"""Every plot of the report, as a function that takes matplotlib axes and returns them.

Each takes the result that it shows, and draws on `axes` or on a new pyplot figure. The plots of a
scan take what `landscape` and `distributions` give.
"""

from rgsdist.reporting.input_plots import distribution, outline
from rgsdist.reporting.review_plots import cut_flow, n_minus_one, threshold_scans, worth
from rgsdist.reporting.scan_plots import (
    efficiencies,
    mean_z,
    training_against_held_out,
    z_against_threshold,
)
from rgsdist.reporting.style import house_style
from rgsdist.stages.distributions import distributions
from rgsdist.stages.landscape import landscape

__all__ = [
    "cut_flow",
    "distribution",
    "distributions",
    "efficiencies",
    "house_style",
    "landscape",
    "mean_z",
    "n_minus_one",
    "outline",
    "threshold_scans",
    "training_against_held_out",
    "worth",
    "z_against_threshold",
]
