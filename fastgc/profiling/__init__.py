"""Where the time goes, kernel by kernel."""

from fastgc.profiling.results import Profile, Row, profile

__all__ = ["Profile", "Row", "profile"]
