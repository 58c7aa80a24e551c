"""What a stage is given, and the records that it gives back."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastgc.bench.case import Record, UnavailableError


@dataclass(frozen=True)
class Setup:
    data: Path
    rehearsal: bool

    @property
    def device(self) -> str:
        return "cpu" if self.rehearsal else "cuda"


def attempt(case: str, measure: Callable[..., Record], *arguments: Any) -> Record:
    """The record of a case, whose status is "ok", "wrong", "skipped" or "failed"."""
    try:
        return {"case": case, "status": "ok"} | measure(*arguments)
    except UnavailableError as missing:
        return {"case": case, "status": "skipped", "note": str(missing)}
    except Exception as error:
        traceback.print_exc()
        return {"case": case, "status": "failed", "note": " ".join(repr(error).split())[:500]}


def at_least(target: float, measured: float, unit: str) -> Record:
    return {"measured": measured, "unit": unit, "target": f">= {target}", "met": measured >= target}


def at_most(target: float, measured: float, unit: str) -> Record:
    return {"measured": measured, "unit": unit, "target": f"<= {target}", "met": measured <= target}


def agreement(errors: dict[str, float], tolerance: float) -> Record:
    """The errors, with the status "wrong" if one is too large or NaN."""
    record: Record = {"errors": errors, "tolerance": tolerance}
    wrong = [f"{name} by {error:.1e}" for name, error in errors.items() if not error <= tolerance]
    return record | ({"status": "wrong", "note": f"off: {', '.join(wrong)}"} if wrong else {})
