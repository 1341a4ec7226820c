"""Text to expression trees. Nothing is ever passed to `eval`."""

import functools
import math
from collections.abc import Mapping
from dataclasses import replace

import lark

from rgsdist.model import limits
from rgsdist.model.errors import InputError
from rgsdist.model.syntax import COMPARISONS, PLAIN_NAME, Node

_GRAMMAR = rf"""
?start: any | any "?" start ":" start -> choice
?any: all ((_OR | "or") all)*
?all: negation ((_AND | "and") negation)*
?negation: comparison | "not" negation -> invert
?comparison: bit_or | comparison COMPARE bit_or -> binary
?bit_or: bit_and | bit_or BAR bit_and -> binary
?bit_and: shift | bit_and AMPERSAND shift -> binary
?shift: sum | shift SHIFT sum -> binary
?sum: product | sum SIGN product -> binary
?product: unary | product TIMES unary -> binary
?unary: power | SIGN unary -> signed | "!" unary -> invert
?power: atom | atom POWER unary -> binary
?atom: NUMBER -> number
     | NAME -> name
     | QUOTED -> name
     | NAME "(" (start ("," start)*)? ")" -> call
     | atom "[" start "]" -> index
     | "(" start ")" -> brackets
_OR.2: "||"
_AND.2: "&&"
SHIFT.2: "<<" | ">>"
POWER.2: "**" | "^"
COMPARE: "<=" | ">=" | "==" | "!=" | "<" | ">"
BAR: "|"
AMPERSAND: "&"
SIGN: "+" | "-"
TIMES: "*" | "/" | "%"
NUMBER: /0[xX][0-9a-fA-F]+|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
NAME: /{PLAIN_NAME}/
QUOTED: /`[^`]+`/
%ignore /\s+/
"""
_TRUTHS = {"true": 1, "false": 0, "True": 1, "False": 0, "kTRUE": 1, "kFALSE": 0}


class _Refusal(Exception):
    """(column, reason)"""


def _node(kind: str, *operands: Node, value: str | None = None, column: int | None = None) -> Node:
    node = Node(kind, operands, value, operands[0].column if column is None else column)
    if node.depth > limits.EXPRESSION_DEPTH:
        raise _Refusal(node.column, f"It nests deeper than the limit of {limits.EXPRESSION_DEPTH}.")
    return node


def _bare(node: Node, kinds: tuple[str, ...]) -> bool:
    return node.kind in kinds and not node.bracketed


@lark.v_args(inline=True)
class _Builder(lark.Transformer):
    def number(self, token: lark.Token) -> Node:
        value: float
        if len(token) > 400:
            value = math.inf
        elif token[:2].lower() == "0x":
            value = int(token, 16)
        else:
            value = int(token) if token.isdigit() else float(token)
        if value >= 2**1023:
            raise _Refusal(token.start_pos, "This number is too large.")
        return Node("number", (), value if value < 2**64 else float(value), token.start_pos or 0)

    def name(self, token: lark.Token) -> Node:
        if token in _TRUTHS:
            return Node("number", (), _TRUTHS[token], token.start_pos or 0)
        return _node("name", value=token.strip("`"), column=token.start_pos)

    def call(self, function: lark.Token, *arguments: Node) -> Node:
        return _node("call", *arguments, value=str(function), column=function.start_pos)

    def binary(self, left: Node, operator: lark.Token, right: Node) -> Node:
        if operator in COMPARISONS:
            for side in left, right:
                if _bare(side, ("&", "|")):
                    raise _Refusal(
                        side.column,
                        f"{side.kind!r} beside a comparison is ambiguous. Write {2 * side.kind!r} "
                        f"to join conditions, or brackets, as in (a {side.kind} b) > 0, for bits.",
                    )
            if _bare(left, COMPARISONS):
                raise _Refusal(
                    operator.start_pos,
                    "A chain of comparisons is ambiguous. Write a < x && x < b, or add brackets.",
                )
        return _node(operator.replace("**", "^"), left, right, column=operator.start_pos)

    def signed(self, sign: lark.Token, operand: Node) -> Node:
        return operand if sign == "+" else _node("neg", operand, column=sign.start_pos)

    def invert(self, operand: Node) -> Node:
        return _node("!", operand)

    def any(self, *operands: Node) -> Node:
        return _node("||", *operands)

    def all(self, *operands: Node) -> Node:
        return _node("&&", *operands)

    def choice(self, *operands: Node) -> Node:
        return _node("?:", *operands)

    def index(self, array: Node, position: Node) -> Node:
        return _node("[]", array, position)

    def brackets(self, inner: Node) -> Node:
        return replace(inner, bracketed=True)


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def pointing_at(text: str, column: int) -> str:
    """Two indented lines: the text around `column`, and a caret under it."""
    start = max(0, column - 60)
    shown = "".join(" " if char.isspace() else char for char in text[start : column + 40])
    return f"\n    {shown}\n    {' ' * (column - start)}^\n"


@functools.lru_cache(maxsize=1024)
def parse(text: str) -> Node:
    """The tree of an expression. `InputError` points at what is wrong with it."""
    if len(text) > limits.EXPRESSION_LENGTH:
        raise InputError(
            f"an expression of {len(text):,} characters is past the limit of "
            f"{limits.EXPRESSION_LENGTH:,}. Shorten it."
        )
    try:
        return _parser().parse(text)  # type: ignore[return-value]
    except _Refusal as refusal:
        column, reason = refusal.args
    except lark.UnexpectedCharacters as error:
        column, reason = error.pos_in_stream, f"{error.char!r} cannot stand here."
        reason += {"=": " Compare with ==.", "~": " Negate with !."}.get(error.char, "")
    except lark.UnexpectedToken as error:
        if error.token.type == "$END":
            column, reason = len(text), "It ends too early: a value or a bracket is missing."
        else:
            column, reason = error.token.start_pos, f"{str(error.token)!r} cannot stand here."
    raise InputError(f"cannot read the expression{pointing_at(text, column)}{reason}")


class Definitions:
    """Named expressions. `expand` spells them out, so that only branches are left."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._expanded: dict[str, Node] = {}

    def expand(self, text: str, within: tuple[str, ...] = ()) -> Node:
        tree = parse(text)
        known = {name: self._lookup(name, within) for name in tree.names() if name in self._texts}
        node = tree.substitute(lambda name: known.get(str(name.value)) or name)
        if node.depth > limits.EXPRESSION_DEPTH or node.size > limits.EXPRESSION_NODES:
            raise InputError(
                f"with its definitions spelled out, {text[:60]!r} is past the limit of "
                f"{limits.EXPRESSION_NODES:,} operations or {limits.EXPRESSION_DEPTH} levels. "
                "Simplify it."
            )
        return node

    def _lookup(self, name: str, within: tuple[str, ...]) -> Node | None:
        if within and name == within[-1]:
            return None  # `met = "met / 1000"` means the branch of that name
        if name in within:
            circle = " -> ".join([*within[within.index(name) :], name])
            raise InputError(f"definitions go in a circle: {circle}. Write one with branches only.")
        if len(within) >= limits.EXPRESSION_DEPTH:
            raise InputError(f"definitions nest past the limit of {limits.EXPRESSION_DEPTH}.")
        if name not in self._expanded:
            self._expanded[name] = self.expand(self._texts[name], (*within, name))
        return self._expanded[name]
