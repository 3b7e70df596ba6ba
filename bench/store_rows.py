"""Cold viewports of a slide behind a web server that takes 30 ms over every answer."""

from __future__ import annotations

import contextlib
import http.client
import http.server
import os
import re
import statistics
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import inputs
import reference
import servers
from inputs import TILE, Slide
from model import MS, Bench, Failed, Result, Row

TABLE = "A cold 6 x 4 viewport, with 30 ms of delay to the store"
DELAY, COLUMNS, ROWS = 0.03, 6, 4
VIEWPORTS = 7
PAUSE = 1.1  # seconds between them, so that each waits for a check of the object's version too


@contextlib.contextmanager
def slow_store(path: Path) -> Iterator[tuple[str, list[int]]]:
    """Gives the file's URL, and the sizes of the answers so far."""
    sizes: list[int] = []
    total = path.stat().st_size

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def handle(self) -> None:
            with contextlib.suppress(ConnectionError):
                super().handle()

        def do_GET(self) -> None:
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            body = os.pread(file.fileno(), last + 1 - first, first)
            sizes.append(len(body))
            time.sleep(DELAY)
            self.wfile.write(b'HTTP/1.1 206 Partial Content\r\nETag: "1"\r\nContent-Length: %d\r\n'
                             b"Content-Range: bytes %d-%d/%d\r\n\r\n%b"
                             % (len(body), first, first + len(body) - 1, total, body))

    class Store(http.server.ThreadingHTTPServer):
        request_queue_size = 256

    with path.open("rb") as file, Store((servers.LOOPBACK, 0), Handler) as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        try:
            yield f"http://{servers.LOOPBACK}:{store.server_port}/{path.name}", sizes
        finally:
            store.shutdown()


def view(server: servers.Server, slide: Slide, number: int, connections: int) -> float:
    """Milliseconds until the last tile. No two viewports share a row of tiles."""
    side = slide.columns * slide.cell // TILE
    left, top = number * 17 % (side - COLUMNS), 1 + number * ((side - 2) // VIEWPORTS)
    waiting = deque((left + x, top + y) for y in range(ROWS) for x in range(COLUMNS))
    bodies = {}

    def fetch(_: int) -> None:
        with (contextlib.closing(http.client.HTTPConnection(servers.LOOPBACK, server.port)) as link,
              contextlib.suppress(IndexError)):
            while True:
                x, y = waiting.popleft()
                link.request("GET", f"/tiles/{slide.path.name}/{slide.max_zoom}/{x}/{y}.jpg")
                response = link.getresponse()
                bodies[x, y] = response.read()
                if response.status != 200:
                    raise Failed(f"tile {x},{y} was answered with {bodies[x, y][:200]!r}")

    time.sleep(PAUSE)
    start = time.perf_counter()
    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(fetch, range(connections)))
    elapsed = time.perf_counter() - start
    x, y = left + number % COLUMNS, top + number % ROWS
    reference.check_response(bodies[x, y], slide, x, y, 1)
    return 1000 * elapsed


def measure(connections: int, bench: Bench) -> list[Result]:
    slide = inputs.small_slide(bench)
    work, name = f"{connections} connections", f"store-{connections}"
    with servers.lamella(bench.lamella, slide.path) as server:
        local = [view(server, slide, number, connections) for number in range(VIEWPORTS)]
    with slow_store(slide.path) as (url, sizes), servers.lamella(bench.lamella, url) as server:
        opening, cpu_before = len(sizes), server.cpu_seconds()
        times = [view(server, slide, number, connections) for number in range(VIEWPORTS)]
        details = {"ms": [round(ms) for ms in times], "requests_to_open": opening,
                   "requests_a_viewport": (len(sizes) - opening) / VIEWPORTS,
                   "cpu_ms_a_viewport": 1000 * (server.cpu_seconds() - cpu_before) // VIEWPORTS,
                   "bytes_a_viewport": sum(sizes[opening:]) // VIEWPORTS}
    return [Result(TABLE, work, "Lamella", statistics.median(times), MS, name, details=details),
            Result(TABLE, work, "Lamella, from a local file", statistics.median(local), MS,
                   f"{name}-local", details={"ms": [round(ms) for ms in local]})]


def rows() -> list[Row]:
    return [Row(f"store-{connections}", partial(measure, connections), [inputs.small_slide])
            for connections in (6, COLUMNS * ROWS)]
