"""Split a graph among the processes of a `torchrun` job. Any estimator then fits it on all.

Every rank makes the same calls. Nothing else in fastgc ever talks to another process.
"""

from fastgc.distributed.blocks import from_rows
from fastgc.distributed.graph import SplitGraph
from fastgc.distributed.splitting import read, split

__all__ = ["SplitGraph", "from_rows", "read", "split"]
