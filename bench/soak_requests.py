"""The requests of a soak, and the judgement of their answers."""

from __future__ import annotations

import contextlib
import functools
import http.client
import io
import json
import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

import reference
from inputs import TILE
from model import Details, Failed
from reference import Pixels
from servers import LOOPBACK, Server
from soak_files import GRID, Edition

PATIENCE = 60  # seconds; more than a request may wait in the server's queue
BROKEN = 0  # stands for the status of a reply that ended early


@dataclass(frozen=True)
class Request:
    path: str  # holds {id}
    origins: tuple[tuple[int, int], ...] = ()  # of patches

    def send(self, link: http.client.HTTPConnection, image: str) -> None:
        body = json.dumps({"origins": self.origins}) if self.origins else None
        link.request("POST" if body else "GET", self.path.format(id=image), body)

    def answer(self, link: http.client.HTTPConnection, image: str) -> tuple[int, bytes]:
        self.send(link, image)
        response = link.getresponse()
        try:
            return response.status, response.read()
        except (http.client.IncompleteRead, ConnectionResetError):
            link.close()
            return BROKEN, b""


def connect(server: Server) -> contextlib.closing[http.client.HTTPConnection]:
    return contextlib.closing(http.client.HTTPConnection(LOOPBACK, server.port, PATIENCE))


def grid_place(chance: random.Random, image: Details, size: int) -> tuple[int, int, int]:
    """A power of two to shrink by, and a column and a row."""
    most = max(math.ceil(math.log2(max(image["width"], image["height"]) / size)), 0)
    shrink = min(int(chance.expovariate(0.9)), most)
    return (shrink, chance.randrange(math.ceil(image["width"] / (size << shrink))),
            chance.randrange(math.ceil(image["height"] / (size << shrink))))


def origin(chance: random.Random, image: Details) -> tuple[int, int]:
    return chance.randrange(image["width"]), chance.randrange(image["height"])


def tile(chance: random.Random, image: Details) -> Request:
    shrink, x, y = grid_place(chance, image, TILE)
    suffix = chance.choice(["", "", ".jpg", ".png", ".png", ".webp"])
    style = chance.choice([""] * 5 + ["&quality=95", "&bidx=1&colormap_name=viridis"])
    return Request(f"/tiles/{{id}}/{image['max_zoom'] - shrink}/{x}/{y}{suffix}?grid=pixel{style}")


def deep_zoom(chance: random.Random, image: Details) -> Request:
    shrink, x, y = grid_place(chance, image, image["deep_zoom"]["tile_size"])
    level = math.ceil(math.log2(max(image["width"], image["height"]))) - shrink
    return Request(f"/dzi/{{id}}_files/{level}/{x}_{y}.jpeg")


def iiif(chance: random.Random, image: Details) -> Request:
    x, y = origin(chance, image)
    turn, suffix = chance.choice(["0", "0", "90", "!180"]), chance.choice(["jpg", "png"])
    return Request(f"/iiif/3/{{id}}/{x},{y},500,400/^!300,300/{turn}/default.{suffix}")


def region(chance: random.Random, image: Details) -> Request:
    (x, y), side = origin(chance, image), chance.choice([100, 300, 300, 300, 1200])
    return Request(f"/region/{{id}}?x={x}&y={y}&width={side}&height={side}&format=npy")


def patches(chance: random.Random, image: Details) -> Request:
    return Request("/patches/{id}?width=96&height=96",
                   tuple(origin(chance, image) for _ in range(chance.randint(1, 8))))


def thumbnail(chance: random.Random, _: Details) -> Request:
    return Request(f"/associated/{{id}}/thumbnail.jpg?size={chance.choice([128, 256])}")


def map_tile(chance: random.Random, image: Details) -> Request:
    """Around the image's middle, and now and then off its edge."""
    longitude, latitude = image["map"]["center"][:2]
    zoom = chance.randint(image["map"]["min_zoom"], image["map"]["max_zoom"] + 1)
    reach = 2 ** (zoom - image["map"]["min_zoom"]) / 2
    middle = 0.5 + longitude / 360, 0.5 - math.asinh(math.tan(math.radians(latitude))) / math.tau
    x, y = (int(share * 2**zoom + chance.uniform(-reach, reach)) % 2**zoom for share in middle)
    return Request(f"/tiles/{{id}}/{zoom}/{x}/{y}{chance.choice(['', '.png', '.jpg'])}")


def point(chance: random.Random, image: Details) -> Request:
    longitude, latitude = (at + chance.uniform(-1e-4, 1e-4) for at in image["map"]["center"][:2])
    return Request(f"/point/{{id}}/{longitude:.7f},{latitude:.7f}")


def document(chance: random.Random, _: Details) -> Request:
    return Request(chance.choice([
        "/images/{id}", "/images?limit=20", "/dzi/{id}.dzi", "/iiif/3/{id}/info.json",
        "/tiles/{id}/tile.json", "/wmts/{id}/WMTSCapabilities.xml"]))


Kind = Callable[[random.Random, Details], Request]
ANY_IMAGE: list[Kind] = [*[tile] * 8, *[deep_zoom] * 5, iiif, iiif, region, patches, thumbnail,
                         document]
ANY_MAP: list[Kind] = [*ANY_IMAGE, *[map_tile] * 20, point]


def content(body: bytes) -> object:
    """What must be equal. The backends' files differ, but decode to the same pixels."""
    if not body.startswith((b"\xff\xd8", b"\x89PNG", b"RIFF")):
        return body
    with Image.open(io.BytesIO(body)) as picture:
        return picture.size, picture.mode, picture.tobytes()


@functools.cache
def cell_by_openjpeg(codestream: bytes) -> Pixels:
    return reference.open_picture(io.BytesIO(codestream))


def check_against_openjpeg(request: Request, body: bytes, cells: tuple[bytes, ...]) -> None:
    """Of a region of a grown slide."""
    x, y = map(int, re.findall(r"[?&][xy]=(\d+)", request.path))
    pixels = np.load(io.BytesIO(body))[:GRID * TILE - y, :GRID * TILE - x].astype(np.int32)
    rows, columns = (range(start // TILE, math.ceil((start + length) / TILE))
                     for start, length in zip((y, x), pixels.shape))
    whole = np.vstack([np.hstack([cell_by_openjpeg(cells[(row * GRID + column) % len(cells)])
                                  for column in columns]) for row in rows])
    reference.check_pixels(pixels, whole[y % TILE:, x % TILE:][:len(pixels), :pixels.shape[1]])


@dataclass(frozen=True)
class Sample:
    kind: Kind
    request: Request
    image: str
    held: list[Edition | None]
    status: int
    body: bytes

    def judge(self, witness: Server) -> list[str]:
        """The answer must be the witness's for one edition, whole. Says what was compared."""
        statuses = []
        for edition in filter(None, self.held):
            with connect(witness) as link:
                status, body = self.request.answer(link, edition.name)
            statuses.append(status)
            if status != self.status:
                continue
            if status != 200 or self.kind is document:  # which names its image and server
                return ["status"]
            if content(body) != content(self.body):
                continue
            if self.kind is region and edition.cells:
                check_against_openjpeg(self.request, self.body, edition.cells)
                return ["region", "openjpeg"]
            return [self.kind.__name__]
        names = [edition and edition.name for edition in self.held]
        told = self.body[:200] if self.status != 200 else f"{len(self.body)} bytes"
        raise Failed(f"{self.request.path.format(id=self.image)} gave {self.status} ({told!r}), "
                     f"unlike each of {names}, which gave {statuses}")
