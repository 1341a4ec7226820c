"""Every plot of the report, as a function that takes matplotlib axes and returns them.

Each takes the result that it shows, and draws on `axes` or on a new pyplot figure. The plots of a
scan take what `landscape` and `distributions` give. Those of a later stage stand under its name,
as in `plots.bin.stack(binning)`.
"""

from rgsdist.reporting import bin_plots as bin
from rgsdist.reporting import collapse_plots as collapse
from rgsdist.reporting import iterate_plots as iterate
from rgsdist.reporting import refine_plots as refine
from rgsdist.reporting import review_plots as review
from rgsdist.reporting import trees_plots as trees
from rgsdist.reporting.input_plots import distribution, outline
from rgsdist.reporting.plane_plots import mass_plane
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
    "bin",
    "collapse",
    "distribution",
    "distributions",
    "efficiencies",
    "house_style",
    "iterate",
    "landscape",
    "mass_plane",
    "mean_z",
    "outline",
    "refine",
    "review",
    "training_against_held_out",
    "trees",
    "z_against_threshold",
]
