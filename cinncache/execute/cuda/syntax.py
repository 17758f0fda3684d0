"""Parses a kernel. The grammar is also the list of the statements that are modelled."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args
from msgspec import Struct

from cinncache.model.verdicts import NoVerdictError

MAX_SOURCE_BYTES = 1 << 20
MAX_DEPTH = 200
_LOOP_MACRO = "CINN_ENTAIL_LOOP_CONDITION"
_GRAMMAR = r"""
start: "__global__" "void" [bounds] NAME "(" [parameter ("," parameter)*] ")" block
?bounds: "__launch_bounds__" "(" NUMBER ")"
parameter: type NAME
type: [CONST] TYPE [STAR] "__restrict__"?

block: "{" (statement | ";")* "}"
?statement: block | branch
    | "extern" "__shared__" type NAME "[" "]" ";"                                  -> dynamic_shared
    | "__shared__" type NAME "[" expr "]" ";"                                      -> static_shared
    | type NAME "[" expr "]" ";"                                                   -> array
    | type NAME "=" "new" TYPE "[" expr "]" ";"                                    -> new_array
    | "delete" "[" "]" NAME ";"                                                    -> delete
    | type NAME ["=" expr] ";"                                                     -> let
    | expr EQUALS expr ";"                                                         -> store
    | NAME "(" arguments ")" ";"                                                   -> action
    | "for" "(" type NAME "=" expr ";" expr ";" NAME "+=" expr ")" block           -> loop
branch: IF "(" expr ")" block ["else" (block | branch)]

?expr: either | either "?" expr ":" expr                                           -> choice
!?either: both | either "||" both                                                  -> binary
!?both: bit_or | both "&&" bit_or                                                  -> binary
!?bit_or: bit_xor | bit_or "|" bit_xor                                             -> binary
!?bit_xor: bit_and | bit_xor "^" bit_and                                           -> binary
!?bit_and: equality | bit_and "&" equality                                         -> binary
!?equality: order | equality ("==" | "!=") order                                   -> binary
!?order: shift | order ("<" | "<=" | ">" | ">=") shift                             -> binary
!?shift: sum | shift ("<<" | ">>") sum                                             -> binary
!?sum: product | sum ("+" | "-") product                                           -> binary
!?product: prefixed | product (STAR | "/" | "%") prefixed                          -> binary
?prefixed: atom | unary | "(" type ")" prefixed                                    -> cast
!unary: ("-" | "!" | "~" | "&" | STAR) prefixed
?atom: "(" expr ")"
    | NUMBER                                                                       -> number
    | NAME                                                                         -> name
    | NAME "(" arguments ")"                                                       -> call
    | TYPE "(" arguments ")"                                                       -> construct
    | "reinterpret_cast" "<" type ">" "(" expr ")"                                 -> cast
    | atom "[" expr "]"                                                            -> element
    | atom "." NAME                                                                -> member
arguments: [expr ("," expr)*]

TYPE.2: /(bool|u?int(8|16|32|64)_t|(argidx|welford)_\w+|(b?float16|half|float|double|int|u?char|short|longlong)[248]?)\b/
CONST.2: /const\b/
IF.2: /if\b/
STAR: "*"
EQUALS: "="
NAME: /[A-Za-z_]\w*(::\w+)*/
NUMBER: /0x[0-9a-fA-F]{1,16}(ll|u)?|([0-9]{1,40}(\.[0-9]{0,40})?|\.[0-9]{1,40})(e[-+]?[0-9]{1,3})?(f|ll|u)?/i
%ignore /\s+|\/\/[^\n]*|\/\*[^*]*\*\/|#pragma unroll[^\n]*/
"""  # noqa: E501


class Declared(Struct, frozen=True):
    """A type as the code spells it."""

    name: str
    is_pointer: bool = False
    is_const: bool = False


class Node:
    """A statement or an expression. Equal expressions are one object, so their value can be cached."""

    __slots__ = ("depth", "kind", "line", "names", "parts", "text", "type", "uses")

    def __init__(
        self, kind: str, text: str, parts: tuple["Node", ...], line: int = 0, type: Declared | None = None
    ) -> None:
        self.kind, self.text, self.parts, self.type = kind, text, parts, type
        self.line = line  # of a statement, counted from 0
        self.uses = 0
        self.depth: int = 1 + max([part.depth for part in parts], default=0)
        self.names: frozenset[str] = frozenset()  # of the variables in an expression
        if self.depth > MAX_DEPTH:
            raise NoVerdictError(f"its code is nested more than {MAX_DEPTH} deep")


class Program(Struct, frozen=True):
    parameters: dict[str, Declared]
    most_threads: int | None  # its launch bounds
    body: Node
    expressions: list[Node]  # each distinct one
    text: str

    def statements(self, node: Node | None = None) -> Iterator[Node]:
        node = node or self.body
        yield node
        for part in node.parts:
            if part.kind in ("block", "branch") or node.kind == "block":
                yield from self.statements(part)


def _line(token: Token) -> int:
    return (token.line or 1) - 1


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def __init__(self) -> None:
        self.known: dict[tuple[Any, ...], Node] = {}

    def _expression(self, kind: str, text: str, *parts: Node, type: Declared | None = None) -> Node:
        key = (kind, str(text), parts, type)
        if (node := self.known.get(key)) is None:
            node = self.known[key] = Node(kind, str(text), parts, type=type)
            own = [node.text] if kind == "name" else []
            node.names = frozenset(own).union(*(part.names for part in parts))
            for part in parts:
                part.uses += 1
        return node

    def _statement(self, kind: str, token: Token, *parts: Node, type: Declared | None = None) -> Node:
        for part in parts:
            part.uses += 1
        return Node(kind, str(token), parts, _line(token), type)

    def start(self, bounds: Token | None, _: Token, *rest: Any) -> tuple[Any, ...]:
        return dict(filter(None, rest[:-1])), int(bounds) if bounds and bounds.isdecimal() else None, rest[-1]

    def parameter(self, declared: Declared, name: Token) -> tuple[str, Declared]:
        return str(name), declared

    def type(self, const: Token | None, name: Token, star: Token | None) -> Declared:
        return Declared(str(name), bool(star), bool(const))

    def block(self, *statements: Node) -> Node:
        return Node("block", "", statements)

    def dynamic_shared(self, declared: Declared, name: Token) -> Node:
        return self._statement("shared", name, type=declared)

    def static_shared(self, declared: Declared, name: Token, size: Node) -> Node:
        return self._statement("shared", name, size, type=declared)

    def array(self, declared: Declared, name: Token, size: Node) -> Node:
        return self._statement("array", name, size, type=declared)

    def new_array(self, _: Declared, name: Token, element: Token, size: Node) -> Node:
        return self.array(Declared(str(element)), name, size)

    def delete(self, name: Token) -> Node:
        return self._statement("delete", name)

    def let(self, declared: Declared, name: Token, value: Node | None) -> Node:
        return self._statement("let", name, *filter(None, [value]), type=declared)

    def store(self, target: Node, sign: Token, value: Node) -> Node:
        return self._statement("store", sign, target, value)

    def action(self, name: Token, arguments: tuple[Node, ...]) -> Node:
        return self._statement("action", name, *arguments)

    def branch(self, keyword: Token, condition: Node, body: Node, otherwise: Node | None) -> Node:
        return self._statement("branch", keyword, condition, body, *filter(None, [otherwise]))

    def loop(
        self, declared: Declared, name: Token, start: Node, test: Node, stepped: Token, step: Node, body: Node
    ) -> Node:
        """The loop macro ends this loop, and starts another over the rest of its body."""
        if stepped != name:
            raise NoVerdictError(f"the loop over {name[:60]} steps another variable")
        at = next((at for at, part in enumerate(body.parts) if part.text == _LOOP_MACRO), None)
        first = self._statement("loop", name, start, test, step, self.block(*body.parts[:at]), type=declared)
        if at is None:
            return first
        macro = body.parts[at]
        if len(macro.parts) != 3 or macro.parts[0].kind != "name":
            raise NoVerdictError(f"{_LOOP_MACRO} has other arguments than a variable, a test and a stride")
        parts = (self._expression("number", "0"), *macro.parts[1:], self.block(*body.parts[at + 1 :]))
        second = Node("loop", macro.parts[0].text, parts, macro.line)
        # What is left of the first loop only declares the variable, which has no effect.
        return second if all(part.kind == "let" for part in body.parts[:at]) else self.block(first, second)

    def arguments(self, *items: Node | None) -> tuple[Node, ...]:
        return tuple(filter(None, items))

    def choice(self, *parts: Node) -> Node:
        return self._expression("choice", "", *parts)

    def binary(self, left: Node, operator: Token, right: Node) -> Node:
        return self._expression("logic" if operator in ("&&", "||") else "binary", operator, left, right)

    def unary(self, operator: Token, operand: Node) -> Node:
        if operator == "*":
            return self.element(operand, self._expression("number", "0"))
        return self._expression("address" if operator == "&" else "unary", operator, operand)

    def cast(self, declared: Declared, operand: Node) -> Node:
        return self._expression("cast", "", operand, type=declared)

    def number(self, text: Token) -> Node:
        return self._expression("number", text.lower())

    def name(self, text: Token) -> Node:
        return self._expression("name", text)

    def call(self, name: Token, arguments: tuple[Node, ...]) -> Node:
        return self._expression("call", name, *arguments)

    def construct(self, name: Token, arguments: tuple[Node, ...]) -> Node:
        if len(arguments) == 1:
            return self.cast(Declared(str(name)), arguments[0])
        return self._expression("construct", "", *arguments, type=Declared(str(name)))

    def element(self, pointer: Node, index: Node) -> Node:
        return self._expression("element", "", pointer, index)

    def member(self, owner: Node, name: Token) -> Node:
        if owner.kind == "name" and owner.text in ("threadIdx", "blockIdx", "blockDim", "gridDim"):
            return self._expression("name", f"{owner.text}.{name}")
        return self._expression("member", name, owner)


@cache
def _parser() -> tuple[Lark, _Builder]:
    builder = _Builder()
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=builder), builder


def parse_kernel(source: str) -> Program:
    """Raises NoVerdictError, with the line that is not understood."""
    if len(source) > MAX_SOURCE_BYTES:
        raise NoVerdictError(f"its code is past the limit of {MAX_SOURCE_BYTES >> 20} MiB")
    parser, builder = _parser()
    builder.known = {}
    try:
        parsed: Any = parser.parse(source)
    except UnexpectedInput as error:
        text = source.split("\n")[max(error.line, 0) - 1]
        near = text[max(error.column - 40, 0) :][:100].strip()
        raise NoVerdictError(f"this code is not modelled: `{near}`") from None
    parameters, most_threads, body = parsed
    return Program(parameters, most_threads, body, list(builder.known.values()), source)
