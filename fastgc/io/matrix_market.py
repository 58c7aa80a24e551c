"""Matrix Market files, in coordinate or array form."""

from pathlib import Path
from typing import Any

import scipy.io
import scipy.sparse as sp

from fastgc.io.files import open_bytes


def load_matrix_market(path: Path) -> Any:
    with open_bytes(path) as file:
        banner = file.readline().lower()
        file.seek(0)
        try:
            matrix = scipy.io.mmread(file, spmatrix=False)
        except (ValueError, OverflowError, RuntimeError) as error:
            raise ValueError(
                f"{path} is not a whole Matrix Market file ({error}). "
                "Save it again, or give it the ending .txt if it is a plain edge list."
            ) from error
    # Entries with no values are edges with no weights, whose repeats do not add up.
    if b"pattern" in banner:
        return sp.coo_array((matrix.data != 0, matrix.coords), matrix.shape)
    return matrix
