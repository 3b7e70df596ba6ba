"""More requests than the server can answer, and requests that their clients abandon.

These rows decode on the CPU, with one thread for eight cores, since the client has to be ten times
as fast as the server. It is not wrk, which cannot time successes apart from refusals.
"""

from __future__ import annotations

import contextlib
import itertools
import random
import selectors
import socket
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import inputs
import metrics
import reference
import servers
from http_rows import tile_path
from inputs import Slide
from model import MS, Bench, Details, Failed, Result, Row

GOODPUT, LATENCY, MEMORY = "Overload: tiles served", "Overload: latency", "Overload: memory"
SAVED = "Abandoned requests: decoding saved"
CONNECTIONS, FACTOR, QUEUED, SAMPLES = 2000, 10, 1000, 4
ONSET = 1.5  # seconds for the server to call it overload and clear its backlog; rates leave it out
BUDGET_MIB, ALLOWANCE_MIB, CONNECTION_MIB = 256, 64, 16 / 1024

Place = tuple[int, int]


@dataclass
class Exchange:
    place: Place
    start: float
    received: bytearray = field(default_factory=bytearray)

    def whole(self) -> tuple[int, bytes] | None:
        """The status and body, once all has come."""
        head, _, body = bytes(self.received).partition(b"\r\n\r\n")
        length = head.partition(b"Content-Length: ")[2].partition(b"\r")[0]
        return (int(head.split()[1]), body) if length and len(body) == int(length) else None


class Crowd:
    """Connections that ask for tiles in scattered order. A refused tile is asked again."""

    def __init__(self, stack: contextlib.ExitStack, server: servers.Server, slide: Slide,
                 size: int) -> None:
        self.path = tile_path(slide)
        places = list(itertools.product(range(slide.columns), range(slide.rows)))
        self.places = deque(random.Random(1).sample(places, len(places)))
        self.busy = stack.enter_context(selectors.DefaultSelector())
        self.free = deque(
            stack.enter_context(socket.create_connection((servers.LOOPBACK, server.port)))
            for _ in range(size))
        self.times: dict[int, list[tuple[float, float]]] = {200: [], 503: []}
        self.samples: deque[tuple[Place, bytes]] = deque(maxlen=SAMPLES)

    def send(self) -> socket.socket:
        if not self.places:
            raise Failed("the slide has too few tiles for this machine")
        link, (x, y) = self.free.popleft(), self.places.popleft()
        self.busy.register(link, selectors.EVENT_READ, (link, Exchange((x, y), time.monotonic())))
        link.sendall(f"GET {self.path.format(x=x, y=y)} HTTP/1.1\r\n\r\n".encode())
        return link

    def receive(self, seconds: float) -> None:
        for key, _ in self.busy.select(seconds):
            link, exchange = key.data
            if not (data := link.recv(1 << 16)):
                raise Failed("the server closed a connection")
            exchange.received += data
            if reply := exchange.whole():
                self.settle(exchange, *reply)
                self.busy.unregister(link)
                self.free.append(link)

    def settle(self, exchange: Exchange, status: int, body: bytes) -> None:
        if status not in self.times:
            raise Failed(f"a tile was answered with {status}: {body[:200]!r}")
        self.times[status].append((exchange.start, time.monotonic()))
        if status == 200:
            self.samples.append((exchange.place, body))
        else:
            self.places.append(exchange.place)

    def finish(self) -> None:
        while self.busy.get_map():
            self.receive(1)


@contextlib.contextmanager
def crowd_at(bench: Bench, size: int,
             *options: object) -> Iterator[tuple[servers.Server, Crowd]]:
    slide = inputs.small_slide(bench)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(servers.lamella(
            bench.lamella, slide.path, "--backend", "cpu", "--memory", f"{BUDGET_MIB}M",
            "--threads", max(bench.cores // 8, 1), "--read-ahead", "off", *options))
        server.get(f"/images/{slide.path.name}")
        crowd = Crowd(stack, server, slide, size)
        yield server, crowd
        for (x, y), body in crowd.samples:
            reference.check_response(body, slide, x, y)


def percentile_ms(times: list[tuple[float, float]], percent: int) -> float:
    durations = sorted(end - start for start, end in times)
    return 1000 * durations[len(durations) * percent // 100] if durations else 0


def send_for(crowd: Crowd, rate: float, seconds: float) -> int:
    """Sends `rate` requests a second, as far as there are free connections."""
    start, sent = time.monotonic(), 0
    while (elapsed := time.monotonic() - start) < seconds:
        while crowd.free and sent < rate * elapsed:
            crowd.send()
            sent += 1
        crowd.receive(0.002)
    return sent


def offer(bench: Bench, connections: int, rate: float) -> Details:
    with crowd_at(bench, connections) as (server, crowd):
        send_for(crowd, rate, ONSET)
        cpu_seconds, start, before = server.cpu_seconds(), time.monotonic(), len(crowd.times[200])
        sent = send_for(crowd, rate, bench.seconds)
        elapsed, tiles = time.monotonic() - start, len(crowd.times[200]) - before
        cpu_seconds = server.cpu_seconds() - cpu_seconds
        crowd.finish()
        peak = metrics.read_when_idle(server)["resident_peak_bytes"]
    refusals = [times for times in crowd.times[503] if times[0] >= start]
    return {"per_second": tiles / elapsed, "offered_a_second": sent / elapsed,
            "cpu_ms_a_tile": 1000 * cpu_seconds / tiles, "refusals": len(refusals),
            "p99_ms": percentile_ms(crowd.times[200], 99),
            "refusal_median_ms": percentile_ms(refusals, 50),
            "refusal_p99_ms": percentile_ms(refusals, 99), "resident_peak_mib": peak / 2**20}


def overload(bench: Bench) -> list[Result]:
    peak = offer(bench, 4 * bench.cores, float("inf"))
    flood = offer(bench, CONNECTIONS, FACTOR * peak["per_second"])
    work = f"{flood['offered_a_second'] / peak['per_second']:.1f} times the peak load"
    allowed = BUDGET_MIB + ALLOWANCE_MIB + CONNECTIONS * CONNECTION_MIB
    if flood["resident_peak_mib"] > allowed:
        raise Failed(f"memory reached {flood['resident_peak_mib']:.0f} MiB of {allowed:.0f}")
    return [
        Result(GOODPUT, "Peak", "Lamella", peak["per_second"], name="overload-peak", details=peak),
        Result(GOODPUT, work, "Lamella", flood["per_second"], against="overload-peak",
               details=flood),
        Result(LATENCY, "p99 of tiles", "Lamella", flood["p99_ms"], MS, "overload-p99"),
        Result(LATENCY, "Median of 503s", "Lamella", flood["refusal_median_ms"], MS,
               "overload-503-median"),
        Result(LATENCY, "p99 of 503s", "Lamella", flood["refusal_p99_ms"], MS, "overload-503"),
        Result(MEMORY, f"Resident peak with --memory {BUDGET_MIB}M", "Lamella",
               flood["resident_peak_mib"], "MiB", "overload-memory"),
    ]


def abandoned(bench: Bench) -> list[Result]:
    """The queue may be this long, so that no saving comes from a 503."""
    with crowd_at(bench, QUEUED, "--queue-length", QUEUED) as (server, crowd):
        links = [crowd.send() for _ in range(QUEUED)]
        for index, link in enumerate(links):
            if index % 10:
                crowd.busy.unregister(link)
                link.close()
        crowd.finish()
        while metrics.read(server)["http_waiting_requests"]:
            time.sleep(0.01)
        decoded = metrics.read_when_idle(server)['cells_decoded_total{backend="cpu"}']
    kept = len(links[::10])
    if len(crowd.times[200]) != kept:
        raise Failed("a client that stayed got no tile")
    return [Result(SAVED, f"Nine tenths of {QUEUED}", "Lamella",
                   100 * (QUEUED - decoded) / (QUEUED - kept), "%")]


def rows() -> Iterator[Row]:
    yield Row("overload", overload, [inputs.small_slide])
    yield Row("abandoned", abandoned, [inputs.small_slide])
