"""Optional libraries, which load on first use."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def install_command(extra: str) -> str:
    return f'run pip install ".[{extra}]" in the clone of fastgc'


def require(module: str, extra: str) -> Any:
    """Import a module, or say which extra brings it."""
    library = module.partition(".")[0]
    if not find_spec(library):
        raise ModuleNotFoundError(f"This needs {library}: {install_command(extra)}.", name=library)
    return import_module(module)
