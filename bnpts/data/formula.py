"""Design matrices from formulas, with no row dropped and no unseen level guessed."""

import ast
import math
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.transforms import TRANSFORMS

from bnpts.data.ids import by_plain
from bnpts.data.panel import Panel
from bnpts.data.table import holds_numbers
from bnpts.errors import InputError, listing

INTERCEPT = "Intercept"
MAX_TERMS = 500
FEW_LEVELS = 20


@dataclass(frozen=True)
class Design:
    """A formula, with the levels, knots and scalings that it learnt from a table.

    Args:
        spec: formulaic's record of them.
        categories: the columns read as categories, each with its levels.
        terms: the names of the matrix's columns.
    """

    formula: str
    spec: object
    columns: list[str]
    categories: dict[str, list[str]]
    terms: list[str]

    @classmethod
    def learn(cls, formula: str, panel: Panel, implicit_intercept: bool = True) -> "Design":
        """Without `implicit_intercept`, only a written `1` gives one. Contrasts stay the same."""
        columns = required_columns(formula)
        categories = {
            name: _levels(panel.column(name))
            for name in columns
            if not holds_numbers(panel.column(name))
        }
        frame = _frame(panel, columns, categories)
        _refuse_wide(formula, frame)
        matrix = _evaluate(Formula(formula), formula, frame)
        written = Formula(formula, _parser=DefaultFormulaParser(include_intercept=False))
        keep_intercept = implicit_intercept or "1" in map(str, written)
        terms = [term for term in matrix.columns if keep_intercept or term != INTERCEPT]
        if not 0 < len(terms) <= MAX_TERMS:
            raise InputError(f"{formula!r} has {len(terms)} terms. It needs 1 to {MAX_TERMS}.")
        return cls(formula, matrix.model_spec, columns, categories, terms)

    def matrix(self, panel: Panel) -> np.ndarray:
        """(row, term)."""
        frame = _frame(panel, self.columns, self.categories)
        for factor, contrasts in self.spec.factor_contrasts.items():  # type: ignore[attr-defined]
            # Numbers that the formula itself makes categories of, as in C(dose).
            for name in set(self.columns) - set(self.categories):
                if str(factor).startswith((f"C({name})", f"C({name},")):
                    _refuse_unseen(panel, name, frame[name], list(contrasts.levels))
        matrix = _evaluate(self.spec, self.formula, frame)[self.terms].to_numpy(dtype=float)
        for term, values in zip(self.terms, matrix.T, strict=True):
            if not np.isfinite(values).all():
                rows = listing(panel.table.index[~np.isfinite(values)])
                raise InputError(
                    f"The term {term!r} is not finite in rows {rows}. Check its input."
                )
        return matrix


def required_columns(formula: str) -> list[str]:
    """The columns that a formula reads."""
    if not isinstance(formula, str) or "~" in formula or "|" in formula:
        raise InputError(f"A formula is text that lists terms, like 'age + sex', not {formula!r}.")
    try:
        factors = [factor for term in Formula(formula) for factor in term.factors]
        names = {factor.expr for factor in factors if factor.eval_method.value == "lookup"}
        for factor in factors:
            if factor.eval_method.value == "python":
                names |= _columns_in(formula, factor.expr)
        return sorted(names)
    except (FormulaicError, SyntaxError, IndexError) as error:
        raise InputError(f"Cannot read the formula {formula!r}: {error}") from None


def _columns_in(formula: str, code: str) -> set[str]:
    """Formulaic's own list leaves out the arguments of splines and other stateful transforms."""
    tree = ast.parse(re.sub("`([^`]*)`", lambda name: f"Q({name[1]!r})", code), mode="eval")
    _refuse_code(formula, tree)
    nodes = list(ast.walk(tree))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = [call.func for call in calls]
    functions += [node.value for node in nodes if isinstance(node, ast.Attribute)]
    quoted = {ast.literal_eval(call.args[0]) for call in calls if ast.unparse(call.func) == "Q"}
    return quoted | {
        node.id for node in nodes if isinstance(node, ast.Name) and node not in functions
    }


def _refuse_code(formula: str, tree: ast.AST) -> None:
    """Formulaic evaluates terms as Python, and a saved result holds its formulas."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call | ast.Attribute):
            name = ast.unparse(node.func if isinstance(node, ast.Call) else node)
            elementwise = isinstance(getattr(np, name.removeprefix("np."), None), np.ufunc)
            allowed = (
                elementwise
                or name in TRANSFORMS
                or (name.startswith("contr.") and name.count(".") == 1 and "_" not in name)
            )
        else:
            allowed = not isinstance(node, ast.Lambda | ast.comprehension | ast.NamedExpr)
            allowed &= not (
                isinstance(node, ast.Name) and node.id in ("eval", "exec", "open", "__import__")
            )
        if not allowed:
            raise InputError(
                f"The formula {formula!r} may use only arithmetic, formulaic's transforms and "
                "NumPy's elementwise functions. Compute anything else as a column."
            )


def _levels(raw: pd.Series) -> list[str]:
    levels = raw.astype("category").cat.remove_unused_categories().cat.categories
    for twins in by_plain(map(str, levels)).values():
        if len(twins) > 1:
            raise InputError(
                f"Column {raw.name!r} has {listing(twins)}. Spell each category one way."
            )
    return [str(level) for level in levels]


def _refuse_wide(formula: str, frame: pd.DataFrame) -> None:
    """Before the matrix is built, which could take all the memory."""
    sizes = {name: x.nunique() for name, x in frame.select_dtypes("category").items()}
    sizes |= {
        n: x.nunique() for n, x in frame.items() if re.search(rf"C\({re.escape(n)}\b", formula)
    }
    for name, size in sizes.items():
        if size > MAX_TERMS or size == len(frame) > FEW_LEVELS:
            raise InputError(
                f"Column {name!r} has {size:,} categories in {len(frame):,} rows, and a formula "
                f"takes at most {MAX_TERMS}, with repeats. Is it an id, or numbers saved as text?"
            )
    for term in Formula(formula):
        names = (
            factor.expr.removeprefix("C(").split(",")[0].rstrip(")") for factor in term.factors
        )
        if (size := math.prod(max(1, sizes.get(name, 1) - 1) for name in names)) > MAX_TERMS:
            raise InputError(f"{str(term)!r} has {size:,} terms, and the limit is {MAX_TERMS}.")


def _frame(panel: Panel, columns: list[str], categories: dict[str, list[str]]) -> pd.DataFrame:
    frame = pd.DataFrame(index=range(len(panel)))
    for name in columns:
        values = panel.column(name).to_numpy() if name in categories else panel.numbers(name)
        panel.refuse(name, pd.isna(values), "is missing", "Fill it in, or drop those rows.")
        frame[name] = values
        if name in categories:
            _refuse_unseen(panel, name, frame[name].astype(str), categories[name])
            frame[name] = pd.Categorical(frame[name].astype(str), categories[name])
    return frame


def _refuse_unseen(panel: Panel, name: str, values: pd.Series, levels: list[str]) -> None:
    fault = "has a category that the fit did not see"
    panel.refuse(name, ~values.isin(levels).to_numpy(), fault, f"Use {listing(levels, 10)}.")


def _evaluate(source: object, formula: str, frame: pd.DataFrame) -> pd.DataFrame:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # log(0) is reported by term and row
            return source.get_model_matrix(frame, na_action="ignore")  # type: ignore[attr-defined]
    except (FormulaicError, ValueError) as error:
        raise InputError(f"Cannot evaluate the formula {formula!r}: {error}") from None
