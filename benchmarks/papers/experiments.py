"""The papers' experiments, as parameters on top of a preset, with the published figures."""

from dataclasses import dataclass, field
from typing import Any

SCORES = ("acc", "nmi", "ari", "f1")
SETS = {
    "SCGC": ("bat", "eat", "uat", "cora", "citeseer", "amap"),
    "BTGF": ("acm", "aminer"),
}
METHOD_OF = {name: method for method, names in SETS.items() for name in names}
TITLES = {name: name.upper() for name in METHOD_OF} | {
    "cora": "Cora",
    "citeseer": "Citeseer",
    "aminer": "AMiner",
}

# SCGC's Table III (means of 10 seeds) and BTGF's Table 2 (one seed), in the order of SCORES.
PUBLISHED = {
    "bat": (77.97, 52.91, 50.64, 78.03),
    "eat": (57.94, 33.91, 27.51, 57.96),
    "uat": (56.58, 28.07, 24.80, 55.52),
    "cora": (73.88, 56.10, 51.79, 70.81),
    "citeseer": (71.02, 45.25, 46.29, 64.80),
    "amap": (77.48, 67.67, 58.48, 72.22),
    "acm": (93.22, 75.80, 80.85, 93.31),
    "aminer": (73.08, 36.03, 52.33, 54.08),
}


@dataclass(frozen=True)
class Experiment:
    method: str
    arms: dict[str, dict[str, Any]]
    """What is compared, by its label. All keys but "rounded" are parameters of the estimator."""
    published: dict[str, tuple[float | None, ...]] = field(default_factory=dict)
    """For each set, the ACC of each arm."""
    is_sweep: bool = False


def _sweep(method: str, name: str, values: list[float]) -> Experiment:
    return Experiment(method, {f"{name}={v:g}": {name: v} for v in values}, is_sweep=True)


def _one_at_a_time(method: str, *changes: dict[str, Any]) -> Experiment:
    """The released program, with each of its differences from the paper undone, and then all."""
    arms = {", ".join(f"`{k}={v!r}`" for k, v in each.items()): each for each in changes}
    return Experiment(method, {"released": {}} | arms | {"printed": {"variant": "printed"}})


_PLAIN = {"shared_encoders": True, "noise": 0.0}
_ORDERS, _GAMMAS = [1, 2, 3, 4, 5], [0.1, 1.0, 10.0, 100.0, 1000.0]

EXPERIMENTS = {
    "scgc": Experiment("SCGC", {"SCGC": {}}),
    "btgf": Experiment("BTGF", {"BTGF": {}}),
    "scgc-variants": _one_at_a_time("SCGC", {"running_sum": False}, {"bias": False}),
    "scgc-modules": Experiment(
        "SCGC",
        {
            "neither": {"steps": 0, "layers": 0},
            "filter alone": {"layers": 0},
            "contrast alone": {"steps": 0},
            "both": {},
        },
        {
            "bat": (40.23, 56.11, 70.46, 77.97),
            "eat": (32.23, 51.03, 53.86, 57.94),
            "uat": (42.47, 39.79, 46.45, 56.58),
            "cora": (33.80, 56.42, 57.81, 73.88),
            "citeseer": (39.32, 57.48, 65.59, 71.02),
            "amap": (27.22, 29.58, 45.32, 77.48),
        },
    ),
    "scgc-views": Experiment(
        "SCGC",
        {
            "shared, no noise": _PLAIN,
            "shared, noise": {"shared_encoders": True},
            "separate, no noise": {"noise": 0.0},
            "separate, noise": {},
        },
    ),
    "scgc-augmentations": Experiment(
        "SCGC",
        {
            "drop edges": _PLAIN | {"augmentation": "drop_edges"},
            "add edges": _PLAIN | {"augmentation": "add_edges"},
            "diffusion": _PLAIN | {"augmentation": "diffusion"},
            "SCGC's own": {},
        },
        {
            "bat": (57.25, 67.63, 69.01, 77.94),
            "eat": (51.03, 57.37, 54.74, 57.94),
            "uat": (51.54, 53.61, 55.13, 56.58),
            "cora": (72.03, 72.02, 72.94, 73.88),
            "citeseer": (67.74, 68.31, 68.15, 71.02),
            "amap": (76.94, 76.78, 77.15, 77.48),
        },
    ),
    "scgc-steps": _sweep("SCGC", "steps", [1, 2, 3, 4, 5]),
    "scgc-noise": _sweep("SCGC", "noise", [0.001, 0.01, 0.1, 1.0, 10.0]),
    "scgc-layers": _sweep("SCGC", "layers", [0, 1, 2, 3]),
    "btgf-variants": _one_at_a_time(
        "BTGF",
        {"smooth_steps": 0},
        {"loops": "one"},
        {"bias": False},
        {"standardize": False},
        {"ordered_pairs": True},
        {"reduction": "sum"},
        {"view_reduction": "mean"},
        {"cluster_each_view": False},
        {"cluster_loss": "kl"},
        {"cluster_loss": "kl", "fresh_centers": False},
    ),
    "btgf-rounding": Experiment("BTGF", {"exact": {}, "float32": {"rounded": True}}),
    "btgf-losses": Experiment(
        "BTGF",
        {
            "all three": {},
            "no decorrelation": {"decorrelation_weight": 0.0},
            "no reconstruction": {"reconstruction_weight": 0.0},
            "no clustering": {"clustering_weight": 0.0},
        },
        {"acm": (93.22, 91.21, 92.96, None), "aminer": (73.08, 68.17, 55.06, None)},
    ),
    "btgf-filters": Experiment(
        "BTGF",
        {
            "learned": {},
            "mix-pass": {"filter": "mix_pass", "order": 2},
            "low-pass": {"filter": "low_pass", "order": 2},
            "none": {"filter": "none"},
        },
        {"acm": (93.22, 92.50, 90.88, 87.07), "aminer": (73.08, 57.16, 71.16, 33.26)},
    ),
    "btgf-order": _sweep("BTGF", "order", _ORDERS),
    "btgf-gamma": _sweep("BTGF", "gamma", _GAMMAS),
    # What the authors' program calls k, and sweeps, is smooth_steps.
    "btgf-smoothing": _sweep("BTGF", "smooth_steps", _ORDERS),
    "btgf-grid": Experiment(
        "BTGF",
        {f"order={k}, gamma={g:g}": {"order": k, "gamma": g} for k in _ORDERS for g in _GAMMAS},
    ),
}
