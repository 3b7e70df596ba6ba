#!/usr/bin/env python3
"""Measures what a node needs as its archive grows to a million slides, with `--memory 256M`.

The slides are hard links to a few copies of one that has the tile index of a 100,000 x 80,000 px
scan, in folders of a thousand. Times are the server's CPU time, with the folders in the kernel's
cache. It prints a line of JSON for each size.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import os
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import inputs
import metrics
import reference
import servers
from model import Bench, Details, Failed, Skipped

import grow_slide  # on the path that inputs sets

SIZE, FOLDER, MOST_LINKS, VISITED, MIB = (100_000, 80_000), 1000, 50_000, 3000, 1 << 20


def name_of(number: int) -> str:
    return f"{number // FOLDER:04}/{number % FOLDER:03}.svs"


def write_model(bench: Bench) -> inputs.Slide:
    """Its tiles are all one, stored once, so that a copy is hardly larger than its index."""
    coded = inputs.codestreams(bench, "part1")[:1]
    path, link = bench.work / "model.svs", 8
    grow_slide.write_slide(path, [coded[0].read_bytes()], grow_slide.APERIO_RGB, [(256, 256)])
    with path.open("r+b") as file:
        tile = grow_slide.read_first_directory(file)
        file.seek(0, os.SEEK_END)
        for width, height in grow_slide.level_sizes(SIZE, [4, 16, 64]):
            count = -(-width // inputs.TILE) * -(-height // inputs.TILE)
            fields: grow_slide.Fields = {
                tag: (grow_slide.LONG, items) for tag, items in tile.items()}
            fields |= {tag: (grow_slide.LONG, tile[tag] * count)
                       for tag in (grow_slide.OFFSETS, grow_slide.BYTE_COUNTS)}
            fields |= {grow_slide.WIDTH: (grow_slide.LONG, [width]),
                       grow_slide.HEIGHT: (grow_slide.LONG, [height]),
                       grow_slide.DESCRIPTION: (grow_slide.ASCII, grow_slide.HEADING)}
            link = grow_slide.write_directory(file, fields, link)
    return inputs.Slide(path, coded, inputs.TILE, SIZE[0] // inputs.TILE, SIZE[1] // inputs.TILE)


def grow(root: Path, model: Path, numbers: range) -> None:
    for number in numbers:
        original = model.with_name(f"copy-{number // MOST_LINKS}")
        if number % MOST_LINKS == 0:
            shutil.copy(model, original)
        if number % FOLDER == 0:
            (root / name_of(number)).parent.mkdir(parents=True)
        os.link(original, f"{root}/{name_of(number)}")


def measure(server: servers.Server, slide: inputs.Slide, count: int) -> Details:
    @contextlib.contextmanager
    def timed(name: str, times: int) -> Iterator[range]:
        before = metrics.read_cpu_seconds(server)
        yield range(times)
        found[name] = round(1000 * (metrics.read_cpu_seconds(server) - before) / times, 2)

    found: Details = {"slides": count, "start_ms": round(1000 * metrics.read_cpu_seconds(server))}
    chance = random.Random(1)
    with timed("page_ms", 20) as times:
        for _ in times:
            after = name_of(chance.randrange(count - 100))
            if len(json.loads(server.get(f"/images?after={after}"))["images"]) != 100:
                raise Failed(f"the page after {after} is not full")
    with timed("search_ms", 1):
        if json.loads(server.get("/images?q=absent"))["images"]:
            raise Failed("a search found what is not there")
    names = [name_of(number) for number in chance.sample(range(count), min(count, VISITED))]
    with timed("first_tile_ms", len(names)):
        for name in names:
            x, y = chance.randrange(slide.columns), chance.randrange(slide.rows)
            body = server.get(f"/tiles/{name}/{slide.max_zoom}/{x}/{y}.jpg")
    reference.check_response(body, slide, x, y)
    with timed("next_tile_ms", 300) as times:
        for x in times:
            server.get(f"/tiles/{name}/{slide.max_zoom}/{x}/0.jpg")
    now = metrics.read(server)
    return found | {"visited": len(names), "open_images": now["open_images"],
                    "resident_peak_mib": round(now["resident_peak_bytes"] / MIB),
                    "descriptors": len(os.listdir(f"/proc/{server.group}/fd"))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lamella", default="lamella", help="the program (%(default)s)")
    parser.add_argument("--corpus", type=Path, default=os.environ.get("LAMELLA_CORPUS", "corpus"),
                        help="the folder of real images (LAMELLA_CORPUS)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        slide = write_model(Bench(options.lamella, options.corpus, Path(work), 0, 1, None, 0))
        for made, count in itertools.pairwise([0, 1000, 100_000, 1_000_000]):
            grow(Path(work, "served"), slide.path, range(made, count))
            with servers.lamella(options.lamella, Path(work, "served"), "--backend", "cpu",
                                 "--memory", "256M", "--read-ahead", "off") as server:
                print(json.dumps(measure(server, slide, count)), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (Skipped, Failed) as reason:
        sys.exit(f"sizing.py: {reason}")
