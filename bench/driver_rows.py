"""A whole Sentinel-like band through GDAL: Lamella's driver beside JP2OpenJPEG on all threads."""

from __future__ import annotations

import json
import os
import resource
import statistics
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import inputs
from model import HERE, MS, Bench, Failed, Result, Row, Skipped, output_of, program

TABLE, OURS, THEIRS = "A whole Sentinel-2 band through GDAL", "LAMELLA", "JP2OpenJPEG"
CPU_READS, GPU_READS = 1, 7
WORK = {"rasterio": "One RasterIO", "translate": "gdal_translate",
        "translate16": "gdal_translate -co NBITS=16"}


def copies(bench: Bench) -> list[Path]:
    """Links to one file, but images of their own, so that no read finds another's tiles."""
    band = inputs.band_10m(bench)
    return [inputs.kept(bench, f"band-10m-{number}.jp2", partial(os.link, band))
            for number in range(GPU_READS + 1)]


def true_crc(bench: Bench) -> int:
    def write(path: Path) -> None:
        samples = path.with_suffix(".rawl")
        output_of("opj_decompress", "-i", inputs.band_10m(bench), "-o", samples,
                  "-threads", bench.cores)
        path.write_text(str(zlib.crc32(samples.read_bytes())))
        samples.unlink()

    return int(inputs.kept(bench, "band-10m.crc", write).read_text())


def settings(bench: Bench, driver: str, backend: str) -> list[str]:
    """For env. A driver in the build folder goes before an installed one."""
    if backend == "cuda" and not bench.card:
        raise Skipped("lamella has no GPU")
    chosen = [f"LAMELLA_BACKEND={backend}", "GDAL_NUM_THREADS=ALL_CPUS",
              f"LAMELLA_CLAIM_FILES={'YES' if driver == OURS else 'NO'}"]
    build = Path(program(bench.lamella)).resolve().parent
    for name, folder in (("GDAL_DRIVER_PATH", build / "plugins/gdal/.libs"),
                         ("LD_LIBRARY_PATH", build / ".libs")):
        if folder.is_dir():
            chosen.append(f"{name}={folder}:{os.environ.get(name, '')}".rstrip(":"))
    return chosen


def result(bench: Bench, row: str, driver: str, backend: str, seconds: float,
           details: dict[str, object]) -> list[Result]:
    where = "GPU" if backend == "cuda" else f"{bench.cores} cores"
    against = f"driver-{row}-openjpeg" if driver == OURS else None
    return [Result(TABLE, f"{WORK[row]}, {where}", "Lamella" if driver == OURS else THEIRS,
                   1000 * seconds, MS, against=against, details=details)]


def raster_io(bench: Bench, driver: str, backend: str) -> list[Result]:
    files = copies(bench)[:1 + (GPU_READS if backend == "cuda" else CPU_READS)]
    figures = json.loads(output_of("env", *settings(bench, driver, backend), sys.executable,
                                   HERE / "peers/gdal_reader.py", driver, *files))
    if {read["crc"] for read in figures["reads"]} != {true_crc(bench)}:
        raise Failed("the pixels are not OpenJPEG's")
    seconds = statistics.median(read["seconds"] for read in figures["reads"])
    return result(bench, "rasterio", driver, backend, seconds, figures)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def translate(bench: Bench, row: str, driver: str) -> list[Result]:
    """The whole process, which writes an uncompressed GeoTIFF. From JP2OpenJPEG, GDAL packs that
    to the band's 15 bits unless told otherwise, so only translate16 compares equal work."""
    command = [*settings(bench, driver, "cpu"), program("gdal_translate")]
    if f" {driver} " not in output_of("env", *command, "--formats"):
        raise Skipped(f"GDAL has no {driver} driver")
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        copy, samples = Path(folder, "band.tif"), Path(folder, "band.raw")
        start, cpu_start = time.monotonic(), children_cpu_seconds()
        output_of("env", *command, *WORK[row].split()[1:], "-if", driver,
                  inputs.band_10m(bench), copy)
        seconds, cpu_seconds = time.monotonic() - start, children_cpu_seconds() - cpu_start
        output_of("gdal_translate", "-of", "ENVI", copy, samples)
        if zlib.crc32(samples.read_bytes()) != true_crc(bench):
            raise Failed("the pixels are not OpenJPEG's")
    return result(bench, row, driver, "cpu", seconds, {"cpu_seconds": cpu_seconds})


def rows() -> Iterator[Row]:
    needs = [copies, true_crc]
    for name, driver, backend in (("cuda", OURS, "cuda"), ("cores", OURS, "cpu"),
                                  ("openjpeg", THEIRS, "cpu")):
        yield Row(f"driver-rasterio-{name}", partial(raster_io, driver=driver, backend=backend),
                  needs)
    for row in "translate", "translate16":
        for name, driver in (("cores", OURS), ("openjpeg", THEIRS)):
            yield Row(f"driver-{row}-{name}", partial(translate, row=row, driver=driver), needs)
