"""A formula's text as its terms, within limits that are met before it expands."""

from dataclasses import dataclass
from functools import partial

from formulaic import Formula
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Factor, Operator, OrderedSet, Term

from bnpts.data.expression import MAX_TERMS, Expression
from bnpts.errors import InputError, listing

MAX_CHARACTERS = 50_000
MAX_PRODUCTS = 30_000


@dataclass(frozen=True)
class Terms:
    """A formula in which formulaic has nothing to evaluate: it looks each factor up by its text.

    Args:
        expressions: by that text, how each factor is computed.
        says_intercept: whether it has a written `1`.
    """

    formula: Formula
    expressions: dict[str, Expression]
    says_intercept: bool

    @classmethod
    def read(cls, text: str) -> "Terms":
        if not isinstance(text, str):
            raise InputError(f"A formula is text that lists terms, like 'age + sex', not {text!r}.")
        try:
            if len(text) > MAX_CHARACTERS:
                raise ValueError(f"it has over {MAX_CHARACTERS:,} characters, the limit")
            written, terms = _expand(text), _expand(f"1 + {text}" if text.strip() else "1")
            factors = {f.expr: f for term in terms for f in term.factors if not _is_number(f)}
            expressions = {name: _expression(factor) for name, factor in factors.items()}
        except (RecursionError, MemoryError):  # how Python's parser meets its own limits
            raise InputError(f"The formula {listing([text])} is nested too deeply.") from None
        except Exception as error:  # formulaic's parser has errors of many kinds for stray signs
            cause = str(error).partition("\n")[0].rstrip(".")  # the rest is in terminal colours
            raise InputError(f"Cannot read the formula {listing([text])}: {cause}.") from None
        formula = Formula([Term(map(_looked_up, term.factors)) for term in terms])
        return cls(formula, expressions, "1" in map(str, written))

    @property
    def columns(self) -> list[str]:
        return sorted({name for each in self.expressions.values() for name in each.columns})


def _expand(text: str) -> list[Term]:
    # Where formulaic adds the intercept, it also evaluates whatever stands before a "~".
    parser = DefaultFormulaParser(_LimitedOperators(), include_intercept=False)
    return list(parser.get_terms(text).root)


def _is_number(factor: Factor) -> bool:
    return factor.eval_method is Factor.EvalMethod.LITERAL


def _looked_up(factor: Factor) -> Factor:
    return factor if _is_number(factor) else Factor(factor.expr, eval_method="lookup")


def _expression(factor: Factor) -> Expression:
    is_name = factor.eval_method is Factor.EvalMethod.LOOKUP
    return Expression.read(f"Q({factor.expr!r})" if is_name else factor.expr)


class _LimitedOperators(DefaultOperatorResolver):
    """Formulaic's operators, counting the products of terms that they form."""

    products = 0

    @property
    def operators(self) -> list[Operator]:
        words = ("arity", "precedence", "associativity", "fixity")
        return [
            Operator(
                each.symbol,
                to_terms=partial(self._apply, each),
                **{word: getattr(each, word) for word in words},
            )
            for each in super().operators
        ]

    def _apply(self, operator: Operator, *sides: OrderedSet) -> OrderedSet:
        if operator.symbol in "~|.":
            raise ValueError(f"list its terms, like 'age + sex', with no {operator.symbol!r}")
        if operator.symbol in ("**", "^"):
            return self._power(*sides)
        if operator.symbol not in "+-":
            self._count(len(sides[0]) * len(sides[1]))
        return self._limited(operator.to_terms(*sides))

    def _power(self, terms: OrderedSet, exponent: OrderedSet) -> OrderedSet:
        """Formulaic's own goes through every tuple of terms, though most of them repeat."""
        times = " ".join(map(str, exponent))
        if not times.isdecimal():
            raise ValueError("a power of terms is a whole number. For arithmetic, use I(x**0.5)")
        found = terms
        for _ in range(min(int(times) - 1, len(terms))):
            self._count(len(found) * len(terms))
            found = self._limited(OrderedSet(left * right for left in found for right in terms))
        return found

    def _count(self, products: int) -> None:
        self.products += products
        if self.products > MAX_PRODUCTS:
            raise _too_many()

    def _limited(self, terms: OrderedSet) -> OrderedSet:
        if len(terms) > 3 * MAX_TERMS:  # with room for those that a `-` will remove
            raise _too_many()
        return terms


def _too_many() -> ValueError:
    return ValueError(f"it expands to over {MAX_TERMS} terms, the limit. Use fewer interactions")
