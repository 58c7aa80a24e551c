"""Matrix Market files, in coordinate or array form."""

import io
from pathlib import Path
from typing import Any

import scipy.io
import scipy.sparse as sp

from fastgc.io.files import ending, open_bytes


def load_matrix_market(path: Path) -> Any:
    with open_bytes(path) as file:
        banner = file.readline()
        # SciPy can abort the process when it gives up on an open file, so it never gets one.
        is_plain = path.suffix.lower() == ending(path)
        source = path if is_plain else io.BytesIO(banner + file.read())
    try:
        matrix = scipy.io.mmread(source, spmatrix=False)
    except (ValueError, OverflowError, RuntimeError) as error:
        raise ValueError(
            f"{path} is not a whole Matrix Market file ({error}). "
            "Save it again, or give it the ending .txt if it is a plain edge list."
        ) from error
    # Entries with no values are edges with no weights, whose repeats do not add up.
    if b"pattern" in banner.lower():
        return sp.coo_array((matrix.data != 0, matrix.coords), matrix.shape)
    return matrix
