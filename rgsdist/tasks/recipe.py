"""What to evaluate for the events of one sample."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from rgsdist.model.errors import ExpressionError, InputError
from rgsdist.model.scan import Scan
from rgsdist.model.syntax import Node


@dataclass(frozen=True, slots=True)
class Recipe:
    """Expressions with their definitions spelled out."""

    sample: str
    selection: Node
    weight: Node
    split: Node | None
    holdout: float
    columns: tuple[Node, ...]
    keys: Mapping[str, str] = field(repr=False, compare=False)  # the scan's key for each text

    @classmethod
    def of(
        cls, scan: Scan, sample: str, columns: Sequence[str], *, within: str | None = None
    ) -> "Recipe":
        """`within` is one more selection. A sample that the scan lacks takes its defaults."""
        own = scan.samples.get(sample)
        texts = [scan.selection, own.selection if own else None, within]
        selections = tuple(scan.expand(text) for text in texts if text is not None)
        weight = scan.weight
        if own and (own.weight or own.role == "data"):
            weight = own.weight or "1"
        keys = {text: key for key, text in scan.expressions(sample) if text is not None}
        return cls(
            sample=sample,
            selection=Node("&&", selections) if len(selections) > 1 else selections[0],
            weight=scan.expand(weight if own else "1"),
            split=None if scan.split is None else scan.expand(scan.split),
            holdout=scan.holdout,
            columns=tuple(map(scan.expand, columns)),
            keys=keys,
        )

    def expressions(self) -> list[Node]:
        nodes = (self.selection, self.weight, self.split, *self.columns)
        return [node for node in nodes if node is not None]

    def branches(self) -> list[str]:
        return list(dict.fromkeys(name for node in self.expressions() for name in node.names()))

    @contextmanager
    def blaming_key(self) -> Iterator[None]:
        """Put the scan's key in front of an error in its expression."""
        try:
            yield
        except ExpressionError as error:
            key = self.keys.get(error.source)
            raise InputError(f"{key}: {error}" if key else str(error)) from None


@contextmanager
def blaming(*places: str) -> Iterator[None]:
    """Put the file or the key in front of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(": ".join([*places, str(error)])) from None
