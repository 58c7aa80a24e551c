"""The losses of training, and the score of each number of clusters."""

from typing import Any

from fastgc.io.arguments import fitted
from fastgc.plots.canvas import Figure, new_figure, open_axes


def training(model: Any) -> Figure:
    """SCGC's or BTGF's loss at each epoch, and each of its terms on a scale of its own."""
    history = dict(fitted(model, "history_"))
    epochs = len(history["loss"])
    if not epochs:
        raise ValueError("This model was not trained. Fit it with one epoch or more.")
    if len(history) == 2:  # The only term is the loss itself.
        history = {"loss": history["loss"]}
    figure = new_figure(6.4, max(4.0, 1.5 * len(history)))
    panels = figure.subplots(len(history), sharex=True, squeeze=False)[:, 0]
    for axes, (name, values) in zip(panels, history.items(), strict=True):
        axes.plot(values, "k" if name == "loss" else "C0", marker="." if epochs <= 30 else "")
        axes.ticklabel_format(axis="y", useOffset=False)
        open_axes(axes, ylabel=name.replace("_", " ").capitalize())
    panels[0].set_title(f"The training of {type(model).__name__}")
    panels[-1].set_xlabel("Epoch")
    panels[-1].locator_params(axis="x", integer=True, min_n_ticks=1)
    figure.align_ylabels()
    return figure


def score_by_k(model: Any) -> Figure:
    """FastGC's score for each number of clusters that it tried, with its choice marked."""
    scores, chosen = dict(sorted(fitted(model, "scores_").items())), model.n_clusters_
    figure = new_figure(6.4, 4.0)
    axes = figure.subplots()
    axes.plot(list(scores), list(scores.values()), "o-")
    axes.axvline(chosen, color="C1", linestyle="--", zorder=1, label=f"Chosen: {chosen}")
    open_axes(axes, title="The score against k", xlabel="Number of clusters", ylabel="Score")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.legend(frameon=False)
    return figure
