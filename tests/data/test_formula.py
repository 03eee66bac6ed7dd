import copy
import pickle
import sys
from contextlib import suppress

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnpts import InputError
from bnpts.data.formula import Design, required_columns
from bnpts.data.panel import Panel

RNG = np.random.default_rng(0)
FLAGS = [f"v{i}" for i in range(20)]
TABLE = pd.DataFrame(
    {
        "x": RNG.uniform(1, 5, 30),
        "z": RNG.normal(size=30),
        "k": [1.0, 2, 3] * 10,
        "g": list("aabbcc") * 5,
        "x y": RNG.uniform(1, 2, 30),
    }
    | {name: RNG.choice(["p", "q"], 30) for name in FLAGS}
)
PANEL = Panel.read(TABLE)
X, Z = TABLE.x, TABLE.z


def panel(**columns):
    return Panel.read(pd.DataFrame(columns))


@pytest.mark.parametrize(
    "formula",
    [
        "x*g - 1 + 2:z",
        "0 + g/x + z %in% v0",
        "(x + z + g + v0)**3 - x:z",
        "(x:z + g + k)^4",
        "`x y` + np.log(`x y`) + Q('x y'):g + {x + 1}",
        "I((x > 2) & (z < 0)) + I(g == 'a') + abs(z) + np.maximum(z, 0) + I(x / 10**30)",
        "C(k):x + C(g, contr.treatment('b')) + C(v0, contr.sum) + C(v1, Sum())",
        "C(g, levels=['c', 'b', 'a']) + C(k, {'trend': [-1, 0, 1]}) + hashed(v0, levels=3)",
        "bs(x, df=4):g + bs(log(x), knots=np.log([2, 3])) + cr(z, df=3, constraints='center')",
        "poly(x, 2):poly(z, 2, raw=True) + poly(k, 2)[:, 1] + center(bs(x, df=4)) + scale(x)",
    ],
)
def test_terms_and_their_names_are_formulaics(formula):
    expected = formulaic.model_matrix(formula, TABLE, context={})
    design = pickle.loads(pickle.dumps(copy.deepcopy(Design.learn(formula, PANEL))))
    assert design.terms == list(expected.columns)
    np.testing.assert_array_equal(design.matrix(PANEL.rows(np.arange(4))), expected[:4])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("np.sin(2 * np.pi * x / 12)", np.sin(np.pi * X / 6)),
        ("I(np.e ** z)", np.exp(Z)),
        ("sqrt(x)", X**0.5),
        ("I((x > 4) | ~(z > 0))", (X > 4) | (Z <= 0)),
        ("I(2 < x <= 4 and not z > 0)", X.between(2, 4) & (Z <= 0)),
        ("I(g in ['a', 'c'])", TABLE.g != "b"),
        ("np.where(g == 'a', x, 0)", X * (TABLE.g == "a")),
        ("I('old' if x > 3 else 'mid')", X > 3),
        ("np.clip(np.round(z, 1), 0, 1)", Z.round(1).clip(0, 1)),
        ("C(v0, Sum)", np.where(TABLE.v0 == "p", 1, -1)),
        ("I((x - np.mean(x)) / max(x))", (X - X.mean()) / X.max()),
        ("I(x > np.quantile(x, 0.4))", X.gt(X.quantile(0.4))),
        ("I(x - x[0])", X - X[0]),
    ],
)
def test_arithmetic_keeps_the_summaries_of_the_fit(formula, expected):
    design = Design.learn(formula, PANEL, implicit_intercept=False)
    found = design.matrix(PANEL.rows(np.arange(3, 9)))
    np.testing.assert_allclose(found, np.asarray(expected, float)[3:9, None])


@pytest.mark.parametrize("name", ["scale", "np", "a~b", "a|b", "~", "it's", "open('f', 'w')"])
def test_any_name_is_only_a_column(name):
    design = Design.learn(f"scale(k) + `{name}`", panel(k=[1, 2], **{name: [3, 5]}))
    assert design.matrix(panel(k=[1], **{name: [7]}))[0, -1] == 7


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Q(x)", "name in quotes"),
        ("y ~ x", "no '~'"),
        ("I(x^2)", r"written x\*\*2"),
        ("lag(x)", "Compute anything else as a column"),
        ("np.add(x, 1, z)", "no options"),
        ("np.add(x, 1, out=z)", "no options"),
        ("max(x, 0)", "too many"),
        ("scale(x, _state={})", "may use only"),
        ("I(9**9**9)", "range"),
        ("I('a' * 10**10)", "takes numbers"),
        ("I([1] * 10**10)", "takes numbers"),
        ("I(np.where(x > 2, 'a', 'b') * 10**10)", "takes numbers"),
        ("np.power(10**30, 10**10)", "not finite"),
        ("np.left_shift(10**30, 10**10)", "not supported"),
        ("I(1 << 10**10)", "may use only"),
        ("I(x + poly(x, 1))", "row by row"),
        ("scale(poly(x, 1), center=x)", "row by row"),
        ("poly(x, 10**6)", "`degree` of at most"),
        ("bs(x, 10**7)", "`df` of at most"),
        ("bs(bs(x, df=400), df=400)", "single column"),
        ("hashed(g, 10**9)", "`levels` of at most"),
        ("np.round(x, -10**9)", "`decimals` of at most"),
        ("C(x * 2)", "Is it an id"),
        ("poly(x, 30):poly(z, 30)", "900 terms"),
        ("bs(x, df=300) + bs(z, df=300)", "over 500 terms"),
        ("*".join(FLAGS[:16]), "over 500 terms"),
        (f"({'+'.join(FLAGS)})**9", "over 500 terms"),
        (":".join(FLAGS), "1,048,576 terms"),
        ("/".join(FLAGS), "limit is 500"),
        (" %in% ".join(FLAGS), "limit is 500"),
        pytest.param(f"I({'-' * 20_000}x)", "nested too deeply", id="deep"),
        pytest.param("x + " * 20_000 + "x", "50,000 characters", id="long"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(InputError, match=message):
        Design.learn(formula, PANEL).matrix(PANEL)


def test_a_power_stops_once_it_has_every_interaction():
    assert Design.learn("(x + z)**999999999", PANEL).terms == ["Intercept", "x", "z", "x:z"]


@pytest.mark.parametrize(
    "formula",
    ["C(np.floor(x))", "C(x > 5)", "C(`x y`)", "C(Q('x y'), Sum)", "x:C(x // 2)", "{C(x)}",
     "np.where(x > 5, 'high', 'low')", "C(x, levels=[1, 2, 9])"],
)  # fmt: skip
def test_an_unseen_level_of_any_expression_is_refused(formula):
    design = Design.learn(formula, panel(x=[1, 2], **{"x y": [1, 2]}))
    with pytest.raises(InputError, match="a category that the fit did not see in row 1"):
        design.matrix(panel(x=[1, 9], **{"x y": [1, 9]}))


def test_levels_must_cover_the_column():
    with pytest.raises(InputError, match=r"not among its `levels` .*\('c'\)"):
        Design.learn("C(g, levels=['a', 'b'])", PANEL)


@pytest.mark.parametrize("mark", ["NA", "N/A", ".", "null", "None", "#N/A"])
@pytest.mark.parametrize("formula", ["g", "C(g)", "I(g == 'low')"])
def test_a_missing_mark_is_no_category(formula, mark):
    marked = panel(g=["low", mark, "high"])
    with pytest.raises(InputError, match=r"marked as missing in row 1 .*rename it"):
        Design.learn(formula, marked)
    with pytest.raises(InputError, match="marked as missing"):
        Design.learn(formula, panel(g=["low", "high"])).matrix(marked)


def test_a_categorical_is_taken_at_its_word():
    design = Design.learn("g", panel(g=pd.Categorical(["None", "NA", "5%"], ["None", "NA", "5%"])))
    assert design.terms == ["Intercept", "g[T.NA]", "g[T.5%]"]
    assert design.matrix(panel(g=["NA", "None"])).tolist() == [[1, 1, 0], [1, 0, 0]]


class Watch:
    """Python's audit events that show a formula's text being run, or a file being opened."""

    def __init__(self):
        self.events = None
        sys.addaudithook(self.hear)

    def hear(self, event, arguments):
        if self.events is None or event not in ("exec", "open"):
            return
        target = arguments[0]
        if "marker" in str(target) or getattr(target, "co_filename", None) == "":
            self.events.append(event)

    def during(self, action):
        self.events = []
        with suppress(InputError):
            action()
        heard, self.events = self.events, None
        return heard


@pytest.fixture(scope="module")
def watch():
    return Watch()


def test_the_watch_sees_formulaic_evaluate(watch):
    assert "exec" in watch.during(lambda: formulaic.model_matrix("log(x)", TABLE))


LEAVES = ["x", "g", "2", "10**10", "'a'", "None", "np.pi", "np", "`x y`", "`~`", "'`'", """'`"'""",
          """'"`'""", "contr.sum", "__builtins__", "open(MARK, 'w')", "x.to_csv(MARK)",
          "np.save(MARK, x)", "Q('x')"]  # fmt: skip
SHAPES = ["I(A)", "{A}", "(A, B)", "[A, B]", "A + B", "A * B", "A ** B", "A:B", "A ~ B", "A[B]",
          "A(B)", "A.__class__", "`A`", '"A"', 'f"{A}"', "Q(A)", "C(A, B)", "bs(A, B)",
          "np.add(A, B)", "scale(A, _context=B)", "hashed(A, 2, hash_func=B)", "poly(A, B)",
          "np.where(x > 2, A, B)",
          "A if B else x", "A in B", "lambda: A", "[A for x in B]", "(x := A)", "A # B\n",
          """I(x + 0*(('`"', A, '"`') is None))"""]  # fmt: skip


def fill(shape, first, second):
    return shape.translate({ord("A"): first, ord("B"): second})


CODE = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(fill, st.sampled_from(SHAPES), inner, inner),
    max_leaves=5,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(CODE, st.sampled_from(["A", "I(A)", "{A}", "I(A) + `~`", "1 + `x` + A + `z`"]))
def test_no_formula_runs_code_or_crashes(watch, tmp_path_factory, code, frame):
    marker = tmp_path_factory.getbasetemp() / "marker"
    formula = fill(frame, code, "").replace("MARK", repr(str(marker)))
    assert not watch.during(lambda: Design.learn(formula, PANEL).matrix(PANEL))
    assert not list(marker.parent.glob("marker*"))


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text("xgIQC01 .,+-*/:^%~|`'\"\\()[]{}\n\0", max_size=12))
def test_any_text_is_read_or_refused(watch, text):
    assert not watch.during(lambda: (required_columns(text), Design.learn(text, PANEL)))
