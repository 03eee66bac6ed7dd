"""Disease mapping with the published priors, on a CDC WONDER export or on North Carolina SIDS.

    python -m experiments.disease
    python -m experiments.disease EXPORT GRAPH UNIT [COUNT]    # by Year, with Population

The SIDS counts of 1974-78 and 1979-84 are from Cressie (1993), as shipped with PySAL's libpysal.
"""

import pandas as pd
from torch.distributions import Normal, Uniform

import bnpts
from bnpts import AR1, BetaPIT, LatentSticks, LerouxCAR, Mixture, PoissonKernel
from experiments.output import Study


def sids() -> tuple[pd.DataFrame, object, object]:
    """The table, the graph and the outlines."""
    import geopandas
    import libpysal

    counties = geopandas.read_file(libpysal.examples.get_path("sids2.shp"))
    periods = [
        counties[["NAME", f"SID{year}", f"BIR{year}"]]
        .set_axis(["county", "Count", "Population"], axis=1)
        .assign(Year=1900 + year)
        for year in (74, 79)
    ]
    graph = libpysal.examples.get_path("sids2.gal"), counties[["FIPS", "NAME"]]
    return pd.concat(periods, ignore_index=True), graph, counties


def main(study: Study) -> None:
    if study.inputs:
        table, graph, unit, count = (*study.inputs, "Count")[:4]
        areas = outlines = None
    else:
        (table, (graph, areas), outlines), unit, count = sids(), "county", "Count"
    kernel = PoissonKernel(count, exposure="Population", base=Normal(0.0, 10**0.5))
    spatial = LerouxCAR(graph, Uniform(0.0, 10.0), areas=areas)
    model = Mixture(LatentSticks(AR1(), BetaPIT()), kernel, [spatial])
    result = bnpts.fit(model, table, unit=unit, time="Year", **study.settings(None))
    study.table("summary", result.summary())
    study.table("clusters", result.cluster_parameters())
    risk = result.risk().query("Year == Year.max()")
    study.table(
        "highest_risks", risk.nlargest(5, "relative_risk").filter(regex=f"{unit}|risk|exceed")
    )
    study.figure("posterior", result.plot.posterior())
    study.figure("coclustering", result.plot.coclustering())
    if outlines is not None:
        study.figure("risk", result.plot.risk_map(outlines))


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
