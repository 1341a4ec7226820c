"""Results as a notebook shows them."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

from rgsdist.model.digits import number, with_error
from rgsdist.stats.judge import SYMBOLS

if TYPE_CHECKING:
    from rgsdist.stages.binning.binned import Binning
    from rgsdist.stages.outcome import Outcome
    from rgsdist.stages.studies.tallies import Quoted

# Notebooks typeset what lies between dollar signs, except inside these classes.
_AS_TEXT = '<div class="tex2jax_ignore mathjax_ignore">{}</div>'


class Outcomes(list["Outcome"]):
    """A list of regions, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        rows = [
            (o.signal, with_error(o.z, o.z_error, "±"), *map(number, (o.train_z, o.s, o.b)))
            for o in self
        ]
        symbol = SYMBOLS.get(self[0].metric, "Z") if self else "Z"
        selections = [(*row, outcome.selection) for row, outcome in zip(rows, self, strict=True)]
        return table_html(["signal", symbol, "training", "s", "b", "selection"], selections)


def table_html(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        texts = (f'<{tag} style="text-align: left">{escape(str(cell))}</{tag}>' for cell in cells)
        return f"<tr>{''.join(texts)}</tr>"

    body = "".join(line("td", row) for row in rows)
    table = f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
    return _AS_TEXT.format(f"<p>{escape(caption)}</p>" * bool(caption) + table)


def quoted_html(
    result: "Outcome | Quoted | Binning", symbol: str, text: str, table: str = ""
) -> str:
    """The figure of merit, the text to paste, a table, and the cautions."""
    events = "held-out events" if result.held_out else "all events"
    quoted = f"{symbol} = {with_error(result.z, result.z_error, '±')} on {events}"
    if result.z is None:
        quoted = f"{symbol} cannot be quoted: {result.reason}"
    return _AS_TEXT.format(
        f"<p><b>{escape(quoted)}</b> ({number(result.train_z)} in training)</p>"
        f'<pre style="white-space: pre-wrap">{escape(text)}</pre>{table}'
        + "".join(f"<p><b>Caution:</b> {escape(warning)}</p>" for warning in result.warnings)
    )


def outcome_html(outcome: "Outcome") -> str:
    rows = [
        (name, own.role, with_error(own.value, own.error, "±"), f"{own.entries:,}")
        for name, own in outcome.yields.items()
    ]
    table = table_html(["sample", "role", "yield", "entries"], rows)
    return quoted_html(outcome, SYMBOLS.get(outcome.metric, "Z"), outcome.selection, table)


def binning_html(binning: "Binning") -> str:
    rows = [(one.low, one.high, *map(number, (one.s, one.b, one.z))) for one in binning.bins]
    table = table_html(["from", "to", "s", "b", "Z"], rows)
    sliced = f", in slices of {binning.slice_by} at {binning.slice_edges}" * bool(binning.slice_by)
    return quoted_html(binning, "Z", binning.score + sliced, table)
