"""Whole fits, from SciPy matrices to labels, beside the dense PyTorch form of each paper."""

import subprocess
import sys

import pytest

import fastgc
from fastgc.bench import dense


@pytest.mark.parametrize(
    ("method", "name", "variant"),
    [("SCGC", "cora", "released"), ("BTGF", "acm", "printed"), ("BTGF", "acm", "released")],
)
def test_fit(race, shared_data, method, name, variant):
    stored = fastgc.read(shared_data / f"{name}.npz")
    matrices = {title: relation.to_scipy() for title, relation in stored.relations.items()}
    model = getattr(fastgc, method).preset(name, variant=variant, random_state=0, device="cpu")
    peer = dense.fit_scgc if method == "SCGC" else dense.fit_btgf
    results = race(
        lambda: model.fit_predict(matrices, features=stored.features),
        lambda: peer(fastgc.Graph(matrices, stored.features), model),
        rounds=1,
        target=4,
    )
    # Their random starts differ. The tests show that from one start they agree step for step.
    assert [len(set(labels)) for labels in results] == [model.n_clusters] * 2


PEAK = """
import resource, sys, fastgc
path, method, variant = sys.argv[1:]
getattr(fastgc, method)(5, variant=variant, epochs=3, device="cpu").fit(fastgc.read(path))
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""


@pytest.mark.parametrize("variant", ["stable", "released"])
@pytest.mark.parametrize("method", ["SCGC", "BTGF"])
def test_peak_memory(shared_data, method, variant):
    """Of a whole process. An epoch allocates nothing that lasts, so three show the peak."""
    command = [sys.executable, "-c", PEAK, shared_data / "coauthor_physics.npz", method, variant]
    gibibytes = float(subprocess.run(command, capture_output=True, check=True).stdout)
    print(f"{method} {variant}: {gibibytes:.2f} GiB")
    assert gibibytes < 4
