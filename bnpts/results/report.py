"""One self-contained HTML page, which leads with whether the fit can be trusted."""

import base64
from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from bnpts.results.plots.canvas import Picture, per_exposure, rounded
from bnpts.results.rows import row_kernel
from bnpts.results.scores import FEWEST_DRAWS

if TYPE_CHECKING:
    from bnpts.results.result import Result

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
img { max-width: 100% }
.table { overflow-x: auto; margin: .8rem 0 }
table { border-collapse: collapse; font-size: 13.5px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #eee }
th:first-child, td:first-child { text-align: left }
.verdict { padding: .8rem 1rem; border-left: 6px solid #b3261e; background: #fdeceb }
.verdict.good { border-color: #2e7d32; background: #edf7ed }
"""
MOST_ROWS = 60


def page(result: "Result", geojson: object) -> str:
    title = escape(f"A mixture model of {', '.join(result.model.kernel.responses)}")
    answer = "Yes." if result.converged else "No." if "NOT" in result.verdict else "Not yet."
    verdict = f"<b>Can this fit be trusted? {answer}</b> {escape(result.verdict)}"
    body = "\n".join([*_findings(result, geojson), *_workings(result)])
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f'<meta name="viewport" content="width=device-width"><style>{STYLE}</style><h1>{title}</h1>'
        f'<p class="verdict{" good" * result.converged}">{verdict}</p>{body}</html>'
    )


def _findings(result: "Result", geojson: object) -> Iterator[str]:
    model, panel, plot = result.model, result.model.panel, result.plot
    yield _paragraph(". ".join(note[0].upper() + note[1:] for note in model.notes()) + ".")
    if model.kernel.follows_subjects:
        longest = model.rows.units("").value_counts().index[0]
        yield from ["<h2>A subject's path</h2>", _image(plot.patient(longest), "A predicted path")]
    else:
        if row_kernel(model).counts_events:
            risk = result.risk()
            risk = risk if panel.time is None else risk[risk[panel.time] == risk[panel.time].max()]
            yield from [
                "<h2>Risk</h2>",
                _paragraph("The highest risks at the last time, relative to its pooled rate."),
            ]
            factor, top = (
                per_exposure(risk.rate),
                risk[~risk.censored].nlargest(10, "relative_risk"),
            )
            words = {"relative_risk_lower": "2.5%", "relative_risk_upper": "97.5%"}
            words |= {"rate": f"rate per {factor:,.0f}", "exceedance": "P(risk > 1)"}
            top = top.assign(rate=top.rate * factor).drop(
                columns=["observed", "censored", "rate_lower", "rate_upper"]
            )
            yield _table(top.rename(columns=words))
            if geojson is not None:
                yield _image(plot.risk_map(geojson), "A map of relative risk")
        else:
            yield from [
                "<h2>Distribution</h2>",
                *(
                    _image(plot.densities(response=name), "The fitted density")
                    for name in model.kernel.responses
                ),
            ]
        if model.by_unit and len(panel.timeline) > 1:
            yield from ["<h2>Forecast</h2>", _image(plot.forecast(), "Forecasts")]

    parameters = result.cluster_parameters()
    yield "<h2>Clusters</h2>"
    yield _paragraph("The best single partition in the posterior, with means and 95% intervals:")
    words = parameters.apply(
        lambda row: f"{row['mean']:.3g} ({row.lower:.3g} to {row.upper:.3g})", axis=1
    )
    wide = parameters.assign(words=words).pivot(
        index=["cluster", "items"], columns="parameter", values="words"
    )
    yield _table(wide.rename_axis(columns=None).reset_index())
    if parameters.cluster.max() > 1:
        keys = model.item_keys()
        if keys.shape[1] == 2 and keys[panel.unit].duplicated().any():
            yield _image(plot.flows(), "Flows between clusters")
        yield _image(plot.coclustering(), "Co-clustering probabilities")
        if model.covariates:
            yield _image(
                plot.profiles([*model.covariates, *model.kernel.responses]), "Covariates by cluster"
            )


def _workings(result: "Result") -> Iterator[str]:
    yield from ["<h2>Parameters</h2>", _image(result.plot.posterior(), "Posterior distributions")]
    yield _table(
        result.summary()
        .round({"ess": 0})
        .rename(columns={"lower": "2.5%", "upper": "97.5%"})
        .reset_index()
    )
    yield from ["<h2>Chains</h2>", _image(result.plot.traces(), "Traces")]
    if len(result.draws) >= FEWEST_DRAWS:
        yield from ["<h2>Predictive scores</h2>", _table(result.scores().reset_index())]
        yield _paragraph(
            "Unreliable items have a Pareto k over 0.7. Where there are many, use a back-test."
        )
    yield from [
        "<h2>Priors and settings</h2>",
        _table(pd.DataFrame(result.priors.items(), columns=["parameter", "prior"])),
    ]
    yield _paragraph(
        ", ".join(
            f"{k} {v}" for k, v in vars(result.settings).items() if k != "steps" and v is not None
        )
    )


def _paragraph(words: str) -> str:
    return f"<p>{escape(words)}</p>"


def _table(table: pd.DataFrame) -> str:
    rest = _paragraph(f"And {len(table) - MOST_ROWS:,} more rows.") * (len(table) > MOST_ROWS)
    rows = table.head(MOST_ROWS).to_html(index=False, border=0, float_format=rounded)
    return f'<div class="table">{rows}</div>{rest}'


def _image(figure: Picture, description: str) -> str:
    data = base64.b64encode(figure._repr_png_()).decode()
    return f'<p><img alt="{description}" src="data:image/png;base64,{data}"></p>'
