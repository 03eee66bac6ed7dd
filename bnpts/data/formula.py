"""Design matrices from formulas, with no row dropped and no unseen level guessed."""

import itertools
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec
from formulaic.parser.types import Factor, Term
from formulaic.utils.cast import as_columns

from bnpts.data.expression import MAX_TERMS
from bnpts.data.ids import by_plain
from bnpts.data.panel import Panel
from bnpts.data.table import holds_numbers, is_missing, refuse
from bnpts.data.terms import Terms
from bnpts.errors import InputError, listing

INTERCEPT = "Intercept"
FEW_LEVELS = 20


@dataclass(frozen=True)
class Design:
    """A formula, with the levels, knots and scalings that it learnt from a table.

    Args:
        spec: formulaic's record of how each factor is coded.
        learnt: the knots and scalings, by the call that they belong to.
        categories: the columns read as categories, each with its levels.
        seen: the factors that are categories, such as `C(dose > 5)`, each with its levels.
        terms: the names of the matrix's columns.
    """

    formula: str
    parsed: Terms
    spec: ModelSpec
    learnt: dict[str, Any]
    categories: dict[str, list[str]]
    seen: dict[str, list[Any]]
    terms: list[str]

    @classmethod
    def learn(cls, formula: str, panel: Panel, implicit_intercept: bool = True) -> "Design":
        """Without `implicit_intercept`, only a written `1` gives one. Contrasts stay the same."""
        parsed, learnt = Terms.read(formula), dict[str, Any]()
        raw = {name: panel.column(name) for name in parsed.columns}
        categories = {name: _levels(x) for name, x in raw.items() if not holds_numbers(x)}
        frame = _frame(panel, parsed.columns, categories)
        with _evaluating(formula):
            factors = _narrow_factors(parsed, frame, learnt)
            matrix = _matrix(parsed.formula, frame, factors)
        seen = {
            factor.expr: [
                level
                for level in _cells(factors[factor.expr]).unique()
                if level in coding.levels or panel.saved  # format 1 coded the others as zeros
            ]
            for factor, coding in matrix.model_spec.factor_contrasts.items()
        }
        keep_intercept = implicit_intercept or parsed.says_intercept
        terms = [term for term in matrix.columns if keep_intercept or term != INTERCEPT]
        if not 0 < len(terms) <= MAX_TERMS:
            raise InputError(f"{formula!r} has {len(terms)} terms. It needs 1 to {MAX_TERMS}.")
        design = cls(formula, parsed, matrix.model_spec, learnt, categories, seen, terms)
        design._refuse_unseen(panel, factors, "that is not among its `levels`")
        return design

    def __deepcopy__(self, memo: object) -> "Design":
        """It never changes, so every copy of a model shares it."""
        return self

    @property
    def columns(self) -> list[str]:
        return self.parsed.columns

    def matrix(self, panel: Panel) -> np.ndarray:
        """(row, term)."""
        frame = _frame(panel, self.columns, self.categories)
        with _evaluating(self.formula):
            expressions = self.parsed.expressions.items()
            factors = {name: each.compute(frame, self.learnt) for name, each in expressions}
            self._refuse_unseen(panel, factors, "that the fit did not see")
            matrix = _matrix(self.spec, frame, factors)[self.terms].to_numpy(dtype=float)
        for term, values in zip(self.terms, matrix.T, strict=True):
            if not np.isfinite(values).all():
                rows = listing(panel.table.index[~np.isfinite(values)])
                raise InputError(
                    f"The term {term!r} is not finite in rows {rows}. Check its input."
                )
        return matrix

    def _refuse_unseen(self, panel: Panel, factors: dict[str, Any], which: str) -> None:
        """Formulaic would code such a row as the reference level."""
        for name, levels in self.seen.items():
            cells = _cells(factors[name]).set_axis(panel.table.index)
            columns = ", ".join(sorted(self.parsed.expressions[name].columns))
            fault, remedy = f"has a category {which}", f"{name} takes {listing(levels, 10)}."
            refuse(cells.rename(columns), ~cells.isin(levels).to_numpy(), fault, remedy)


def required_columns(formula: str) -> list[str]:
    """The columns that a formula reads."""
    return Terms.read(formula).columns


def _levels(raw: pd.Series) -> list[str]:
    """A pandas Categorical is taken at its word. In text, marks such as NA are no levels."""
    stated = raw if isinstance(raw.dtype, pd.CategoricalDtype) else raw[~is_missing(raw)]
    levels = list(map(str, stated.astype("category").cat.remove_unused_categories().cat.categories))
    for twins in by_plain(levels).values():
        if len(twins) > 1:
            raise InputError(
                f"Column {raw.name!r} has {listing(twins)}. Spell each category one way."
            )
    return levels


def _frame(panel: Panel, columns: list[str], categories: dict[str, list[str]]) -> pd.DataFrame:
    frame = {}
    for name in columns:
        values = panel.column(name).to_numpy() if name in categories else panel.numbers(name)
        panel.refuse(name, pd.isna(values), "is missing", "Fill it in, or drop those rows.")
        frame[name] = _coded(panel.column(name), categories[name]) if name in categories else values
    return pd.DataFrame(frame, index=range(len(panel)))


def _coded(raw: pd.Series, levels: list[str]) -> pd.Categorical:
    codes = pd.Index(levels).get_indexer(raw.astype(object).map(str))
    if not isinstance(raw.dtype, pd.CategoricalDtype):
        remedy = (
            "Fill it in, or drop those rows. If the word is a real category, as None is for a "
            "treatment, rename it (to 'untreated', say), or fit a pandas Categorical column."
        )
        refuse(raw, (codes < 0) & is_missing(raw), "is marked as missing", remedy)
    refuse(raw, codes < 0, "has a category that the fit did not see", f"Use {listing(levels, 10)}.")
    return pd.Categorical.from_codes(codes, levels)


def _narrow_factors(parsed: Terms, frame: pd.DataFrame, learnt: dict[str, Any]) -> dict[str, Any]:
    """The factors' values. The matrix's columns are counted first: they could fill the memory.

    A term spans each interaction that leaves out some of its categories, unless another term has.
    """
    factors, widths, spanned = {}, {}, {}
    for term in parsed.formula:
        names = [factor.expr for factor in term.factors if factor.expr in parsed.expressions]
        for name in names:
            if name not in factors:
                factors[name] = parsed.expressions[name].compute(frame, learnt)
                widths[name] = _widths(name, factors[name], frame)
        if (size := math.prod(sum(widths[name].values()) for name in names)) > MAX_TERMS + 1:
            raise InputError(f"{str(term)!r} has {size:,} terms, and the limit is {MAX_TERMS}.")
        for choice in itertools.product(*(widths[name].items() for name in names)):
            spanned[frozenset(name for name, _ in choice if name)] = math.prod(n for _, n in choice)
        if sum(spanned.values()) > MAX_TERMS + 1:
            raise ValueError(f"it has over {MAX_TERMS} terms, the limit")
    return factors


def _widths(name: str, values: Any, frame: pd.DataFrame) -> dict[str, int]:
    """A factor's number of columns. One of a category's stands apart, unnamed, as the intercept."""
    about = getattr(values, "__formulaic_metadata__", None)
    marked = about is not None and about.kind is Factor.Kind.CATEGORICAL
    if not (marked or (isinstance(values, pd.Series) and values.dtype.kind == "O")):
        columns = as_columns(values)
        size = len(columns) if isinstance(columns, dict) else 1
        spans = about is not None and about.spans_intercept
        return {name: size - 1, "": 1} if spans else {name: max(1, size)}
    size = _cells(values).nunique()
    if size > MAX_TERMS or size == len(frame) > FEW_LEVELS:
        raise InputError(
            f"{name!r} has {size:,} categories in {len(frame):,} rows, and a formula takes at "
            f"most {MAX_TERMS}, with repeats. Is it an id, or numbers saved as text?"
        )
    alone = Formula([Term([Factor(name, eval_method="lookup")])])
    return {name: max(1, _matrix(alone, frame, {name: values}).shape[1] - 1), "": 1}


def _cells(values: Any) -> pd.Series:
    """A factor's values, out of the proxy in which formulaic marks them as categories."""
    return pd.Series(getattr(values, "__wrapped__", values))


def _matrix(source: Formula | ModelSpec, frame: pd.DataFrame, factors: dict[str, Any]) -> Any:
    return source.get_model_matrix(frame[[]], context=factors, na_action="ignore")


@contextmanager
def _evaluating(formula: str) -> Iterator[None]:
    try:
        # Both log(0) and a stray level are reported afterwards, by term and row.
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # any that NumPy, pandas or formulaic has for a user's arithmetic
        hint = " Within I( ), a power is written x**2." * ("^" in formula)
        raise InputError(
            f"Cannot evaluate the formula {listing([formula])}: {str(error).rstrip('.')}.{hint}"
        ) from None
