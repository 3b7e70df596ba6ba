"""OpenSlide's C functions in ctypes, for the drop-in and the real library alike.

As a program, it loads the library that its argument names, and answers pickled calls of the
functions below. So OpenSlide 4 runs in its own Python, with the libraries that it was built for.
"""

import ctypes
import os
import pickle
import sys
from ctypes import (POINTER, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p)

H, TEXT, NAMES, SIZE = c_void_p, c_char_p, POINTER(c_char_p), [POINTER(c_int64)] * 2
FUNCTIONS = {
    "get_version": (TEXT,), "detect_vendor": (TEXT, TEXT), "open": (H, TEXT), "close": (None, H),
    "get_error": (TEXT, H), "get_level_count": (c_int32, H),
    "get_level0_dimensions": (None, H, *SIZE), "get_level_dimensions": (None, H, c_int32, *SIZE),
    "get_level_downsample": (c_double, H, c_int32),
    "get_best_level_for_downsample": (c_int32, H, c_double),
    "read_region": (None, H, c_void_p, c_int64, c_int64, c_int32, c_int64, c_int64),
    "get_property_names": (NAMES, H), "get_property_value": (TEXT, H, TEXT),
    "get_icc_profile_size": (c_int64, H), "read_icc_profile": (None, H, c_void_p),
    "get_associated_image_names": (NAMES, H),
    "get_associated_image_dimensions": (None, H, TEXT, *SIZE),
    "read_associated_image": (None, H, TEXT, c_void_p),
    "get_associated_image_icc_profile_size": (c_int64, H, TEXT),
    "read_associated_image_icc_profile": (None, H, TEXT, c_void_p),
    "cache_create": (c_void_p, c_size_t), "set_cache": (None, H, c_void_p),
    "cache_release": (None, c_void_p),
}
UNTOUCHED = b"\xa5"


class Library:
    def __init__(self, path, mode):
        library = ctypes.CDLL(path, mode)
        for name, (result, *arguments) in FUNCTIONS.items():
            function = getattr(library, "openslide_" + name, None)
            if function:
                function.restype, function.argtypes = result, arguments
            setattr(self, name, function)


def size(function, *arguments):
    width, height = c_int64(7), c_int64(7)
    function(*arguments, width, height)
    return width.value, height.value


def filled(count, fill):
    """After an error a size is -1, but the real one is still cleared."""
    buffer = ctypes.create_string_buffer(UNTOUCHED * ((count if count >= 0 else 1 << 16) + 8))
    fill(buffer)
    assert buffer.raw[-9:-1] == UNTOUCHED * 8
    return buffer.raw[:-9]


def names(array):
    listed = []
    while array[len(listed)]:
        listed.append(array[len(listed)])
    return listed


def picture(api, slide, name):
    width, height = size(api.get_associated_image_dimensions, slide, name)
    told = {"size": (width, height), "pixels": filled(
        4 * width * abs(height), lambda to: api.read_associated_image(slide, name, to))}
    if api.get_icc_profile_size:
        count = api.get_associated_image_icc_profile_size(slide, name)
        told["profile"] = count, filled(
            count, lambda to: api.read_associated_image_icc_profile(slide, name, to))
    return told


def facts(api, slide):
    """All that the functions tell, also of levels and names that do not exist."""
    levels = range(-1, max(api.get_level_count(slide), 0) + 1)
    pictures = names(api.get_associated_image_names(slide))
    told = {
        "failed": api.get_error(slide) is not None, "count": api.get_level_count(slide),
        "size": size(api.get_level0_dimensions, slide),
        "sizes": [size(api.get_level_dimensions, slide, level) for level in levels],
        "downsamples": [api.get_level_downsample(slide, level) for level in levels],
        "best": [api.get_best_level_for_downsample(slide, factor)
                 for factor in (-1, 0.5, 1, 2, 2.1, 4, 4.1, 9, 1e9, float("nan"))],
        "properties": [(name, api.get_property_value(slide, name))
                       for name in names(api.get_property_names(slide)) + [b"unknown"]],
        "pictures": {name: picture(api, slide, name) for name in pictures + [b"unknown"]},
    }
    if api.get_icc_profile_size:
        count = api.get_icc_profile_size(slide)
        told["profile"] = count, filled(count, lambda to: api.read_icc_profile(slide, to))
    return told


def region(api, slide, x, y, level, width, height):
    return filled(4 * width * height,
                  lambda to: api.read_region(slide, to, x, y, level, width, height))


def visit(api, path, regions=()):
    """The facts after the regions were read, with those under "regions"."""
    vendor, slide = api.detect_vendor(os.fsencode(path)), api.open(os.fsencode(path))
    if not slide:
        return {"vendor": vendor, "opened": False}
    if api.cache_create:
        cache = api.cache_create(1 << 23)
        api.set_cache(slide, cache)
        api.cache_release(cache)
    api.read_region(slide, None, 0, 0, 0, 0, 0)
    pixels = [region(api, slide, *one) for one in regions]
    told = facts(api, slide) | {"vendor": vendor, "opened": True, "regions": pixels,
                                "error": api.get_error(slide)}
    api.close(slide)
    return told


def hold(api, path):
    return api.open(os.fsencode(path))


def read_held(api, slide, regions):
    return [region(api, slide, *one) for one in regions], api.get_error(slide)


def in_threads(api, slide, regions):
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda one: region(api, slide, *one), regions)), api.get_error(slide)


def change_folder(api, path):
    os.chdir(path)


def in_forks(api, path, regions):
    """Each region as a forked worker reads it, while a thread of the parent keeps reading."""
    import multiprocessing
    import threading

    slide, done = api.open(os.fsencode(path)), threading.Event()
    context, pixels = multiprocessing.get_context("fork"), []

    def keep_reading():
        while not done.is_set():
            region(api, slide, *regions[0])

    thread = threading.Thread(target=keep_reading)
    region(api, slide, *regions[0])
    thread.start()
    for one in regions:
        receiver, sender = context.Pipe(False)
        worker = context.Process(target=lambda: sender.send(region(api, slide, *one)))
        worker.start()
        sender.close()
        pixels.append(receiver.recv())
        worker.join()
    done.set()
    thread.join()
    api.close(slide)
    return pixels


def mapped(api):
    with open("/proc/self/maps") as maps:
        return {line.split(None, 5)[-1].strip() for line in maps}


def main():
    api = Library(sys.argv[1], getattr(os, sys.argv[2]))
    while sys.stdin.buffer.peek():
        name, *arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(globals()[name](api, *arguments), sys.stdout.buffer, 4)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
