#!/usr/bin/env python3
"""GDAL or rio-tiler as a peer: warps and encodes map tiles from one open handle.

Prints the CPU time of all tiles but the first, and leaves the last as a JPEG file.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

EDGE, TILE, QUALITY, NOT_INSTALLED = 20037508.342789244, 256, 85, 77

Renderer = Callable[[int, int, int], bytes]


def open_with_gdal(path: str) -> tuple[str, Renderer]:
    from osgeo import gdal

    gdal.UseExceptions()
    source = gdal.Open(path)

    def render(zoom: int, x: int, y: int) -> bytes:
        side = 2 * EDGE / 2**zoom
        west, north = x * side - EDGE, EDGE - y * side
        warped = gdal.Warp("", source, format="MEM", dstSRS="EPSG:3857", resampleAlg="bilinear",
                           outputBounds=(west, north - side, west + side, north),
                           width=TILE, height=TILE)
        name = "/vsimem/tile.jpg"
        gdal.GetDriverByName("JPEG").CreateCopy(name, warped, options=[f"QUALITY={QUALITY}"])
        return bytes(gdal.VSIGetMemFileBuffer_unsafe(name))

    return f"GDAL {gdal.__version__}", render


def open_with_rio_tiler(path: str) -> tuple[str, Renderer]:
    import rio_tiler.io

    source = rio_tiler.io.Reader(path)

    def render(zoom: int, x: int, y: int) -> bytes:
        tile = source.tile(x, y, zoom, tilesize=TILE, reproject_method="bilinear")
        return bytes(tile.render(img_format="JPEG", quality=QUALITY))

    return f"rio-tiler {rio_tiler.__version__}", render


PEERS = {"gdal": open_with_gdal, "rio-tiler": open_with_rio_tiler}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("image")
    parser.add_argument("last", type=Path)
    parser.add_argument("tiles", nargs="+", metavar="Z/X/Y")
    arguments = parser.parse_args()
    # More threads would only add to its CPU time.
    os.environ["GDAL_NUM_THREADS"] = "1"
    try:
        name, render = PEERS[arguments.peer](arguments.image)
    except ImportError as error:
        print(f"Python has no {error.name} module", file=sys.stderr)
        return NOT_INSTALLED
    first, *timed = (tuple(map(int, tile.split("/"))) for tile in arguments.tiles)
    body = render(*first)
    start = time.process_time()
    for tile in timed:
        body = render(*tile)
    print(json.dumps({"name": name, "cpu_seconds": time.process_time() - start}))
    arguments.last.write_bytes(body)
    return 0


if __name__ == "__main__":
    sys.exit(main())
