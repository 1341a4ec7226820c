"""Evaluate expressions on a range of entries."""

import numpy as np

from rgsdist.events.operations import FUNCTIONS, OPERATORS, truth
from rgsdist.events.source import Source
from rgsdist.model.errors import InputError, suggestion
from rgsdist.model.syntax import Node


class Entries:
    """Entries `start` up to `stop` of a source. Each branch is read once."""

    def __init__(self, source: Source, start: int, stop: int) -> None:
        self._source, self._start, self._stop = source, start, stop
        self._branches: dict[str, np.ndarray] = {}

    def column(self, node: Node) -> np.ndarray:
        """One number for each entry, in the narrowest type that is exact. NaN means missing."""
        with np.errstate(all="ignore"):
            values = self._value(node)
        return values if values.ndim else np.full(self._stop - self._start, values)

    def mask(self, node: Node) -> np.ndarray:
        """Whether each entry passes."""
        return truth(self.column(node))

    def _value(self, node: Node) -> np.ndarray:
        if node.kind == "number":
            return np.asarray(node.value)
        if node.kind == "name":
            return self._branch(str(node.value))
        if node.kind == "call":
            name = str(node.value)
            if name not in FUNCTIONS:
                raise InputError(f"no function is named {name!r}. {suggestion(name, FUNCTIONS)}")
            arguments, operation = FUNCTIONS[name]
            if arguments != len(node.operands):
                raise InputError(f"{name} takes {arguments} arguments, not {len(node.operands)}.")
        elif node.kind in OPERATORS:
            operation = OPERATORS[node.kind]
        else:
            raise InputError(f"the operator {node.kind!r} is not supported.")
        return np.asarray(operation(*map(self._value, node.operands)))

    def _branch(self, name: str) -> np.ndarray:
        if name not in self._branches:
            if name not in (names := self._source.names()):
                raise InputError(f"no branch is named {name!r}. {suggestion(name, names)}")
            self._branches[name] = self._source.read(name, self._start, self._stop)
        return self._branches[name]
