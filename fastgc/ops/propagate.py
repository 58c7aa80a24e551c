"""Powers and polynomials of a graph filter."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from fastgc.checks import check_choice, check_count, check_real
from fastgc.operators import Operator, Polynomial, Sum, graph_filter, power
from fastgc.ops._arguments import as_relation, backend_for
from fastgc.ops._autograd import apply_operator
from fastgc.ops._boundary import operation


@operation
def propagate(
    adjacency: Any,
    x: Tensor,
    steps: int | None = None,
    *,
    filter: str = "normalized",
    coefficients: Sequence[float] | None = None,
    edge_weight: Any = None,
    backend: str = "auto",
) -> Tensor:
    """Mˢᵗᵉᵖˢx, or Σ_t coefficients[t]·Mᵗx.

    With Â = A + I and D its row sums, `filter` chooses M: "normalized" is H = D^(−1/2) Â D^(−1/2),
    "low_pass" is G = (I + H)/2, and "random_walk" is D⁻¹Â. "mix_pass" gives (Gᵏ + (I − G)ᵏ)x.
    """
    chosen = backend_for(backend, x=x)
    check_choice(filter, "filter", ("normalized", "low_pass", "random_walk", "mix_pass"))
    if (steps is None) == (coefficients is None):
        raise ValueError("Give either steps or coefficients.")
    relation = as_relation(adjacency, edge_weight, len(x))
    operator: Operator
    if coefficients is not None:
        if filter == "mix_pass" or not len(coefficients):
            raise ValueError(
                "coefficients needs at least one value, and a filter other than mix_pass."
            )
        terms = [check_real(each, "each of coefficients") for each in coefficients]
        operator = Polynomial(graph_filter(chosen, relation, filter), terms)
    else:
        hops = check_count(steps, "steps", 0)
        names = ("low_pass", "high_pass") if filter == "mix_pass" else (filter,)
        powers = [power(graph_filter(chosen, relation, name), hops) for name in names]
        operator = Sum(*powers) if filter == "mix_pass" else powers[0]
    return apply_operator(operator, x)
