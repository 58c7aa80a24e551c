import numpy as np
import pytest
import scipy.sparse as sp

import fastgc
from fastgc.columns import Column

MARKUP, FORMULA, MATH = "<script>alert(1)</script>", "=SUM(A1)", r"$\frac{a$"


@pytest.fixture(scope="session")
def graph():
    """Two cliques of 14 and 10 nodes, in which every name of the user's looks like code."""
    second = np.arange(24) >= 14
    links = sp.csr_array(second[:, None] == second)
    salary = np.where(second, 90_000, 30_000) + np.arange(24)
    columns = [
        Column(f"salary {MARKUP}", "number", 0, 1),
        Column("{{ 7 * 191 }}", "category", 1, 3, (FORMULA, '"><img src=x>')),
        Column("bio", "text", 3, 5, ("<b>", "東京")),
    ]
    return fastgc.Graph(
        {MATH + MARKUP: links},
        np.column_stack([salary, ~second, second, ~second, second]).astype(np.float32),
        node_names=[f"<i>{number}\x1b" for number in range(24)],
        labels=np.where(second, MATH, "</text>東\0京"),
        columns=columns,
    )


@pytest.fixture(scope="session")
def models(graph):
    common = {"random_state": 0, "device": "cpu"}
    estimators = [
        fastgc.FastGC(**common),
        fastgc.SCGC(2, epochs=3, **common),
        fastgc.BTGF(2, epochs=3, **common),
    ]
    return {type(each).__name__: each.fit(graph) for each in estimators}
