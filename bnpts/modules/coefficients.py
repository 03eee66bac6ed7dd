"""The prior on a formula's coefficients."""

import numpy as np

from bnpts.data.formula import INTERCEPT


def prior_factor(
    x: np.ndarray, terms: list[str], scale: float | None, slope: float, level: float
) -> np.ndarray:
    """The lower factor (term, term) of the prior precision of coefficients in the data's units.

    With a `scale` they are independent, with that standard deviation. Without one, a standard
    deviation of a term moves the predictor by about `slope`, and the predictor at the terms' means
    is within about `level` of zero. Then no change of a covariate's unit or origin matters.
    """
    if scale is not None:
        return np.eye(len(terms)) / scale
    anchored = terms[0] == INTERCEPT
    about = x.mean(0) * (np.ptp(x, axis=0) > 0) * anchored
    sizes = np.sqrt(np.square(x - about).mean(0))
    factor = np.diag(np.where(sizes > 0, sizes, 1) / slope)
    if anchored:
        factor[:, 0] = x.mean(0) / level
    return factor


def describe(name: str, terms: list[str], factors: np.ndarray) -> dict[str, str]:
    """Those priors in words, from `factors` (response, term, term)."""
    deviations = 1 / factors.diagonal(axis1=1, axis2=2).T
    words = [" / ".join(f"Normal(0, {sd:.6g})" for sd in row) for row in deviations]
    words[0] += " at the covariates' means" * bool(factors[:, 1:, 0].any())
    return {f"{name}[{term}]": text for term, text in zip(terms, words, strict=True)}
