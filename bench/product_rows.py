"""Sentinel-2 products: what opening one costs, and a cold tile of its true colour."""

from __future__ import annotations

import json
import os
from pathlib import Path

import inputs
import map_rows
import metrics
import scenes
import servers
from model import CPU_MS, Bench, Failed, Result, Row

TABLE, PRODUCTS = "Sentinel-2 products, with no GPU", 500
FINE = ("B02", "B03", "B04", "B08")
COARSE = ("B01", "B05", "B06", "B07", "B8A", "B09", "B10", "B11", "B12")
PLACE = (f"<PAMDataset><SRS>EPSG:32632</SRS><GeoTransform>{scenes.WEST}, 10, 0, {scenes.NORTH}, 0, "
         "-10</GeoTransform></PAMDataset>")


def archive(bench: Bench) -> Path:
    """The bands of 0.SAFE, 1.SAFE and so on are links to one 10 m band and one 60 m band."""
    fine = inputs.band_10m(bench)
    coarse = inputs.kept(bench, "band-60m.jp2",
                         lambda path: path.write_bytes(inputs.band_60m(bench).read_bytes()))

    def link(folder: Path) -> None:
        for number in range(PRODUCTS):
            bands = folder / f"{number}.SAFE/GRANULE/T/IMG_DATA"
            bands.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.SAFE/MTD_MSIL1C.xml").write_text("<Level-1C_User_Product/>")
            (bands / "T_B02.jp2.aux.xml").write_text(PLACE)
            for name in FINE + COARSE:
                (bands / f"T_{name}.jp2").unlink(missing_ok=True)
                os.link(fine if name in FINE else coarse, bands / f"T_{name}.jp2")

    return inputs.kept(bench, "products", link)


def opening(bench: Bench) -> list[Result]:
    with servers.lamella(bench.lamella, archive(bench), "--backend", "cpu") as server:
        server.get("/images/0.SAFE")
        before, start = metrics.read_when_idle(server), server.cpu_seconds()
        found = [json.loads(server.get(f"/images/{number}.SAFE")) for number in range(1, PRODUCTS)]
        seconds = server.cpu_seconds() - start
        after = metrics.read_when_idle(server)
    growth = after["resident_peak_bytes"] - before["resident_peak_bytes"]
    if any((image["bands"], image["crs"]) != (13, "EPSG:32632") for image in found):
        raise Failed("a product lacks bands or its CRS")
    return [Result(TABLE, "Opening one of 500", "Lamella", 1000 * seconds / len(found), "CPU ms"),
            Result(TABLE, "Resident memory for each", "Lamella", growth / 1024 / len(found), "KiB",
                   name="product-memory")]


def true_colour(bench: Bench) -> list[Result]:
    tiles = map_rows.tiles_apart(map_rows.SOURCES[1])
    with servers.lamella(bench.lamella, archive(bench), "--backend", "cpu") as server:
        server.get(map_rows.warm_up_tile().path("0.SAFE"))
        start = server.cpu_seconds()
        for tile in tiles:
            server.get(tile.path("0.SAFE"))
        seconds = server.cpu_seconds() - start
        stacked = server.get(tiles[0].path("0.SAFE") + ".png")
        alone = server.get(tiles[0].path("0.SAFE/GRANULE/T/IMG_DATA/T_B02.jp2")
                           + ".png?rescale=0,3000&nodata=0")
    if stacked != alone:
        raise Failed("a product's tile differs from that of its band's file")
    return [Result(TABLE, "True colour, tiles far apart", "Lamella", 1000 * seconds / len(tiles),
                   CPU_MS)]


def rows() -> list[Row]:
    return [Row("product-open", opening, [archive]), Row("product-tile", true_colour)]
