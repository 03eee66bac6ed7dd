import dataclasses

import numpy as np
import pandas as pd
import pytest

from bnpts.models.mixture import HEADROOM
from bnpts.results.diagnostics import Status, assess, diagnose

NOISE = np.random.default_rng(0).normal(size=(4, 1000))
DIAGNOSIS = pd.DataFrame(
    {
        "ess": [1200, 300, 200, 8],
        "r_hat": [1.001, 1.02, 1.03, 1.5],
        "status": ["ok", "needs more draws", "needs more draws", "chains disagree"],
    },
    ["psi", "rho", "alpha", "n_clusters"],
)


def test_a_constant_shared_by_all_chains_has_converged():
    table = diagnose({"psi": NOISE, "n_clusters": np.full((4, 1000), 3.0)})
    assert assess(table).converged


def test_chains_stuck_at_different_counts_disagree():
    table = diagnose({"psi": NOISE, "n_clusters": np.repeat([[5.0], [5], [6], [6]], 1000, 1)})
    assert list(table.status) == ["ok", "chains disagree"]
    assert set(map(type, table.status)) == {str}
    assert assess(table).status is Status.CHAINS_DISAGREE
    assert assess(table).names == ("n_clusters",)


@pytest.mark.parametrize("draws", [2, 60])
def test_a_short_run_has_not_converged(draws):
    assert assess(diagnose({"psi": NOISE[:, :draws]})).status is Status.NOT_YET


@pytest.mark.parametrize(
    ("rows", "status", "words"),
    [
        (1, Status.CONVERGED, "Converged: worst R-hat 1.0010, smallest ESS 1,200."),
        (
            3,
            Status.NOT_YET,
            "Not yet converged: more draws are needed for 'alpha', 'rho' (worst R-hat 1.0300, "
            "smallest ESS 200; the aim is under 1.01 and at least 400).",
        ),
        (
            4,
            Status.CHAINS_DISAGREE,
            "NOT CONVERGED: the chains disagree on 'n_clusters' (worst R-hat 1.5000, smallest ESS "
            "8). Do not rely on these, or on what depends on them. If more draws do not help, the "
            "posterior may have separate modes, which the chains do not weigh correctly.",
        ),
    ],
)
def test_the_worst_quantity_decides_the_status_and_the_words(rows, status, words):
    assessment = assess(DIAGNOSIS.head(rows))
    assert assessment.status is status
    assert assessment.converged == (rows == 1)
    assert str(assessment) == words


@pytest.mark.parametrize(
    ("truncation", "crowded", "limited"), [(8, 0.25, True), (8, 0.1, False), (1, 1.0, False)]
)
def test_a_crowded_truncation_limits_the_clusters(truncation, crowded, limited):
    assessment = assess(DIAGNOSIS.head(1), truncation, crowded)
    assert assessment.converged
    assert assessment.truncation_limited == limited
    assert ("limits the clusters" in str(assessment)) == limited


def test_a_results_verdict_is_its_assessment_in_words(eyes):
    cut = dataclasses.replace(
        eyes,
        parameters=eyes.parameters | {HEADROOM: eyes.parameters[HEADROOM] * 0},
        settings=dataclasses.replace(eyes.settings, interrupted=True, thin=12),
    )
    assert not eyes.assessment.interrupted
    assert cut.assessment.interrupted
    assert cut.assessment.truncation_limited
    assert type(cut.verdict) is str
    assert cut.verdict == cut.summary().verdict == str(cut.assessment)
    assert cut.verdict.endswith(
        ". The last of the 4 components is in use in 100% of draws, so the truncation limits the "
        "clusters. It was interrupted after 1,200 sweeps."
    )
