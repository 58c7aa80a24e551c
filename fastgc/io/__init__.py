"""Read graphs from files, and write clusters to them.

Importing this package is cheap: each format loads its own library on first use. What a reader
chose or left out is logged to "fastgc.io" at the level INFO.
"""

from fastgc.io.labels import write_labels
from fastgc.io.reader import read

__all__ = ["read", "write_labels"]
