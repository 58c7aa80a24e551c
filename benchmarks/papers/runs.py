"""Single fits, each kept in a file of its own so that work is resumed and shared."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch

import fastgc
from benchmarks.papers.bounds import loss_and_bounds
from benchmarks.papers.experiments import METHOD_OF, SETS, Experiment
from benchmarks.papers.picking import Picker
from benchmarks.papers.rounding import RoundedBTGF, relative_errors
from fastgc.io.atomic import replacing
from fastgc.models.trained import Checkpoint

BOUNDS_EVERY = 10
KINDS = ("picked", "free")

Record = dict[str, Any]


def percentages(records: list[Record], kind: str, score: str = "acc") -> np.ndarray:
    return 100 * np.array([record[kind][score] for record in records])


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_text(json.dumps(value))


class Runs:
    """The fits in one folder. `common` holds parameters that all of them take."""

    def __init__(self, folder: Path, **common: Any) -> None:
        self._folder, self._common = folder, common

    def model(self, name: str, arm: dict[str, Any]) -> Any:
        parameters = self._common | arm
        method = (
            RoundedBTGF if parameters.pop("rounded", False) else getattr(fastgc, METHOD_OF[name])
        )
        return method.preset(name, **parameters)

    def folder(self, name: str, arm: dict[str, Any]) -> Path:
        """Named after the settings, so that arms which come to the same are fitted once."""
        words = re.findall(r"[\w.=-]+", self.model(name, arm).describe_variant())
        return self._folder / name / ",".join(words)

    def path(self, name: str, arm: dict[str, Any], seed: int) -> Path:
        return self.folder(name, arm) / f"seed-{seed}.json"

    def embedding_path(self, name: str) -> Path:
        """That of the preset with seed 0, which is kept for the t-SNE picture."""
        return self.path(name, {}, 0).with_suffix(".npy")

    def cost_path(self, name: str) -> Path:
        return self._folder / name / "cost.json"

    def load_cost(self, name: str) -> Record:
        path = self.cost_path(name)
        return json.loads(path.read_text()) if path.exists() else {}

    def compared(self, experiment: Experiment) -> dict[str, list[list[Record]]]:
        """For each set, each arm's records of the seeds that all the arms have."""
        results = {}
        for name in SETS[experiment.method]:
            folders = [self.folder(name, arm) for arm in experiment.arms.values()]
            files = [{path.name for path in folder.glob("seed-*.json")} for folder in folders]
            if shared := sorted(set.intersection(*files)):
                results[name] = [
                    [json.loads((folder / file).read_text()) for file in shared]
                    for folder in folders
                ]
        return results

    def perform(self, graph: fastgc.Graph, name: str, arm: dict[str, Any], seed: int) -> Record:
        """One fit gives both kinds of score, since the picking only looks on."""
        model, path = self.model(name, arm), self.path(name, arm, seed)
        picker, settings, bounds, last = Picker(graph, model, seed), model.settings(), [], []
        keeps_embedding = isinstance(model, fastgc.SCGC) and path == self.path(name, {}, 0)

        def watch(checkpoint: Checkpoint) -> None:
            picker(checkpoint)
            if isinstance(model, fastgc.BTGF) and checkpoint.epoch % BOUNDS_EVERY == 0:
                z = torch.from_numpy(checkpoint.embedding())
                bounds.append(loss_and_bounds(z, settings.embedding_size, settings.standardize))
            if checkpoint.epoch == settings.epochs and keeps_embedding:
                last.append(checkpoint.embedding())

        (result,) = fastgc.evaluate(graph, model, seeds=[seed], callback=watch)
        record = {
            "method": result.method,
            "seed": seed,
            "picked": picker.scores(),
            "free": result.runs[0].scores,
            "candidates": picker.accuracies,
            "bounds": bounds,
        }
        if isinstance(model, RoundedBTGF):
            record["errors"] = relative_errors(graph, settings)
        if last:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self.embedding_path(name)) as draft:
                np.save(draft, last[0])
        write_json(path, record)
        return record
