"""Branches that hold a list for each event."""

from typing import NamedTuple

import numpy as np


class Jagged(NamedTuple):
    """Event `i` holds `values[offsets[i] : offsets[i + 1]]`. `offsets` are int64 and start at 0."""

    offsets: np.ndarray
    values: "np.ndarray | Jagged"
