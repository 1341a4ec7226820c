"""Draw a figure once, and write it out."""

import io
import warnings
from typing import NamedTuple

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas

from rgsdist.reporting import style
from rgsdist.reporting.sections import Figure

DOTS_PER_INCH = 160


class Rendered(NamedTuple):
    png: bytes
    pdf: bytes


def render(figure: Figure) -> Rendered:
    with style.house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script the font lacks
        size = style.WIDE_SIZE if figure.wide else style.SIZE
        canvas = Canvas(size, dpi=DOTS_PER_INCH, layout="constrained")
        FigureCanvasAgg(canvas)
        figure.draw(canvas.add_subplot())
        png, pdf = io.BytesIO(), io.BytesIO()
        canvas.savefig(png, format="png")
        canvas.savefig(pdf, format="pdf")
    return Rendered(png.getvalue(), pdf.getvalue())
