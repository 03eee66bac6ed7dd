import numpy as np

from bnpts.results.diagnostics import diagnose, verdict

NOISE = np.random.default_rng(0).normal(size=(4, 1000))


def test_a_constant_shared_by_all_chains_has_converged():
    table = diagnose({"psi": NOISE, "n_clusters": np.full((4, 1000), 3.0)})
    assert verdict(table).startswith("Converged")


def test_chains_stuck_at_different_counts_disagree():
    table = diagnose({"psi": NOISE, "n_clusters": np.repeat([[5.0], [5], [6], [6]], 1000, 1)})
    assert list(table.status) == ["ok", "chains disagree"]
    assert "the chains disagree on 'n_clusters'" in verdict(table)


def test_a_short_run_has_not_converged():
    assert verdict(diagnose({"psi": NOISE[:, :60]})).startswith("Not yet converged")
    assert verdict(diagnose({"psi": NOISE[:, :2]})).startswith("Not yet converged")
