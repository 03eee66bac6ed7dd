import io
import re

import matplotlib


def words(figure):
    """The text that a figure shows."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    return re.findall(r">([^<>]+)</text>", svg.getvalue())


def test_the_report_is_self_contained_and_leads_with_the_verdict(result, tmp_path):
    page = result.report(tmp_path / "report.html").read_text()
    assert page.index("Can this fit be trusted?") < page.index("<h2>")
    assert page.count('src="data:image/png') == page.count("src=") >= 4
    assert "<script" not in page
    assert "converged" in result._repr_html_().lower()


def test_names_stay_text_in_figures(disease):
    names = ["<script>", "$x_1$", r"$\broken{$"]
    for figure in (disease.plot.forecast(units=names), disease.plot.coclustering()):
        assert {"&lt;script&gt;", *names[1:]} <= set(words(figure))
