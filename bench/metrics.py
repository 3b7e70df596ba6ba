"""Reads Lamella's /metrics, and sums up what changed between two readings."""

from __future__ import annotations

import re
import time

from model import Details, Failed
from servers import PATIENCE, Server

Metrics = dict[str, float]


def read(server: Server) -> Metrics:
    lines = server.get("/metrics").decode().splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if line.startswith("lamella_"))
    return {name.removeprefix("lamella_"): float(value) for name, value in pairs}


def read_cpu_seconds(server: Server) -> float:
    """Finer than the ticks that /proc counts."""
    return float(server.get("/metrics").partition(b"\nprocess_cpu_seconds_total ")[2].split()[0])


def read_when_idle(server: Server) -> Metrics:
    deadline = time.monotonic() + PATIENCE
    while (now := read(server))["jobs"] > 0:
        if time.monotonic() > deadline:
            raise Failed(f"the server still has {now['jobs']:.0f} jobs {PATIENCE} s after the load")
        time.sleep(0.01)
    return now


def sum_up(before: Metrics, after: Metrics) -> Details:
    change = {name: value - before.get(name, 0) for name, value in after.items()}
    batches = change['batches_total{backend="cuda"}']
    cells = {side: change[f'cells_decoded_total{{backend="{side}"}}'] for side in ("cuda", "cpu")}
    summary: Details = {
        "cells": cells,
        "coded_bytes": change["read_bytes_total"],
        "read_ahead": change["read_ahead_total"],
        "read_ahead_used": change["read_ahead_used_total"],
        "memory_waits": change["memory_waits_total"],
        "resident_peak_bytes": after["resident_peak_bytes"],
        "stage_seconds": {
            " ".join(re.findall(r'"(\w+)"', name)): round(value, 3)
            for name, value in change.items() if name.startswith("stage_seconds") and value
        },
    }
    for memory in ("host", "device"):
        peak, limit = (after[f'memory_{what}_bytes{{memory="{memory}"}}']
                       for what in ("peak", "limit"))
        summary |= {f"{memory}_peak_bytes": peak, f"{memory}_limit_bytes": limit}
        if peak > limit:
            raise Failed(f"{memory} memory reached {peak:.0f} bytes, over its limit of {limit:.0f}")
    if batches:
        summary |= {
            "batches": batches,
            "cells_a_batch": cells["cuda"] / batches,
            "launches_a_batch": change["kernel_launches_total"] / batches,
            "downloads_a_batch": change["d2h_copies_total"] / batches,
            "second_downloads": change["d2h_second_copies_total"],
            "allocations": change["device_allocations_total"],
        }
    return summary
