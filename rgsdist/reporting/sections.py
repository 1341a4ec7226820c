"""What a report is made of. The page escapes all text, so none of it is markup."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes


@dataclass(frozen=True, slots=True)
class Hover:
    """What the page shows when the pointer is near each of some points of a figure."""

    x: np.ndarray
    y: np.ndarray
    texts: Sequence[str]


@dataclass(frozen=True, slots=True)
class Figure:
    """One plot. `draw` is called once, on fresh axes, for the page, the PDF and the PNG alike.

    It may add a colour bar, twin axes or a `style.panel_below`.
    """

    name: str  # of its files, as in "bin-score". It is made safe and unique.
    caption: str
    draw: Callable[[Axes], object]
    wide: bool = False  # twice the width
    hover: Hover | None = None


@dataclass(frozen=True, slots=True)
class Table:
    """Floats are rounded for display, None is a dash, and strings stand as they are."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    left: Sequence[int] = (0,)  # the columns of text; the others are aligned as numbers
    code: Sequence[int] = ()  # the columns of expressions


@dataclass(frozen=True, slots=True)
class Code:
    """Text to paste, such as a selection."""

    caption: str
    text: str


@dataclass(frozen=True, slots=True)
class Caution:
    """A reason for doubt, or something that the report lacks."""

    text: str


@dataclass(frozen=True, slots=True)
class Headline:
    """The few numbers that a reader should see first, each as (title, value, remark)."""

    numbers: Sequence[tuple[str, str, str]]


Item = Figure | Table | Code | Caution | Headline | str  # a string is a paragraph


@dataclass(frozen=True, slots=True)
class Section:
    """Items are shown in order, and neighbouring figures side by side."""

    title: str
    items: Sequence[Item]
