"""The questions that a fit answers, from all chains and free of labels, as tidy tables."""

from typing import Literal

import pandas as pd
from numpy.typing import ArrayLike

from bnpts.data.reading import TableLike
from bnpts.errors import InputError
from bnpts.results import (
    clusters,
    courses,
    curves,
    distribution,
    forecast,
    held_out,
    odds,
    patients,
    progression,
    rows,
    scores,
)
from bnpts.results.clusters import CredibleBall
from bnpts.results.distribution import Distribution
from bnpts.results.draws import Draws, steps
from bnpts.results.partition import Loss
from bnpts.results.summary import Limit


class Answers:
    draws: Draws

    def clusters(self, loss: Loss = "vi") -> pd.DataFrame:
        """Each item's cluster, numbered by falling size, and how surely it is with the others.

        `probability` is the item's mean `coclustering` with the other members of its cluster. In a
        cluster of one, it is the probability that the item is alone.

        The partition minimises the expected variation of information or, with "binder",
        Binder's loss. It covers all times at once, so a number means the same at every time.
        """
        return clusters.clusters(self.draws, loss)

    def coclustering(self, times: object = None, units: object = None) -> pd.DataFrame:
        """The probability of sharing a cluster, for all pairs at those times and units."""
        return clusters.coclustering(self.draws, times, units)

    def credible_ball(self, loss: Loss = "vi", level: float = 0.95) -> CredibleBall:
        """How far from `clusters()` the true partition may be."""
        return clusters.credible_ball(self.draws, loss, level)

    def cluster_counts(self, interval: float = 0.95) -> pd.DataFrame:
        """The number of clusters in use at each time."""
        return clusters.counts(self.draws, interval)

    def cluster_moves(self, loss: Loss = "vi") -> pd.DataFrame:
        """Each unit's cluster beside its one before, and the probability that it changed."""
        return clusters.moves(self.draws, loss)

    def cluster_parameters(self, loss: Loss = "vi", interval: float = 0.95) -> pd.DataFrame:
        """Each cluster's atom: in each draw, the median of its members' atoms."""
        return clusters.parameters(self.draws, loss, interval)

    def cluster_profiles(
        self, columns: list[str] | None = None, loss: Loss = "vi", interval: float = 0.95
    ) -> pd.DataFrame:
        """The mean of each column over each cluster's members, and whether it `differs`.

        The interval is that mean, give or take what chance would put between the overall mean and
        that of so many items, from so many units. It `differs` if that excludes the overall mean.
        The partition is taken as given. A subject counts with its first visit, and `items` counts
        the members that have a value.
        """
        return clusters.profiles(self.draws, columns, loss, interval)

    def distribution(
        self,
        at: TableLike | None = None,
        horizon: int = 0,
        interval: float = 0.95,
        response: str | None = None,
    ) -> Distribution:
        """The response's law by time, and `horizon` steps on. Or its law `at` a table's rows.

        Args:
            response: of several, by default the first.
        """
        return Distribution(self.draws, at, steps(horizon, 0), interval, response)

    def stick_law(
        self, previous: float, values: ArrayLike | None = None, interval: float = 0.95
    ) -> pd.DataFrame:
        """The CDF of a stick `xi[t]` given `xi[t-1] = previous`."""
        return distribution.stick_law(self.draws, previous, values, interval)

    def fitted(self, interval: float = 0.95) -> pd.DataFrame:
        """Each row's expected response, or its rate where the response is a count.

        Rows without a response are predicted. So are areas of a graph that have no rows, at every
        time, unless that needs covariates. Under a TrajectoryKernel it is the latent course.
        """
        if self.draws.model.kernel.follows_subjects:
            return courses.fitted(self.draws, self.draws.model, interval)
        return rows.fitted(self.draws, interval)

    def risk(
        self, threshold: float = 1.0, reference: float | None = None, interval: float = 0.95
    ) -> pd.DataFrame:
        """Smoothed rates, relative risks, and the probability that the risk exceeds `threshold`.

        Args:
            reference: the rate that has a risk of 1. By default each time's pooled, smoothed rate
                over the rows that have a count.
        """
        return rows.risk(self.draws, threshold, reference, interval)

    def forecast(
        self, horizon: int | None = None, table: TableLike | None = None, interval: float = 0.9
    ) -> pd.DataFrame:
        """Each unit's response, and a count's rate, for `horizon` steps after the data, or for one.

        It shows the covariates and exposures that it assumed. Where nothing in the model tells
        units apart, all share one forecast, and it has no unit. A `mean` or `sd` that the draws
        cannot estimate is left empty.

        Args:
            table: instead, the rows to forecast, with their covariates and any exposures. Each
                response has a row for each, in their order. For subjects, with a `horizon` as
                well, they are histories to go on from, as for `predict`.
        """
        ahead = steps(1 if horizon is None else horizon, 1)
        if not self.draws.model.kernel.follows_subjects:
            return forecast.forecast(self.draws, ahead, table, interval)
        if table is not None and horizon is None:
            return patients.forecast_rows(self.draws, table, interval)
        paths = self.predict(table, ahead, interval).quantiles
        return paths[paths.step > 0].reset_index(drop=True)

    def predict(
        self, table: TableLike | None = None, horizon: int = 1, interval: float = 0.9, seed: int = 0
    ) -> patients.Prediction:
        """Subjects' paths for `horizon` steps after their latest response.

        Args:
            table: new or known subjects, by default the fitted ones. Baseline covariates alone
                suffice. Rows after the latest response, with empty responses, give future dates and
                covariates. Without them, terms of time such as age go on, and others are held.
        """
        histories = patients.Histories.read(self.draws.model, table, steps(horizon, 0))
        return patients.predict(self.draws, histories, interval, seed)

    def progression(
        self,
        table: TableLike | None = None,
        *,
        response: str,
        change: float | None = None,
        below: float | None = None,
        above: float | None = None,
        horizon: int | None = None,
        span: float | None = None,
        since: Literal["first", "latest"] = "first",
    ) -> pd.DataFrame:
        """Subjects ranked by the probability that `response` changes by more than `change`.

        Under a TrajectoryKernel that is judged on the latent course, without the tests' noise.

        Args:
            table: as for `predict`.
            change: negative for a fall, measured `since` the first or the latest visit.
            below, above: instead of a change, a level to cross.
            horizon: how many steps to look ahead.
            span: or how long after the latest visit, in years if the times are dates. It is then
                cut into `horizon` steps, by default 10.

        Returns:
            The `probability` of that at some visit within the horizon; the same `within_k` steps,
            which is the distribution of the time until it happens; that time's median, in steps
            and in the data's units; the `latest_percentile` of the latest value in its forecast
            from earlier visits; and its `surprise`, the two-sided tail probability in bits.
        """
        if horizon is None and span is None:
            raise InputError(
                "Say how far to look ahead: a `span` of time, or a `horizon` of steps."
            )
        ahead, limit = steps(10 if horizon is None else horizon, 1), Limit.of(below, above)
        histories = patients.Histories.read(self.draws.model, table, ahead, span=span)
        return progression.progression(self.draws, histories, response, change, since, limit)

    def slopes(
        self,
        table: TableLike | None = None,
        *,
        response: str | None = None,
        below: float | None = None,
        above: float | None = None,
        by: str | None = None,
        interval: float = 0.95,
    ) -> pd.DataFrame:
        """Each subject's rate of change: that of its latent course from its first to latest visit.

        It is in units a year if the times are dates. A subject that has been followed for less
        than half a step has the rate that is expected up to its next visit.

        Args:
            table: as for `predict`.
            response: by default all.
            below, above: a rate. The table then has the `probability` of being beyond it.
            by: a column, or "cluster", for the mean rate of each group. `share` is then the
                expected share of its subjects who are beyond that rate.
        """
        return courses.slopes(self.draws, table, response, Limit.of(below, above), by, interval)

    def residuals(self) -> pd.DataFrame:
        """Each response's error in standard deviations, given its cluster and earlier visits.

        They are those of one posterior draw, and so are standard Normal if the model is right.
        """
        return courses.residuals(self.draws)

    def cluster_curves(self, loss: Loss = "vi", interval: float = 0.95) -> pd.DataFrame:
        """Each cluster's curve over the times that its members were seen, at average covariates."""
        return curves.curves(self.draws, loss, interval)

    def cluster_odds(self, loss: Loss = "vi", interval: float = 0.95) -> pd.DataFrame:
        """How each covariate of the weights changes the odds of belonging to each cluster.

        A number goes `from` its lower `to` its upper quartile, and a category from its first level
        to each other. The probabilities are averaged over the items' other covariates.
        """
        return odds.odds(self.draws, loss, interval)

    def replicate(self, draws: int = 20, prior: bool = False, seed: int = 0) -> pd.DataFrame:
        """The fitted rows simulated again, from the posterior or from the prior."""
        return scores.replicate(self.draws, draws, prior, seed)

    def score(self, table: TableLike, interval: float = 0.9) -> held_out.HeldOut:
        """MSE, CRPS, log score and coverage on rows that the fit did not see.

        A fitted subject is predicted from its fitted visits, and a new one from its first visit.
        """
        return held_out.score(self.draws, table, interval)
