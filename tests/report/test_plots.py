import sys
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from rstep import OptionError, RStepError, datasets, regsubsets, step
from rstep.report.plots import new_axes, plot_by_size, plot_grid, plot_path

matplotlib.use("Agg")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
CEMENT = datasets.load("cement")
PLOTS = {
    "grid": lambda data, **given: regsubsets("y ~ .", data, nvmax=None, method="forward").plot(**given),
    "size": lambda data, **given: regsubsets("y ~ .", data, nvmax=None, method="forward").plot_criterion(
        **given
    ),
    "path": lambda data, **given: step("y ~ .", data=data, k=50, trace=0).trace.plot(**given),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def words(texts):
    return [text.get_text() for text in texts]


def names_drawn(ax):
    ax.figure.canvas.draw()
    return [*ax.texts, *(text for each in (ax, *ax.child_axes) for text in each.get_xticklabels())]


def noise(names):
    values = np.random.default_rng(0).normal(size=(80, len(names) + 1))
    return pd.DataFrame(values, columns=[*names, "y"])


@pytest.mark.parametrize("scale", ["bic", "Cp", "adjr2", "aic", "aicc", "aicf", "raic", "r2", "rss"])
def test_the_grid_has_the_best_subset_at_the_top(scale):
    subsets = regsubsets("y ~ .", CEMENT, nbest=6, criterion="raic" if scale == "raic" else None)
    summary = subsets.summary()
    values = np.asarray({"r2": summary.rsq, "rss": summary.rss, **subsets.table()}[scale.lower()])
    order = np.argsort(-values if scale in ("adjr2", "aicf", "r2") else values)
    ax = subsets.plot(scale)
    cells = ax.images[0].get_array()
    assert ax.yaxis_inverted()
    assert (~cells.mask == summary.which.to_numpy()[order]).all()
    assert (np.diff(cells[:, 0]) > 0).all()
    assert list(map(float, words(ax.get_yticklabels()))) == pytest.approx(values[order], rel=0.01)
    assert words(ax.get_xticklabels()) == ["(Intercept)", "x1", "x2", "x3", "x4"]


def test_each_subset_is_labelled_at_its_point_and_no_labels_overlap():
    subsets = regsubsets("y ~ .", CEMENT, nbest=6)
    ax, table = subsets.plot_criterion("aicc"), subsets.table()
    ax.figure.canvas.draw()
    assert {text.get_text(): text.xy for text in ax.texts} == {
        row.variables.replace(",", ""): (row.size, row.aicc) for row in table.itertuples()
    }
    boxes = [text.get_bbox_patch().get_window_extent().padded(-1) for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert ax.lines[0].get_ydata().tolist() == table.groupby("size")["aicc"].min().tolist()
    assert ax.lines[-1].get_xdata().tolist() == [2]


def test_long_subsets_are_labelled_by_their_changes():
    a, b, c, d = (letter * 28 for letter in "abcd")
    ax = plot_by_size([1, 2, 3], np.array([3.0, 2, 1]), [[a], [a, b], [a, c, d]], "BIC", False, None)
    assert words(ax.child_axes[0].get_xticklabels()) == [f"+ {a}", f"+ {b}", f"+ {c} and 2 more"]


def test_the_path_has_each_move():
    fit = step("y ~ .", data=CEMENT, criterion="aicc", trace=0)
    ax = fit.trace.plot()
    assert words(ax.get_xticklabels()) == ["start", "- x3", "- x4"]
    assert ax.lines[0].get_ydata().tolist() == fit.anova["AICC"].tolist()
    assert ax.get_ylabel() == "AICC"


@pytest.mark.parametrize("plot", PLOTS)
def test_given_axes_are_used_and_returned(plot):
    ax = Figure().subplots()
    assert PLOTS[plot](CEMENT, ax=ax) is ax
    assert ax.has_data()
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize(
    "names", [["$x^$", "a_b"], [f"a long name with $x^$ in_it, no. {i}" for i in range(40)]]
)
def test_names_stay_text_and_inside_the_figure(plot, names):
    ax = PLOTS[plot](noise(names))
    texts = [
        text for text in names_drawn(ax) if "`" in text.get_text()
    ]  # As mathematics, $x^$ would not parse.
    assert len(texts) >= len(names) - 1
    for text in texts:
        assert not text.get_parse_math()
        assert all(ax.figure.bbox.contains(*corner) for corner in text.get_window_extent().corners())
    assert ax.bbox.height > 2 * ax.figure.dpi


def test_values_that_are_not_finite_go_on_the_edge():
    values, names = np.array([np.inf, 3, np.nan, -np.inf]), list("abcd")
    for ax in (
        plot_by_size([0, 1, 2, 3], values, names, "AIC", False, None),
        plot_path(names, values.tolist(), "AIC", None),
    ):
        assert set(names) <= set(words(names_drawn(ax)))
        edge = {line.get_marker(): line.get_xydata().tolist() for line in ax.lines[2:]}
        assert edge == {"^": [[0, 1]], "x": [[2, 0]], "v": [[3, 0]]}
    ax = plot_grid(pd.DataFrame(np.eye(4, dtype=bool), columns=names), values, "AIC", False, None)
    assert words(ax.get_yticklabels()) == ["-Inf", "3", "Inf", "NA"]


def test_a_criterion_that_is_nowhere_defined_still_draws():
    subsets = regsubsets("y ~ x1 + x2", CEMENT.head(4))
    assert words(subsets.plot("aicc").get_yticklabels()) == ["NA", "NA"]
    assert "x1 x2" in words(names_drawn(subsets.plot_criterion("aicc")))


def test_an_unknown_scale_is_refused():
    with pytest.raises(OptionError, match="must be one of"):
        regsubsets("y ~ .", CEMENT).plot("r3")


def test_without_matplotlib_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(RStepError, match="extra 'plot'") as caught:
        new_axes(None, 4, 3)
    assert isinstance(caught.value, ImportError)
