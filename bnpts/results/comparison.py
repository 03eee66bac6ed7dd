"""Comparing models on the same data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bnpts.errors import InputError
from bnpts.results.held_out import MODEL, HeldOut
from bnpts.results.result import Result


def compare(results: Mapping[str, Result] | Mapping[str, HeldOut]) -> pd.DataFrame:
    """Fits ranked by LPML, or held-out scores by their log score, the best first.

    `difference` is from the best. Its standard error pairs the items, and for held-out scores
    the units, whose values are not independent.
    """
    kinds = {type(each) for each in results.values()} if isinstance(results, Mapping) else set()
    if kinds not in ({Result}, {HeldOut}) or len(results) < 2:
        raise InputError("Pass a mapping of names to two or more results, or to held-out scores.")
    parts = {name: score_terms(each) for name, each in results.items()}
    first, (data, _, _) = next(iter(parts.items()))
    for name, (other, _, _) in parts.items():
        if not data.reset_index(drop=True).equals(other.reset_index(drop=True)):
            raise InputError(
                f"{first!r} and {name!r} were scored on different data, or on different items "
                "(rows against subjects), so their scores cannot be compared."
            )
    terms = pd.DataFrame({name: part[1] for name, part in parts.items()})
    terms = terms[terms.sum().sort_values(ascending=False).index]
    gaps, root = terms.sub(terms.iloc[:, 0], axis=0), np.sqrt(len(terms))
    columns = {"lpml" if kinds == {Result} else "log_score": terms.sum(), "se": terms.std() * root}
    table = pd.DataFrame(columns | {"difference": gaps.sum(), "difference_se": gaps.std() * root})
    return table.join(
        pd.DataFrame.from_dict({name: part[2] for name, part in parts.items()}, "index")
    ).rename_axis("model")


def score_terms(scored: Result | HeldOut) -> tuple[pd.DataFrame, np.ndarray, dict[str, Any]]:
    """What was scored, the score's terms, and what else to show."""
    if isinstance(scored, Result):
        model, table = scored.model, scored.pointwise
        values = {name: model.rows.numbers(name) for name in sorted(model.kernel.responses)}
        data = model.rows.keys().astype(str).assign(**values, **model.likelihood.scored_as())
        order = _text_order(model.item_keys())
        extras: dict[str, object] = {
            "unreliable": int(scored.scores().unreliable["LPML"]),
            "converged": scored.converged,
        }
        return data.iloc[_text_order(model.rows.keys())], table.lpml.to_numpy()[order], extras
    table = scored.predictions[scored.predictions.method == MODEL]
    table = table.astype(dict.fromkeys(table.loc[:, :"response"], str))
    table = table.iloc[_text_order(table.loc[:, :"response"])]
    terms = table.log_score if scored.unit is None else table.groupby(scored.unit).log_score.sum()
    extras = dict(scored.scores.loc[MODEL, ["mse", "crps", "coverage"]])
    return table.loc[:, :"value"], terms.to_numpy(), extras


def _text_order(keys: pd.DataFrame) -> np.ndarray:
    """One order of the rows, whether their ids were read as numbers or as text."""
    return np.lexsort([np.arange(len(keys)), *keys.to_numpy(dtype=str).T])
