"""Real graphs that need no download."""

from sklearn.datasets import load_digits

from fastgc.graph import Graph


def digits() -> Graph:
    """scikit-learn's 1,797 handwritten digits, each linked to the 10 that look most like it.

    The features are the 64 pixels, and `labels` holds the digits 0 to 9.
    """
    pixels, classes = load_digits(return_X_y=True)
    return Graph(None, pixels, labels=classes)
