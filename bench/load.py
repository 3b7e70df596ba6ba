"""Loads a server with wrk, and checks responses that are fetched meanwhile."""

from __future__ import annotations

import itertools
import json
import math
import random
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import reference
from inputs import TILE, Slide
from model import HERE, Bench, Details, Failed, program
from servers import LOOPBACK, PATIENCE, Server

VIEW_ROWS = 5  # as in tiles.lua
SAMPLES, SAMPLE_ROWS = 8, 2
WARM_UP_SECONDS, WARM_UP_SHARE = 0.5, 0.15


@dataclass(frozen=True)
class Target:
    """One zoom of a slide on a server. `path` holds {x} and {y}, and may hold {file} first."""

    server: Server
    slide: Slide
    path: str
    connections: int
    shrink: int = 1
    rows_a_file: int = 1 << 30

    @property
    def columns(self) -> int:
        return self.slide.columns * self.slide.cell // TILE // self.shrink

    @property
    def rows(self) -> int:
        return self.slide.rows * self.slide.cell // TILE // self.shrink

    def get(self, x: int, y: int) -> bytes:
        file, row = divmod(y, self.rows_a_file)
        return self.server.get(self.path.format(file=file, x=x, y=row))


def scattering_stride(count: int) -> int:
    """Steps of the golden section visit every tile once, each far from those just before it."""
    return next(n for n in itertools.count(round(count * 0.618034)) if math.gcd(n, count) == 1)


def run_script(server: Server, script: str, arguments: Sequence[object], threads: int,
               connections: int, seconds: float) -> Details:
    command = [program("wrk"), "-t", threads, "-c", connections, "-d", math.ceil(seconds),
               "--timeout", PATIENCE, "-s", HERE / script, f"http://{LOOPBACK}:{server.port}", "--",
               *arguments]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as wrk:
        try:
            wrk.wait(seconds)
        except subprocess.TimeoutExpired:
            wrk.send_signal(signal.SIGINT)
        output = wrk.communicate()[0]
    if wrk.returncode != 0:
        raise Failed(f"wrk ended with {wrk.returncode}: {output[-300:]}")
    figures: Details = json.loads(output.splitlines()[-1])
    # wrk counts a response when its last byte has come, and as refused from status 400 on.
    figures["tiles"] = figures["responses"] - figures["refused"]
    if figures["tiles"] == 0:
        raise Failed(f"no tile arrived: {figures}")
    return figures | {"per_second": figures["tiles"] / figures["seconds"],
                      "connections": connections}


def run_wrk(bench: Bench, target: Target, order: str, rows: range, seconds: float) -> Details:
    threads = max(bench.cores // (2 if order == "repeated" else 4), 1)
    count = target.columns * (len(rows) - (len(rows) % VIEW_ROWS if order == "viewer" else 0))
    arguments = [target.path, order, threads, target.columns, rows.start, count,
                 scattering_stride(count), target.rows_a_file]
    return run_script(target.server, "tiles.lua", arguments, threads, target.connections, seconds)


def run_checked(bench: Bench, target: Target, order: str, rows: range) -> Callable[[], Details]:
    """Returns the check, to be called when the server's counters have been read."""
    places = random.Random(1).sample(
        list(itertools.product(range(target.columns), range(SAMPLE_ROWS))), SAMPLES)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_wrk, bench, target, order, rows, bench.seconds)
        bodies = []
        for x, y in places:
            time.sleep(bench.seconds / (2 * SAMPLES))
            bodies.append(target.get(x, y))
        figures = running.result()

    def check() -> Details:
        for (x, y), body in zip(places, bodies):
            reference.check_response(body, target.slide, x, y, target.shrink)
        return figures | {"checked": len(bodies)}

    return check


def cold_rows(target: Target) -> tuple[range, range]:
    """Rows for the warm-up and for the timed part. They share no stored tile with the samples'."""
    first_timed = SAMPLE_ROWS + 2 * math.ceil(target.rows * WARM_UP_SHARE / 2)
    return range(SAMPLE_ROWS, first_timed), range(first_timed, target.rows)


def cold(
    bench: Bench, target: Target, order: str, settle: Callable[[], object] = lambda: time.sleep(0.2)
) -> Details:
    """`settle` waits for the server to finish its work, before and after the timed part."""
    warm_up, timed = cold_rows(target)
    run_wrk(bench, target, "scattered", warm_up, WARM_UP_SECONDS)
    settle()
    start = target.server.cpu_seconds()
    check = run_checked(bench, target, order, timed)
    cpu_seconds = target.server.cpu_seconds() - start
    settle()
    figures = check()
    return figures | {"cpu_ms_a_tile": 1000 * cpu_seconds / (figures["tiles"] + SAMPLES)}
