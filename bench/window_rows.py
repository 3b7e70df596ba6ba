"""Random access: a window of a huge single-tile image, beside the same window of a small one."""

from __future__ import annotations

import io
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import inputs
import reference
import servers
from inputs import TILE
from model import MS, Bench, Failed, Result, Row, output_of, program

WINDOWS, WHOLE = "A 256 px window of a single-tile JP2", "Decoding all of a single-tile JP2"
SMALL, LARGE = 2000, 20000
PERIOD = 2048  # of the picture, so that both images hold the same windows
PLACES = ((2, 2), (4, 2), (2, 4), (4, 4))  # each in a cell of its own
ROUNDS = 5


def single_tile(bench: Bench, side: int) -> Path:
    """With no precincts and no PLT, so that nothing in the file helps."""

    def write(path: Path) -> None:
        with Image.open(inputs.from_corpus(bench, "geo/rasterio_cogeo.tif")) as photograph:
            grey = np.asarray(photograph.convert("L").resize((PERIOD, PERIOD)))
        samples = path.with_suffix(".pgm")
        repeats = side // PERIOD + 1
        Image.fromarray(np.tile(grey, (repeats, repeats))[:side, :side]).save(samples)
        output_of("opj_compress", "-i", samples, "-o", path, "-threads", bench.cores)
        samples.unlink()

    program("opj_compress")
    return inputs.kept(bench, f"single-{side}.jp2", write)


def time_windows(bench: Bench, side: int) -> Iterator[float]:
    file = single_tile(bench, side)
    zoom, middle = (side // TILE).bit_length(), side // PERIOD // 2 * PERIOD // TILE
    picture = np.atleast_3d(reference.decoded(single_tile(bench, SMALL)))[..., 0]
    options = "--backend", "cpu", "--threads", 1, "--read-ahead", "off"
    with servers.lamella(bench.lamella, file, *options) as server:
        server.get(f"/tiles/{zoom}/0/0.png")  # builds the index
        for x, y in PLACES:
            start = time.perf_counter()
            body = server.get(f"/tiles/{zoom}/{middle + x}/{middle + y}.png")
            yield time.perf_counter() - start
            window = np.atleast_3d(reference.open_picture(io.BytesIO(body)))[..., 0]
            reference.check_pixels(window, picture[y * TILE:, x * TILE:][:TILE, :TILE], most=0)


def window(bench: Bench, side: int) -> list[Result]:
    seconds = [each for _ in range(ROUNDS) for each in time_windows(bench, side)]
    return [Result(WINDOWS, f"{side:,} px, one core", f"Lamella, {side:,} px",
                   1000 * statistics.median(seconds), MS,
                   against=f"window-{SMALL}" if side == LARGE else None)]


def peak_resident_kib(process: subprocess.Popen[bytes]) -> int:
    """Sampled, as the kernel's count for a child starts at its parent's size."""
    peak = 0
    while process.poll() is None:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = int(found[1]) if found else peak
        time.sleep(0.01)
    return peak


def whole(bench: Bench, side: int) -> list[Result]:
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        command = [program(bench.lamella), "decode", str(single_tile(bench, side)),
                   f"{folder}/out.tif", "--backend", "cpu", "--memory", "256M"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            peak = peak_resident_kib(process)
    if process.returncode != 0:
        raise Failed(f"lamella decode ended with {process.returncode}")
    return [Result(WHOLE, f"{side:,} px, --memory 256M", "Lamella", peak / 1024, "MiB resident")]


def rows() -> Iterator[Row]:
    for side in (SMALL, LARGE):
        yield Row(f"window-{side}", partial(window, side=side), [partial(single_tile, side=side)])
    yield Row("window-whole", partial(whole, side=LARGE), [partial(single_tile, side=LARGE)])
