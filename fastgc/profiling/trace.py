"""A profile in Chrome's Trace Event Format."""

import json
import os
from typing import Any

from fastgc.io.atomic import replacing
from fastgc.profiling.results import Profile


def write_trace(profile: Profile, path: str | os.PathLike[str]) -> None:
    """One track for each calling thread and for each GPU."""
    tracks: dict[str, int] = {}

    def event(name: str, kind: str, track: str, start: float, seconds: float, **more: Any) -> Any:
        place = {"pid": 0, "tid": tracks.setdefault(track, len(tracks))}
        time = {"ts": 1e6 * (start - profile.start), "dur": 1e6 * seconds}
        return {"name": name, "cat": kind, "ph": "X", **place, **time, "args": more}

    events = [event("profile", "profile", "Whole profile", profile.start, profile.seconds)]
    for call, start, stop, _ in profile.timeline.spans:
        track = call.thread if call.device.type == "cpu" else str(call.device)
        details = {"backend": call.backend, "operation": call.operation, "route": call.route}
        counts = {"bytes": call.work.bytes, "flops": call.work.flops} if call.work else {}
        events.append(event(call.kernel, "kernel", track, start, stop - start, **details, **counts))
    for start, seconds, cached, thread in profile.timeline.compilations:
        events.append(event("load" if cached else "compile", "compilation", thread, start, seconds))
    for name, number in tracks.items():
        events.append(
            {"name": "thread_name", "ph": "M", "pid": 0, "tid": number, "args": {"name": name}}
        )
    with replacing(path) as draft:
        draft.write_text(json.dumps({"traceEvents": events}), encoding="utf-8")
