"""Plots of dev Smatch against each swept setting and against the epoch."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hcl_amr_dist.sweep.results import PointResult, Trial, collect_trials, find_best_trial
from hcl_amr_dist.sweep.schema import Range
from hcl_amr_dist.sweep.space import Sweep, has_effect

_FINISHED_COLOR = "#2563eb"
_STOPPED_COLOR = "#6b7280"
_BEST_COLOR = "#d97706"
_STYLE_BY_LABEL: dict[str, dict[str, Any]] = {
    "finished": {"marker": "o", "color": _FINISHED_COLOR, "alpha": 0.7},
    "stopped early": {"marker": "o", "color": _STOPPED_COLOR, "fillstyle": "none"},
    "best": {"marker": "*", "color": _BEST_COLOR, "markersize": 15},
    "mean of finished": {"marker": "_", "color": _FINISHED_COLOR, "markersize": 20},
}


def save_figure(sweep: Sweep, point_results: Sequence[PointResult], path: Path) -> None:
    """Save one panel per swept key, followed by a panel of learning curves."""
    with rc_context({"text.parse_math": False}):  # A `$` in a path is not TeX.
        _build_figure(sweep, point_results).savefig(path, dpi=120)


def _build_figure(sweep: Sweep, point_results: Sequence[PointResult]) -> Figure:
    panel_count = len(sweep.axes) + 1
    column_count = 2 if panel_count == 4 else min(panel_count, 3)
    row_count = math.ceil(panel_count / column_count)
    figure = Figure((max(4.2 * column_count, 6), 3.2 * row_count + 0.5), layout="constrained")
    for panel_number, key in enumerate([*sweep.axes, None], 1):
        panel = figure.add_subplot(row_count, column_count, panel_number)
        if key:
            _plot_scores_by_setting(panel, sweep, point_results, key)
        else:
            _plot_learning_curves(panel, point_results)
        panel.set_ylabel("dev Smatch")
        panel.grid(axis="y", alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
    handles = [Line2D([], [], linestyle="", label=label, **style) for label, style in _STYLE_BY_LABEL.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _plot_scores_by_setting(
    panel: Axes, sweep: Sweep, point_results: Sequence[PointResult], key: str
) -> None:
    axis = sweep.axes[key]
    best_trial = find_best_trial(point_results)
    point_results = [result for result in point_results if has_effect(key, result.settings[key])]
    for result in point_results:
        for trial in result.trials:
            if trial.dev_smatch is not None:
                panel.plot(result.point[key], 100 * trial.dev_smatch, **_select_style(trial, best_trial))
    panel.set_xlabel(key)
    if isinstance(axis, Range):
        if axis.log:
            panel.set_xscale("log")
            panel.xaxis.set_major_formatter("{x:g}")
            panel.xaxis.set_minor_formatter("{x:g}" if axis.max < 8 * axis.min else "")
        return
    for index in range(len(axis)):
        trials = collect_trials([result for result in point_results if result.point[key] == index])
        scores = [trial.dev_smatch or 0 for trial in trials if trial.status == "finished"]
        if scores:
            panel.plot(index, 100 * fmean(scores), **_STYLE_BY_LABEL["mean of finished"])
    labels = [textwrap.fill(str(value)[-48:], 24) for value in axis]
    rotation, alignment = (35, "right") if sum(map(len, labels)) > 30 else (0, "center")
    panel.set_xticks(range(len(axis)), labels, rotation=rotation, ha=alignment)
    panel.set_xlim(-0.5, len(axis) - 0.5)


def _plot_learning_curves(panel: Axes, point_results: Sequence[PointResult]) -> None:
    best_trial = find_best_trial(point_results)
    for trial in collect_trials(point_results):
        if trial.dev_history:
            epochs, scores = zip(*trial.dev_history, strict=True)
            color = _select_style(trial, best_trial)["color"]
            panel.plot(epochs, [100 * score for score in scores], marker=".", color=color, alpha=0.8)
    panel.set_xlabel("epochs after the curriculum")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))


def _select_style(trial: Trial, best_trial: Trial) -> dict[str, Any]:
    if trial is best_trial:
        return _STYLE_BY_LABEL["best"]
    return _STYLE_BY_LABEL["finished" if trial.status == "finished" else "stopped early"]
