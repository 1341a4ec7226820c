"""The tree of an expression, and its text in ROOT's syntax."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

PLAIN_NAME = r"[A-Za-z_]\w*(?:(?:\.|::)[A-Za-z_]\w*)*\$?"
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")

# How tightly each operator binds, loosest first.
_LEVELS = [("?:",), ("||",), ("&&",), COMPARISONS, ("|",), ("&",), ("<<", ">>"), ("+", "-")]
_LEVELS += [("*", "/", "%"), ("!", "neg"), ("^",)]
_BINDING = {operator: level for level, group in enumerate(_LEVELS) for operator in group}
_TIGHTEST = len(_LEVELS)


@dataclass(frozen=True, slots=True)
class Node:
    """One operation. Equal subexpressions compare equal, wherever they stand.

    `kind` is `number`, `name`, `call` (with the function in `value`), `[]`, `?:`, `neg`, or an
    operator as ROOT writes it. `&&` and `||` take any number of operands.
    """

    kind: str
    operands: tuple["Node", ...] = ()
    value: str | int | float | None = None
    column: int = field(default=0, compare=False)
    bracketed: bool = field(default=False, compare=False)
    depth: int = field(init=False, compare=False)
    size: int = field(init=False, compare=False)
    _hash: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        operands = self.operands
        object.__setattr__(self, "depth", 1 + max((node.depth for node in operands), default=0))
        object.__setattr__(self, "size", 1 + sum(node.size for node in operands))
        object.__setattr__(self, "_hash", hash((self.kind, operands, repr(self.value))))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple:
        # Hashes of text differ between processes, so a worker must compute its own.
        return Node, (self.kind, self.operands, self.value, self.column, self.bracketed)

    def __repr__(self) -> str:
        return f"Node({unparse(self)!r})"

    def walk(self) -> Iterator["Node"]:
        """This node and all below it."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting.extend(reversed(node.operands))

    def names(self) -> list[str]:
        """The branches or definitions that it reads, in order of first use."""
        return list(dict.fromkeys(str(node.value) for node in self.walk() if node.kind == "name"))

    def substitute(self, replace: Callable[["Node"], "Node"]) -> "Node":
        """The same expression with `replace` applied to each name."""
        if self.kind == "name":
            return replace(self)
        operands = tuple(operand.substitute(replace) for operand in self.operands)
        return Node(self.kind, operands, self.value, self.column, self.bracketed)


def unparse(node: Node, inside: str = "") -> str:
    """ROOT's text for `node`, bracketed if that is needed for an operand of `inside`."""
    text = _text(node)
    if not inside or node.kind not in _BINDING:
        return text
    # Where C, ROOT and Python disagree on precedence, brackets settle it.
    disputed = node.kind in ("&", "|", "<<", ">>") or inside in ("&", "|", "<<", ">>", "!", "^")
    mixed = (node.kind, inside) == ("&&", "||") or (node.kind == "neg" and inside in ("+", "-"))
    loose = _BINDING[node.kind] <= _BINDING.get(inside, _TIGHTEST)
    return f"({text})" if disputed or mixed or loose else text


def _text(node: Node) -> str:
    kind, operands = node.kind, node.operands
    match kind:
        case "number":
            return repr(node.value)
        case "name":
            name = str(node.value)
            return name if re.fullmatch(PLAIN_NAME, name) else f"`{name}`"
        case "call":
            return f"{node.value}({', '.join(map(unparse, operands))})"
        case "[]":
            return f"{unparse(operands[0], kind)}[{unparse(operands[1])}]"
        case "?:":
            return "{} ? {} : {}".format(*(unparse(operand, kind) for operand in operands))
        case "neg" | "!":
            return ("-" if kind == "neg" else "!") + unparse(operands[0], kind)
    texts = [unparse(operand, kind) for operand in operands]
    if kind in ("+", "-", "*", "/") and _BINDING.get(operands[0].kind) == _BINDING[kind]:
        texts[0] = _text(operands[0])
    return f" {kind} ".join(texts)
