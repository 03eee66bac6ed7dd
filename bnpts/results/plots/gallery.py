"""`result.plot`."""

from dataclasses import dataclass

from bnpts.data.reading import TableLike
from bnpts.errors import InputError
from bnpts.results.inference import Inference
from bnpts.results.plots import chains, clusters, maps, responses, subjects
from bnpts.results.plots.canvas import Picture
from bnpts.results.selection import among, label


@dataclass(frozen=True)
class Plots:
    """Each method returns a matplotlib figure, to show or to `savefig`."""

    result: Inference

    def traces(self) -> Picture:
        """The first eight chains, for the twelve quantities with the worst R-hat."""
        return chains.traces(self.result.quantities(), self.result.diagnosis)

    def posterior(self, *names: str) -> Picture:
        """Posterior distributions. By default of the scalars, such as psi and rho."""
        scalars = [v.name for v in self.result.model.variables() if v.monitored and not v.axes]
        return chains.marginals(self.result.quantities(*names or scalars))

    def densities(self, horizon: int = 0, response: str | None = None) -> Picture:
        """The response's density at up to twelve times, the last `horizon` steps after the data."""
        return responses.densities(self.result, horizon, response)

    def coclustering(self, time: object = None) -> Picture:
        """A heat map of up to 400 items at one time, by default the last."""
        keys, panel = self.result.model.item_keys(), self.result.model.items
        if time is None and panel.time in keys:
            time = keys[panel.time].max()
        return clusters.coclustering(self.result.draws, time)

    def flows(self) -> Picture:
        """How units pass between clusters from one time to the next."""
        return clusters.flows(self.result.draws)

    def profiles(self, columns: list[str] | None = None) -> Picture:
        """The twelve covariates that differ most between clusters."""
        return clusters.profiles(self.result.cluster_profiles(columns))

    def forecast(
        self, horizon: int = 3, units: list[object] | None = None, response: str | None = None
    ) -> Picture:
        """Forecast fans, by default for six units from the lowest to the highest."""
        return responses.fans(self.result, horizon, units, response)

    def patient(
        self, unit: object = None, table: TableLike | None = None, horizon: int = 5
    ) -> Picture:
        """The visits and predicted path of a fitted subject, or of one in `table`."""
        return subjects.patient(self.result, unit, table, horizon)

    def curves(self) -> Picture:
        """The largest clusters' curves, over the visits of up to 300 subjects."""
        return subjects.curves(self.result)

    def residuals(self) -> Picture:
        """Standardised one-step errors against their forecast, against time, and as a QQ plot."""
        return subjects.residuals(self.result)

    def risk_map(self, geojson: object, time: object = None, key: str | None = None) -> Picture:
        """Risk at one time, by default the last. Areas whose count is suppressed are hatched.

        Args:
            geojson: the areas' outlines, as a path, dict or GeoDataFrame.
            key: the property that holds the areas' ids, or "id" for the features' own. It can be
                left out where only one matches, and is more than a running number.
        """
        model, risk = self.result.model, self.result.risk()
        panel, title = model.panel, f"Risk of {model.kernel.responses[0]}"
        panel.units("A risk map")
        if panel.time is not None:
            times = risk[panel.time]
            risk = risk[among(times, times.max() if time is None else time, "time")]
            title += f", {label(risk[panel.time].iloc[0])}"
        elif time is not None:
            raise InputError("The data have no times, so leave `time` out.")
        return maps.risk_map(risk, str(panel.unit), geojson, key, title)
