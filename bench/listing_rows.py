"""The list of a folder that holds 100,000 files."""

from __future__ import annotations

import json
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import servers
from model import MS, Bench, Failed, Result, Row, Skipped

FILES = 100_000
FILES_A_SERIES = 5
PAGE = 100
SERIES_UID_HEADER = b"\x20\x00\x0e\x00UI"


def corpus_file(bench: Bench, name: str) -> bytes:
    path = bench.corpus / "slides" / name
    if not path.exists():
        raise Skipped(f"the corpus has no {name}")
    return path.read_bytes()


def slides(bench: Bench) -> Callable[[int], bytes]:
    data = corpus_file(bench, "small.svs")
    return lambda number: data


def strays(bench: Bench) -> Callable[[int], bytes]:
    """The page's images come last, so every file has to be opened."""
    data = corpus_file(bench, "small.svs")
    return lambda number: data if number * FILES_A_SERIES >= FILES - PAGE else b"notes"


def dicom_series(bench: Bench) -> Callable[[int], bytes]:
    """Only the first series is opened, so the others end behind their UID."""
    data = corpus_file(bench, "dicom-raw/sm_image.dcm")
    start = data.index(SERIES_UID_HEADER) + 8
    return lambda number: (data[:start] + b"2.25.1%06d" % number
                           + data[start + 12:start + 100 if number else None])


def fill(folder: Path, content: Callable[[int], bytes]) -> None:
    for number in range(FILES // FILES_A_SERIES):
        first = folder / f"{number:06}-0"
        first.write_bytes(content(number))
        for copy in range(1, FILES_A_SERIES):
            os.link(first, folder / f"{number:06}-{copy}")


def measure(kind: str, contents: Callable[[Bench], Callable[[int], bytes]],
            bench: Bench) -> list[Result]:
    results = []

    def record(name: str, work: str, start: float, cpu_seconds: float) -> None:
        results.append(Result("A folder of 100,000 files", f"{kind}: {work}", "Lamella",
                              1000 * (time.monotonic() - start), MS,
                              f"listing-{contents.__name__}-{name}",
                              details={"cpu_ms": 1000 * cpu_seconds}))

    def timed(name: str, work: str, url: str) -> bytes:
        start, cpu_before = time.monotonic(), server.cpu_seconds()
        body = server.get(url)
        record(name, work, start, server.cpu_seconds() - cpu_before)
        return body

    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        fill(Path(folder), contents(bench))
        began = time.monotonic()
        with servers.lamella(bench.lamella, folder, "--backend", "cpu") as server:
            record("start", "start", began, server.cpu_seconds())
            page = json.loads(timed("page", "first page", f"/images?limit={PAGE}"))["images"]
            if len(page) != PAGE:
                raise Failed(f"the first page has {len(page)} images")
            timed("open", "first image's metadata", page[0]["url"])
            timed("search", "a search that finds nothing", "/images?q=absent")
    return results


def rows() -> list[Row]:
    return [Row("listing-slides", partial(measure, "Slides", slides)),
            Row("listing-dicom", partial(measure, "DICOM series", dicom_series)),
            Row("listing-strays", partial(measure, "Other files, then slides", strays))]
