#!/usr/bin/env python3
"""Times one RasterIO of a whole 16-bit band, through GDAL's C API, so that it needs no bindings.

Each name is opened and read once. The first only warms up, which leaves out the start of CUDA.
"""

from __future__ import annotations

import argparse
import ctypes
import ctypes.util
import json
import os
import sys
import time
import zlib
from ctypes import c_char_p, c_int, c_void_p
from typing import Any

import numpy as np

NOT_INSTALLED, READ, UINT16 = 77, 0, 2


def load_gdal() -> ctypes.CDLL:
    name = os.environ.get("LAMELLA_GDAL") or ctypes.util.find_library("gdal") or "libgdal.so"
    gdal = ctypes.CDLL(name)
    signatures: dict[str, tuple[Any, list[Any]]] = {
        "GDALOpen": (c_void_p, [c_char_p, c_int]),
        "GDALClose": (None, [c_void_p]),
        "GDALGetDatasetDriver": (c_void_p, [c_void_p]),
        "GDALGetDriverByName": (c_void_p, [c_char_p]),
        "GDALGetRasterXSize": (c_int, [c_void_p]),
        "GDALGetRasterYSize": (c_int, [c_void_p]),
        "GDALGetRasterBand": (c_void_p, [c_void_p, c_int]),
        "GDALRasterIO": (c_int, [c_void_p, *[c_int] * 5, c_void_p, *[c_int] * 5]),
        "GDALVersionInfo": (c_char_p, [c_char_p]),
    }
    for function, (result, arguments) in signatures.items():
        getattr(gdal, function).restype = result
        getattr(gdal, function).argtypes = arguments
    gdal.GDALAllRegister()
    return gdal


def read_band(gdal: ctypes.CDLL, driver: int, name: str) -> dict[str, float]:
    dataset = gdal.GDALOpen(os.fsencode(name), READ)
    if not dataset or gdal.GDALGetDatasetDriver(dataset) != driver:
        sys.exit(f"the driver did not open {name}")
    width, height = gdal.GDALGetRasterXSize(dataset), gdal.GDALGetRasterYSize(dataset)
    pixels = np.ones((height, width), np.uint16)  # so that its pages exist
    start, cpu_start = time.perf_counter(), time.process_time()
    failed = gdal.GDALRasterIO(gdal.GDALGetRasterBand(dataset, 1), READ, 0, 0, width, height,
                               pixels.ctypes.data, width, height, UINT16, 0, 0)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    gdal.GDALClose(dataset)
    if failed:
        sys.exit(f"the driver did not read {name}")
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "crc": zlib.crc32(pixels.data)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver")
    parser.add_argument("names", nargs="+")
    arguments = parser.parse_args()
    try:
        gdal = load_gdal()
    except OSError as error:
        print(f"{error}; LAMELLA_GDAL can name GDAL's library", file=sys.stderr)
        return NOT_INSTALLED
    driver = gdal.GDALGetDriverByName(arguments.driver.encode())
    if not driver:
        print(f"GDAL has no {arguments.driver} driver", file=sys.stderr)
        return NOT_INSTALLED
    first, *reads = (read_band(gdal, driver, name) for name in arguments.names)
    version = gdal.GDALVersionInfo(b"RELEASE_NAME").decode()
    print(json.dumps({"version": version, "first": first, "reads": reads}))
    return 0


if __name__ == "__main__":
    sys.exit(main())
