"""Read graphs from files, and write clusters to them.

Importing this package is cheap: each format loads its own library on first use. What a reader
chose or left out is logged to "fastgc.io" at the level INFO.
"""

from fastgc.io.reader import read
from fastgc.io.results import write_embedding, write_results

__all__ = ["read", "write_embedding", "write_results"]
