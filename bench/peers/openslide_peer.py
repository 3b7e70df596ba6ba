#!/usr/bin/env python3
"""OpenSlide as a peer: a Deep Zoom server with no framework, or bare `read_region` calls."""

from __future__ import annotations

import argparse
import io
import json
import multiprocessing
import re
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing.synchronize import Barrier

import openslide
from openslide.deepzoom import DeepZoomGenerator

TILE, QUALITY = 256, 85
FORK = multiprocessing.get_context("fork")


class Tiles(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    pyramid: DeepZoomGenerator

    def do_GET(self) -> None:
        level, column, row = map(int, re.findall(r"\d+", self.path))
        body = io.BytesIO()
        self.pyramid.get_tile(level, (column, row)).save(body, "jpeg", quality=QUALITY)
        head = b"HTTP/1.1 200 OK\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
        self.wfile.write(head % body.tell() + body.getvalue())


def serve_connections(server: HTTPServer, path: str, ready: Barrier) -> None:
    Tiles.pyramid = DeepZoomGenerator(openslide.OpenSlide(path), TILE, overlap=0)
    ready.wait()
    server.serve_forever()


def serve(path: str, processes: int) -> None:
    """Each process holds the slide open and serves one connection at a time."""
    HTTPServer.request_queue_size = 4 * processes
    server = HTTPServer(("127.0.0.1", 0), Tiles)
    ready = FORK.Barrier(processes + 1)
    for _ in range(processes):
        FORK.Process(target=serve_connections, args=(server, path, ready)).start()
    ready.wait()
    print(f"{openslide.__library_version__} at http://127.0.0.1:{server.server_port}/", flush=True)


def read_share(path: str, share: int, shares: int, seconds: float) -> tuple[int, float]:
    """Tiles read, each once, and the CPU seconds that they took."""
    slide = openslide.OpenSlide(path)
    columns, rows = (side // TILE for side in slide.dimensions)
    count, deadline, start = 0, time.monotonic() + seconds, time.process_time()
    for index in range(share, columns * rows, shares):
        slide.read_region((index % columns * TILE, index // columns * TILE), 0, (TILE, TILE))
        count += 1
        if time.monotonic() > deadline:
            break
    return count, time.process_time() - start


def read(path: str, processes: int, seconds: float) -> None:
    with FORK.Pool(processes) as pool:
        shares = pool.starmap(read_share, [(path, i, processes, seconds) for i in range(processes)])
    tiles, cpu_seconds = map(sum, zip(*shares))
    print(json.dumps({"version": openslide.__library_version__, "tiles": tiles,
                      "cpu_seconds": cpu_seconds}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slide")
    parser.add_argument("processes", type=int)
    parser.add_argument("--read", type=float, metavar="SECONDS", help="read instead of serving")
    arguments = parser.parse_args()
    if arguments.read:
        read(arguments.slide, arguments.processes, arguments.read)
    else:
        serve(arguments.slide, arguments.processes)


if __name__ == "__main__":
    main()
