"""The arithmetic within a formula's terms, such as `log(dose + 1)`.

A saved result holds its formulas, so these never reach Python's `eval`. Their syntax trees are
checked against the tables here, and then computed node by node from those same tables.
"""

import ast
import inspect
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

MAX_TERMS = 500
LIMITS = dict.fromkeys(["df", "knots", "constraints", "levels"], MAX_TERMS)
LIMITS |= {"degree": 100, "decimals": 100}

Functions = dict[str, Callable[..., Any]]


def _spellings(functions: Mapping[str, Any]) -> Functions:
    return {prefix + name: each for name, each in functions.items() for prefix in ("", "np.")}


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        math.pow(base, exponent)  # overflows at once, where whole numbers would grow without end
    return base**exponent


def _of_all_rows(summary: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: summary(x)


def _where(condition: Any, yes: Any, no: Any) -> pd.Series:
    """As a series, in which formulaic takes text for categories."""
    chosen = np.where(condition, np.asarray(yes, object), np.asarray(no, object))
    return pd.Series(chosen).infer_objects()


ARITHMETIC: dict[type, Callable[..., Any]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Pow: _power},
    **{ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod},
    **{ast.UAdd: operator.pos, ast.USub: operator.neg, ast.Invert: operator.invert},
    **{ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor},
    **{ast.And: np.logical_and, ast.Or: np.logical_or, ast.Not: np.logical_not},
}
COMPARISONS: dict[type, Callable[..., Any]] = {
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le},
    **{ast.Gt: operator.gt, ast.GtE: operator.ge},
}
MEMBERSHIP = {ast.In: True, ast.NotIn: False}
CONSTANTS = {"np.pi": np.pi, "np.e": np.e, "np.inf": np.inf}
CONTRASTS: Functions = {
    f"contr.{name}": getattr(TRANSFORMS["contr"], name)
    for name in ("treatment", "SAS", "sum", "helmert", "diff", "poly", "custom")
} | {name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")}
# NumPy's functions are given their inputs alone: a further argument would be `out` or `axis`.
ELEMENTWISE = _spellings(
    {name: f for name, f in vars(np).items() if isinstance(f, np.ufunc) and not f.signature}
    | {"round": lambda x, decimals=0: np.round(x, decimals)}
    | {"clip": lambda x, a_min, a_max: np.clip(x, a_min, a_max)}
) | {"exp10": lambda x: np.power(10.0, x)}
SUMMARIES = _spellings(
    {name: _of_all_rows(getattr(np, name)) for name in ("mean", "median", "std", "min", "max")}
    | {"quantile": lambda x, q: np.quantile(x, q)}
)
WHERE = _spellings({"where": _where})
BASES: Functions = {name: TRANSFORMS[name] for name in ("bs", "cc", "cr", "cs", "poly")}
SCALINGS: Functions = {name: TRANSFORMS[name] for name in ("center", "scale", "standardize")}
LEARNERS = BASES | SCALINGS
MARKERS: Functions = {name: TRANSFORMS[name] for name in ("I", "C", "hashed")}
FUNCTIONS = ELEMENTWISE | SUMMARIES | WHERE | LEARNERS | MARKERS | CONTRASTS


@dataclass(frozen=True)
class Expression:
    """Checked code, in which every name that is not a function's is a column's."""

    code: str
    columns: frozenset[str]

    @classmethod
    def read(cls, code: str) -> "Expression":
        """Raises a `ValueError` or a `SyntaxError` for what is not allowed."""
        text_or_name = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`([^`]*)`"""
        code = re.sub(text_or_name, lambda x: x[0] if x[1] is None else f"Q({x[1]!r})", code)
        return cls(code, frozenset(_columns(_parse(code))))

    def compute(self, frame: pd.DataFrame, learnt: dict[str, Any]) -> Any:
        """`learnt` keeps the knots, scalings and summaries of the first frame, for later ones."""
        return _Computation(frame, learnt).value(_parse(self.code))


def _parse(code: str) -> ast.expr:
    return ast.parse(code.strip(), mode="eval").body


def _columns(node: ast.expr) -> set[str]:
    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return {name}
    return set().union(*map(_columns, _operands(node)))


def _operands(node: ast.expr) -> list[ast.expr]:
    """The allow-list: what a node is computed from, if it may be computed at all."""
    match node:
        case ast.Constant(None | str() | int() | float()):
            return []
        case ast.Attribute() if ast.unparse(node) in CONSTANTS | CONTRASTS:
            return []
        case ast.List(parts) | ast.Tuple(parts) if len(parts) <= MAX_TERMS:
            return parts
        case ast.Dict(keys, parts) if len(parts) <= MAX_TERMS and all(keys):
            return [*filter(None, keys), *parts]
        case ast.UnaryOp(_, operand):
            return [operand]
        case ast.BinOp(left, sign, right) if type(sign) in ARITHMETIC:
            return [left, right]
        case ast.BoolOp(_, parts):
            return parts
        case ast.IfExp(condition, yes, no):
            return [condition, yes, no]
        case ast.Compare(left, signs, parts) if {*map(type, signs)} <= {*COMPARISONS, *MEMBERSHIP}:
            return [left, *parts]
        case ast.Subscript(whole, place) if re.fullmatch(r"[-\d:,() ]+", ast.unparse(place)):
            return [whole]
        case ast.Call(ast.Name("Q")):
            raise ValueError("Q takes a column's name in quotes, as in Q('dose (mg)')")
        case ast.Call(ast.Name("C"), [data, ast.Name(coding)], words) if coding in CONTRASTS:
            return [data, ast.Call(node.args[1], [], []), *_keywords(words)]  # as in C(site, Sum)
        case ast.Call(function, parts, words) if ast.unparse(function) in FUNCTIONS:
            return [*parts, *_keywords(words)]
    raise _forbidden(node)


def _keywords(words: list[ast.keyword]) -> list[ast.expr]:
    for word in words:
        if word.arg is None or word.arg.startswith("_"):
            raise _forbidden(word)
    return [word.value for word in words]


def _forbidden(node: ast.AST) -> ValueError:
    return ValueError(
        "a term may use only arithmetic, comparisons, NumPy's elementwise functions and "
        f"transforms such as C, scale and bs, not {ast.unparse(node)[:80]!r}. Compute anything "
        "else as a column"
    )


@dataclass(frozen=True)
class _Computation:
    frame: pd.DataFrame
    learnt: dict[str, Any]

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                return self.frame[name]
            case ast.Constant(constant):
                return constant
            case ast.Attribute():
                return (CONSTANTS | CONTRASTS)[ast.unparse(node)]
        return self._combine(node, [self.value(operand) for operand in _operands(node)])

    def _combine(self, node: ast.expr, values: list[Any]) -> Any:
        match node:
            case ast.UnaryOp(op=sign) | ast.BinOp(op=sign):
                if any(isinstance(value, list) for value in values):
                    raise ValueError("arithmetic takes numbers, not lists")
                return ARITHMETIC[type(sign)](*_numbers(values))
            case ast.IfExp():
                return _where(*_aligned(values))
            case ast.BoolOp(sign):
                return reduce(ARITHMETIC[type(sign)], _numbers(values))
            case ast.Compare(_, signs):
                return reduce(operator.and_, map(_compare, signs, values, values[1:]))
            case ast.Subscript(_, place):
                part = values[0][self._place(place)]
                return self._once(node, lambda: part) if isinstance(part, Real) else part
            case ast.Dict(keys):
                return dict(zip(values[: len(keys)], values[len(keys) :], strict=True))
            case ast.Call(_, given, words):
                named = {str(w.arg): x for w, x in zip(words, values[len(given) :], strict=True)}
                return self._call(node, values[: len(given)], named)
        return values

    def _place(self, node: ast.expr) -> Any:
        match node:
            case ast.Tuple(parts):
                return tuple(map(self._place, parts))
            case ast.Slice(start, stop, step):
                return slice(*(end and self.value(end) for end in (start, stop, step)))
        return self.value(node)

    def _call(self, node: ast.Call, given: list[Any], named: dict[str, Any]) -> Any:
        function = FUNCTIONS[name := ast.unparse(node.func)]
        if not isinstance(function, np.ufunc):
            _check_sizes(name, inspect.signature(function).bind(*given, **named).arguments)
        elif named or len(given) != function.nin:
            raise ValueError(f"{name} takes {function.nin} value(s), and no options")
        if name in ELEMENTWISE:
            given = _numbers([*given, *named.values()])[: len(given)]
        elif name in WHERE:
            _aligned([*given, *named.values()])
        elif name in SUMMARIES:
            return self._once(node, lambda: function(*_numbers(given[:1]), *given[1:], **named))
        elif name in LEARNERS:
            named |= {"_state": self._once(node, dict)}
        return function(*given, **named)

    def _once(self, node: ast.expr, compute: Callable[[], Any]) -> Any:
        if (key := ast.unparse(node)) not in self.learnt:
            self.learnt[key] = compute()
        return self.learnt[key]


def _compare(sign: ast.cmpop, left: Any, right: Any) -> Any:
    if type(sign) in MEMBERSHIP:
        return pd.Series(left).isin(right) == MEMBERSHIP[type(sign)]
    return COMPARISONS[type(sign)](*_aligned([left, right]))


def _numbers(values: list[Any]) -> list[Any]:
    """Text, and whole numbers beyond NumPy's, grow without limit when they are multiplied."""
    values = [float(x) if isinstance(x, int) and abs(x) >= 2**63 else x for x in values]
    if any(np.asarray(value).dtype.kind not in "biuf" for value in values):
        raise ValueError("arithmetic takes numbers, not text or categories")
    return _aligned(values)


def _aligned(values: list[Any]) -> list[Any]:
    """A column with a matrix of one column would be broadcast to (row, row)."""
    shapes = [np.shape(value) for value in values]
    if math.prod(np.broadcast_shapes(*shapes)) > max(map(math.prod, shapes), default=1):
        raise ValueError(f"values of shapes {shapes} cannot be combined row by row")
    return values


def _check_sizes(name: str, arguments: dict[str, Any]) -> None:
    values = list(arguments.values())
    if name in BASES and (isinstance(values[0], dict) or np.size(values[0]) != len(values[0])):
        raise ValueError(f"{name} takes a single column")
    if name in SCALINGS:
        _numbers([*values[0].values(), *values[1:]] if isinstance(values[0], dict) else values)
    for word, limit in LIMITS.items():
        value = arguments.get(word, 0)
        is_count = value is not None and not isinstance(value, str) and np.ndim(value) == 0
        if (abs(value) if is_count else np.size(value)) > limit:
            raise ValueError(f"{name} takes `{word}` of at most {limit}")
