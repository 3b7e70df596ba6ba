"""The first view of a large TIFF that is one compressed strip, in far less memory than its size."""

from __future__ import annotations

import io
import re
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

import servers
from model import MS, Bench, Failed, Result, Row

SIDE = 8192
BAND_ROWS = SIDE // 256  # one row of zoom 0
BUDGET_MIB = 32


def write_strip(path: Path) -> None:
    """Each band of rows has its own grey."""
    packer = zlib.compressobj(1)
    bands = (packer.compress(bytes([grey]) * (3 * SIDE * BAND_ROWS)) for grey in range(256))
    strip = b"".join(bands) + packer.flush()
    tags = {256: SIDE, 257: SIDE, 258: 8, 259: 8, 262: 2, 273: 256, 277: 3, 279: len(strip)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    head = struct.pack("<2sHIH", b"II", 42, 8, len(tags)) + entries
    path.write_bytes(head.ljust(256, b"\0") + strip)


def measure(bench: Bench) -> list[Result]:
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        path = Path(folder) / "strip.tif"
        write_strip(path)
        with servers.lamella(bench.lamella, path, "--backend", "cpu", "--read-ahead", "off",
                             "--memory", f"{BUDGET_MIB}M") as server:
            tile = server.get("/tiles/0/0/0.png")
            seconds = server.cpu_seconds()
            status = Path(f"/proc/{server.group}/status").read_text()
    if np.any(np.asarray(Image.open(io.BytesIO(tile))).T != np.arange(256)):
        raise Failed("zoom 0 has wrong pixels")
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
    table = f"Zoom 0 of one Deflate strip of {3 * SIDE**2 >> 20} MiB, in {BUDGET_MIB} MiB"
    return [Result(table, "CPU time", "Lamella", 1000 * seconds, MS, "one-strip-time"),
            Result(table, "Peak resident memory", "Lamella", peak, "MiB", "one-strip-memory")]


def rows() -> list[Row]:
    return [Row("one-strip", measure)]
