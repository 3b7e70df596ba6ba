"""Runs under failing_new.cpp: fails each of the driver's allocations in turn, and prints how many
each call has."""

import ctypes
import itertools
import sys

from osgeo import gdal

CALLS = {
    "open": lambda dataset: gdal.Open(dataset.GetDescription()),
    "bands": lambda dataset: dataset.ReadRaster(),
    "a row": lambda dataset: dataset.ReadRaster(0, 0, 9, 1),
    "band": lambda dataset: dataset.GetRasterBand(1).ReadRaster(),
    "block": lambda dataset: dataset.GetRasterBand(1).ReadBlock(0, 0),
    "mask": lambda dataset: dataset.GetRasterBand(1).GetMaskBand().ReadBlock(0, 0),
    "palette": lambda dataset: dataset.GetRasterBand(1).GetColorTable(),
}
left = ctypes.c_int.in_dll(ctypes.CDLL(None), "allocations_left")
errors = []
gdal.PushErrorHandler(lambda kind, number, message: errors.append(number))
gdal.AllRegister()

for name, call in CALLS.items():
    for turn in itertools.count(1):
        dataset = gdal.Open(sys.argv[1])
        errors.clear()
        left.value = turn
        result = call(dataset)
        starved, left.value = left.value == 0, 0
        if not starved:
            break
        assert result is None and gdal.CPLE_OutOfMemory in errors, (name, turn, errors)
        assert call(dataset) is not None, (name, turn)
    assert result is not None and not errors, name
    print(turn - 1)
