#!/usr/bin/env python3
"""Reads cold 256 px regions through OpenSlide's C functions, and prints figures as JSON."""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_double, c_int32, c_int64, c_void_p
from itertools import product

from model import NOT_INSTALLED, Details

SIDE = 256
STEP = 2 * SIDE  # so that no two regions share a tile
SWEEP_STEP = SIDE - 2  # as in Deep Zoom with an overlap of 1


class Slide:
    def __init__(self, library: ctypes.CDLL, path: str, level: int) -> None:
        library.openslide_open.restype = c_void_p
        library.openslide_get_error.restype = library.openslide_get_version.restype = c_char_p
        library.openslide_get_level_downsample.restype = c_double
        library.openslide_read_region.argtypes = [c_void_p, c_void_p, c_int64, c_int64, c_int32,
                                                  c_int64, c_int64]
        self.library, self.level = library, level
        self.handle = c_void_p(library.openslide_open(os.fsencode(path)))
        if not self.handle:
            sys.exit("the slide is not recognised")

    def cold_origins(self, sweep: bool) -> list[tuple[int, int]]:
        width, height = c_int64(), c_int64()
        self.library.openslide_get_level_dimensions(self.handle, self.level, byref(width),
                                                    byref(height))
        factor = self.library.openslide_get_level_downsample(self.handle, self.level)
        if sweep:
            return [(int(x * factor), int(y * factor))
                    for y in range(0, height.value - SIDE, SWEEP_STEP)
                    for x in range(0, width.value - SIDE, SWEEP_STEP)]
        chance = random.Random(1)
        origins = [(int((x * STEP + chance.uniform(1, SIDE - 2)) * factor),
                    int((y * STEP + chance.uniform(1, SIDE - 2)) * factor))
                   for x, y in product(range(width.value // STEP), range(height.value // STEP))]
        chance.shuffle(origins)
        return origins

    def read(self, origin: tuple[int, int]) -> bytes:
        pixels = ctypes.create_string_buffer(4 * SIDE * SIDE)
        self.library.openslide_read_region(self.handle, pixels, *origin, self.level, SIDE, SIDE)
        if error := self.library.openslide_get_error(self.handle):
            sys.exit(error.decode())
        return pixels.raw


def measure(slide: Slide, threads: int, seconds: float, sweep: bool) -> Details:
    first, *origins = slide.cold_origins(sweep)
    sample = slide.read(first)
    start, cpu = time.perf_counter(), time.process_time()

    def read_share(index: int) -> int:
        done = 0
        for origin in origins[index::threads]:
            if time.perf_counter() > start + seconds:
                break
            slide.read(origin)
            done += 1
        return done

    with ThreadPoolExecutor(threads) as pool:
        reads = sum(pool.map(read_share, range(threads)))
    return {"reads": reads, "seconds": time.perf_counter() - start,
            "cpu_seconds": time.process_time() - cpu, "sample": sample.hex(),
            "version": slide.library.openslide_get_version().decode()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("slide")
    parser.add_argument("--level", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--sweep", action="store_true", help="row by row, and not at random")
    arguments = parser.parse_args()
    os.environ["LAMELLA_BACKEND"] = "cpu"
    try:
        library = ctypes.CDLL(arguments.library)
    except OSError as reason:
        print(reason, file=sys.stderr)
        sys.exit(NOT_INSTALLED)
    slide = Slide(library, arguments.slide, arguments.level)
    print(json.dumps(measure(slide, arguments.threads, arguments.seconds, arguments.sweep)))


if __name__ == "__main__":
    main()
