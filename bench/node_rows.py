"""Three nodes behind nginx, one of which is lost under load."""

from __future__ import annotations

import contextlib
import os
import random
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor

import inputs
import metrics
import proxy
import reference
import servers
from model import Bench, Failed, Result, Row

SLIDES, VISITS, VIEWERS, CHECKED = 60, 400, 24, 20
VIEW_COLUMNS, VIEW_ROWS, ROAM = 4, 3, 3
HITS, MISSES = (f'cache_{what}_total{{cache="response"}}' for what in ("hits", "misses"))

Visit = list[tuple[str, int, int]]


def make_visits(slide: inputs.Slide) -> list[Visit]:
    """Each is a viewport near a slide's place of interest, as XYZ or as Deep Zoom tiles."""
    chance, visits = random.Random(1), []
    for _ in range(VISITS):
        name, left, top = (chance.randrange(most) for most in (SLIDES, ROAM, ROAM))
        path = (f"/tiles/{name}.svs/{slide.max_zoom}/{{}}/{{}}.jpg" if chance.random() < 0.8
                else f"/dzi/{name}.svs_files/{slide.max_zoom + 8}/{{}}_{{}}.jpeg")
        visits.append([(path.format(x, y), x, y) for y in range(top, top + VIEW_ROWS)
                       for x in range(left, left + VIEW_COLUMNS)])
    return visits


def hit_rate(bench: Bench, folder: str, count: int, hashed: bool, ending: int | None) -> float:
    """Every request must succeed. The first node gets the signal `ending` half way."""
    slide = inputs.slide(bench, "part1", 1)
    lost: list[metrics.Metrics] = []
    visits = make_visits(slide)

    def view(viewer: int) -> None:
        with contextlib.closing(front.connect()) as link:
            for number in range(viewer, VISITS, VIEWERS):
                if ending and number == VISITS // 2:
                    lost.append(metrics.read(nodes[0]))
                    os.kill(nodes[0].group, ending)
                for path, x, y in visits[number]:
                    link.request("GET", path)
                    response = link.getresponse()
                    body = response.read()
                    if response.status != 200:
                        raise Failed(f"{path} was answered with {response.status}: {body[:200]!r}")
                if number % CHECKED == 0:
                    reference.check_response(body, slide, x, y)

    with contextlib.ExitStack() as stack:
        nodes = [stack.enter_context(servers.lamella(bench.lamella, folder, "--backend", "cpu",
                                                     "--memory", "512M", "--read-ahead", "off"))
                 for _ in range(count)]
        front = stack.enter_context(proxy.nginx([node.port for node in nodes], hashed))
        with ThreadPoolExecutor(VIEWERS) as viewers:
            list(viewers.map(view, range(VIEWERS)))
        counts = lost + [metrics.read(node) for node in nodes[len(lost):]]
    if not all(node[MISSES] for node in counts):
        raise Failed("a node got no work")
    return 100 * sum(node[HITS] for node in counts) / sum(n[HITS] + n[MISSES] for n in counts)


def behind_nginx(bench: Bench) -> list[Result]:
    cases = [("one", "One node", 1, True, None), ("three", "Three nodes", 3, True, None),
             ("killed", "Three, one killed half way", 3, True, signal.SIGKILL),
             ("drained", "Three, one stopped half way", 3, True, signal.SIGTERM),
             ("unhashed", "Three that take turns", 3, False, None)]
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        for number in range(SLIDES):
            os.link(inputs.slide(bench, "part1", 1).path, f"{folder}/{number}.svs")
        return [Result("Behind nginx, with no failed request", work, "Lamella",
                       hit_rate(bench, folder, count, hashed, ending), "% cache hits",
                       f"nodes-{name}") for name, work, count, hashed, ending in cases]


def rows() -> list[Row]:
    return [Row("nodes", behind_nginx)]
