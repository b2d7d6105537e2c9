"""From the text of an expression to its tree. Only what is listed here is let through."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from bayesval.errors import ExpressionError, unknown_name

MAX_LENGTH = 2000
MAX_DEPTH = 100
MAX_PARTS = 2 * MAX_LENGTH
"""`a < b < c` uses b twice, so nested chains could otherwise grow far past their text."""

REDUCERS = ("min", "max", "sum", "mean", "last", "any", "all", "first", "discounted")
FUNCTIONS = (*REDUCERS, "abs", "sqrt", "exp", "log")
COMPARISONS = ("<", "<=", "==", "!=")
LOGIC = ("and", "or", "not", "any", "all")

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_TOKEN = re.compile(
    r"""
    `(?P<quoted>[^`]+)`
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<number>(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
    | (?P<word>[^\W\d]\w*)(?P<called>(?=\s*\())?
    | (?P<symbol>[<>=!]=|\*\*|[-+*/<>(),])
    | (?P<other>\S)
    """,
    re.VERBOSE,
)
_QUOTE_IT = "Put a name with spaces or punctuation in backticks, like `Final Dist`."
_INSTEAD = {"=": "==", "&": "and", "|": "or", "!": "not", "~": "not", "^": "**"}


@dataclass(frozen=True, eq=False)
class Node:
    """An operation on `args`, or a leaf: a "metric" or "text" with a `name`, or a "number".

    `min` and `max` reduce over steps; between several values they are "least" and "greatest".
    """

    op: str
    args: tuple["Node", ...] = ()
    name: str = ""
    number: float = 0.0

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The metrics used, in the order written."""
        if self.op == "metric":
            return (self.name,)
        return tuple(dict.fromkeys(name for arg in self.args for name in arg.names))

    @cached_property
    def unreduced(self) -> frozenset[str]:
        """The metrics used outside every reducer."""
        if self.op == "metric":
            return frozenset(self.names)
        inside = () if self.op in REDUCERS else self.args
        return frozenset().union(*(arg.unreduced for arg in inside))

    @cached_property
    def words(self) -> frozenset[tuple[str, str]]:
        """Each (metric, text) that is compared, as in `outcome == "crash"`."""
        if self.args and self.args[-1].op == "text":
            return frozenset({(self.args[0].name, self.args[-1].name)})
        return frozenset().union(*(arg.words for arg in self.args))


def parse(text: str) -> Node:
    """The tree of `text`, or an `ExpressionError` that says what is wrong with it."""
    if not isinstance(text, str):
        raise ExpressionError(
            f"A rule or metric is a string, like 'min(gap) <= 0', not a {type(text).__name__}."
        )
    if len(text) > MAX_LENGTH:
        raise ExpressionError(
            f"The expression has {len(text):,} characters and the limit is {MAX_LENGTH:,}. "
            "Compute part of it as a metric of its own."
        )
    return _Parser(text).tree()


class _Parser:
    """Python parses the operators. It sees each leaf as `_0`, `_1`, ..., so any name works."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.leaves: list[Node] = []
        self.parts = 0

    def tree(self) -> Node:
        source = " ".join(map(self.token, _TOKEN.finditer(self.text)))
        try:
            parsed = ast.parse(source, mode="eval")
        except SyntaxError as error:
            if "nested" in error.msg:
                raise self.too_deep() from None
            raise self.error(
                f"It is incomplete, or two values have no operator between them. {_QUOTE_IT}"
            ) from None
        except (RecursionError, MemoryError):  # how Python's parser reports its own depth limit
            raise self.too_deep() from None
        tree = self.convert(parsed.body, 1)
        if not tree.names:
            raise self.error("It uses no metric, so it is the same for every rollout.")
        return tree

    def error(self, reason: str) -> ExpressionError:
        shown = self.text if len(self.text) <= 80 else self.text[:77] + "..."
        return ExpressionError(f"Cannot read the expression {shown!r}. {reason}")

    def too_deep(self) -> ExpressionError:
        return self.error(
            f"It nests too deeply: the limits are {MAX_DEPTH} levels and {MAX_PARTS:,} parts. "
            "Compute part of it as a metric of its own."
        )

    def token(self, match: re.Match[str]) -> str:
        word = (match["word"] or "").lower()
        if other := match["other"]:
            fix = f"Write {_INSTEAD[other]!r} instead." if other in _INSTEAD else _QUOTE_IT
            raise self.error(f"{other!r} has no meaning at character {match.end()}. {fix}")
        if match["symbol"] or word in ("and", "or", "not"):
            return match[0].lower()
        if match["called"] is not None:
            if word not in FUNCTIONS:
                raise self.error(unknown_name("function", match[0], sorted(FUNCTIONS)))
            return word
        if match["number"]:
            leaf = Node("number", number=float(match[0]))
        elif word in ("true", "false"):
            leaf = Node("number", number=float(word == "true"))
        elif match["text"]:
            leaf = Node("text", name=" ".join(match[0][1:-1].lower().split()))
        else:
            leaf = Node("metric", name=match["quoted"] or match[0])
        self.leaves.append(leaf)
        return f"_{len(self.leaves) - 1}"

    def convert(self, node: ast.expr, depth: int, *, text_allowed: bool = False) -> Node:
        self.parts += 1
        if depth > MAX_DEPTH or self.parts > MAX_PARTS:
            raise self.too_deep()

        def each(*nodes: ast.expr) -> tuple[Node, ...]:
            compared = isinstance(node, ast.Compare)
            return tuple(self.convert(arg, depth + 1, text_allowed=compared) for arg in nodes)

        match node:
            case ast.Name(id=name):
                leaf = self.leaves[int(name[1:])]
                if leaf.op == "text" and not text_allowed:
                    raise self.misplaced_text()
                return leaf
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return each(operand)[0]
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                (arg,) = each(operand)
                return Node("number", number=-arg.number) if arg.op == "number" else negative(arg)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Node("not", each(operand))
            case ast.BinOp(left=left, op=op, right=right):
                return Node(_OPERATORS[type(op)], each(left, right))
            case ast.BoolOp(op=op, values=values):
                return Node(_OPERATORS[type(op)], each(*values))
            case ast.Compare(left=left, ops=ops, comparators=others):
                links = tuple(
                    self.comparison(_OPERATORS[type(op)], *each(*pair))
                    for op, pair in zip(ops, pairwise([left, *others]), strict=True)
                )
                return links[0] if len(links) == 1 else Node("and", links)
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]) if name in FUNCTIONS:
                return self.call(name, each(*args))
            case ast.Tuple(elts=[_, *_]):
                raise self.error("A comma only separates arguments; write 0.5, not 0,5.")
        raise self.error("An operator or a value is missing.")

    def misplaced_text(self) -> ExpressionError:
        return self.error(
            f"Text in quotes can only be matched with a metric, by == or !=. {_QUOTE_IT}"
        )

    def comparison(self, op: str, left: Node, right: Node) -> Node:
        if op in (">", ">=") or left.op == "text":
            op, left, right = op.replace(">", "<"), right, left
        if "text" in (left.op, right.op) and (left.op != "metric" or op not in ("==", "!=")):
            raise self.misplaced_text()
        return Node(op, (left, right))

    def call(self, name: str, args: tuple[Node, ...]) -> Node:
        if name in ("min", "max") and len(args) > 1:
            return Node("least" if name == "min" else "greatest", args)
        if name == "discounted":
            if len(args) != 2 or args[1].op != "number" or not 0 <= args[1].number <= 1:
                raise self.error(
                    "discounted takes a metric and a number from 0 to 1: discounted(reward, 0.99)."
                )
        elif len(args) != 1:
            raise self.error(f"{name} takes one argument, not {len(args)}.")
        return Node(name, args)


def negative(node: Node) -> Node:
    return Node("negative", (node,))
