"""BTGF with its filter rounded as in the authors' program, to measure what that rounding does.

The program multiplies out Eq. 10 in float32, as n × n matrices. Terms far larger than the result
cancel there, so the outcome depends on the order of the sums, and so on the machine.
"""

from functools import lru_cache

import torch
from torch import Tensor

import fastgc
from fastgc.backends import choose_backend
from fastgc.bench import dense
from fastgc.models.btgf_network import BTGFNetwork, BTGFSettings
from fastgc.models.estimator import Problem
from fastgc.operators import Dense
from fastgc.ops.learned_filter import LearnedFilter
from fastgc.relation import Relation


class RoundedBTGF(fastgc.BTGF):
    def fit(self, graph: fastgc.Graph) -> "RoundedBTGF":
        self._views = _rounded_views(graph, self.settings())
        return super().fit(graph)

    def describe_variant(self) -> str:
        return f"{super().describe_variant()} with the filter in float32"

    def _network(self, problem: Problem, settings: BTGFSettings) -> BTGFNetwork:
        views = [Dense(problem.backend, view.to(problem.backend.device)) for view in self._views]
        network = BTGFNetwork(problem, views, settings)
        network.start_at_random()
        return network


@lru_cache(1)
def relative_errors(graph: fastgc.Graph, settings: BTGFSettings) -> dict[str, float]:
    """For each relation, the norm of the rounding in KX over that of KX."""
    backend, errors = choose_backend("cpu", torch.device("cpu"), torch.float64), {}
    shape = settings.order, settings.gamma, settings.smooth_steps, settings.loops
    for name, rounded in zip(graph.relations, _rounded_views(graph, settings), strict=True):
        view = LearnedFilter(graph.relations[name], *shape).applied_to(backend, graph.features)
        exact = view.to_dense().matrix
        errors[name] = float((rounded - exact).norm() / exact.norm())
    return errors


@lru_cache(1)
def _rounded_views(graph: fastgc.Graph, settings: BTGFSettings) -> list[Tensor]:
    x = dense.dense_features(graph, torch.float32, "cpu")
    return [_rounded_view(relation, x, settings) for relation in graph.relations.values()]


def _rounded_view(relation: Relation, x: Tensor, settings: BTGFSettings) -> Tensor:
    identity, gamma = torch.eye(len(x)), settings.gamma
    looped = dense.looped_adjacency(relation, x.dtype, "cpu", keep_loops=True)
    hop = (identity + dense.normalized(looped)) / 2
    basis = hop.matrix_power(settings.smooth_steps) @ x
    inner = torch.linalg.inv(torch.eye(x.shape[1]) + basis.T @ basis / gamma)
    inverse = identity / gamma - basis @ inner @ basis.T / gamma**2
    return inverse @ (gamma * hop.matrix_power(settings.order) + basis @ basis.T) @ x
