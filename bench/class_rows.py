"""The first view of a land-cover tile of WorldCover's size, whose overviews are averaged."""

from __future__ import annotations

import io
import re
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import servers
from model import MS, Bench, Failed, Result, Row

SIDE, BLOCK, FACTORS, BUDGET_MIB = 36000, 1024, (1, 2, 4, 8, 16, 32), 256
CLASSES = np.array([10, 20, 30, 40, 50, 60, 80, 90], np.uint8)


def patches() -> NDArray[np.uint8]:
    """One block, with fields of two sizes. It repeats all over the map."""
    random = np.random.default_rng(1)
    heights = sum(np.kron(random.normal(size=(BLOCK // size,) * 2), np.ones((size, size)))
                  for size in (8, 64))
    ranks = (np.roll(heights, (3, 5), (0, 1)) + 4).astype(int).clip(0, 7)
    return np.asarray(CLASSES[ranks], np.uint8)


def directory(factor: int, start: int) -> bytes:
    """A level that starts at that offset, with its tiles' places and the one tile they share."""
    means = patches().reshape(BLOCK // factor, factor, -1, factor).mean(axis=(1, 3))
    tile = zlib.compress(np.tile(means.round().astype(np.uint8), (factor, factor)).tobytes())
    count, places = (-(-SIDE // factor // BLOCK)) ** 2, start + 256
    body = struct.pack(f"<{2 * count}I", *[places + 8 * count] * count, *[len(tile)] * count)
    body += tile + bytes(len(tile) % 2)
    tags = {254: int(factor > 1), 256: SIDE // factor, 257: SIDE // factor, 258: 8, 259: 8, 262: 1,
            322: BLOCK, 323: BLOCK, 324: places, 325: places + 4 * count}
    entries = b"".join(struct.pack("<HHII", tag, 4, count if tag >= 324 else 1, value)
                       for tag, value in tags.items())
    following = struct.pack("<I", places + len(body) if factor != FACTORS[-1] else 0)
    return (struct.pack("<H", len(tags)) + entries + following).ljust(256, b"\0") + body


def measure(bench: Bench) -> list[Result]:
    content = struct.pack("<2sHI", b"II", 42, 8)
    for factor in FACTORS:
        content += directory(factor, len(content))
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        path = Path(folder) / "cover.tif"
        path.write_bytes(content)
        with servers.lamella(bench.lamella, path, "--backend", "cpu", "--read-ahead", "off",
                             "--memory", f"{BUDGET_MIB}M") as server:
            tile = server.get("/tiles/0/0/0.png")
            seconds = server.cpu_seconds()
            status = Path(f"/proc/{server.group}/status").read_text()
    shown = np.asarray(Image.open(io.BytesIO(tile)))[:SIDE // 256, :SIDE // 256, 0]
    if not np.isin(shown, CLASSES).all():
        raise Failed("zoom 0 shows a class that the file lacks")
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
    table = f"Zoom 0 of a class map of {SIDE:,} px a side, in {BUDGET_MIB} MiB"
    return [Result(table, "CPU time", "Lamella", 1000 * seconds, MS, "class-map-time"),
            Result(table, "Peak resident memory", "Lamella", peak, "MiB", "class-map-memory")]


def rows() -> list[Row]:
    return [Row("class-map", measure)]
