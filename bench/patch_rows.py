"""Random cold patches through the library: to PyTorch on the GPU, and to NumPy beside OpenSlide."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import inputs
from model import HERE, Bench, Details, Failed, Result, Row, Skipped, output_of, program

TABLE, UNIT = "Reading random 256 px patches", "patches/s"
MOST_DOWNLOAD = 1024  # bytes a patch: its tiles' statuses, and no pixel


def run_reader(bench: Bench, slide: inputs.Slide, *arguments: object) -> Details:
    built = Path(program(bench.lamella)).resolve().parent / ".libs/liblamella.so.0"
    if built.exists():
        os.environ.setdefault("LAMELLA_LIBRARY", str(built))
    figures: Details = json.loads(output_of(
        sys.executable, HERE / "patch_reader.py", slide.path, *arguments,
        "--seconds", bench.seconds, seconds=bench.seconds))
    return figures


def gpu_slide(bench: Bench) -> inputs.Slide:
    if not bench.card:
        raise Skipped("lamella has no GPU")
    return inputs.large_slide(bench, "part1")


def to_tensors(bench: Bench, placing: str) -> list[Result]:
    figures = run_reader(bench, gpu_slide(bench), placing)
    if figures["downloaded_bytes"] > MOST_DOWNLOAD * figures["patches"] or figures["cpu_tiles"]:
        raise Failed(f"pixels passed through the host: {figures}")
    return [Result(TABLE, f"To PyTorch on the GPU, {placing}", "Lamella", figures["per_second"],
                   UNIT, details=figures)]


def ours(bench: Bench, batch: int) -> list[Result]:
    figures = run_reader(bench, inputs.small_slide(bench), "lamella", "--batch", batch)
    return [Result(TABLE, f"To NumPy, {batch} a call", "Lamella", figures["per_second"], UNIT,
                   against="patches-openslide", details=figures)]


def theirs(bench: Bench) -> list[Result]:
    figures = run_reader(bench, inputs.small_slide(bench), "openslide")
    return [Result(TABLE, "To NumPy, 1 a call", f"OpenSlide {figures['version']}",
                   figures["per_second"], UNIT, details=figures)]


def rows() -> Iterator[Row]:
    for placing in ("unaligned", "aligned"):
        yield Row(f"patches-cuda-{placing}", partial(to_tensors, placing=placing), [gpu_slide])
    yield Row("patches-single", partial(ours, batch=1), [inputs.small_slide])
    yield Row("patches-batched", partial(ours, batch=128), [inputs.small_slide])
    yield Row("patches-openslide", theirs, [inputs.small_slide])
