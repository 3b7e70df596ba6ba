"""Files that are damaged, are not images, or change while they are served."""

import os

import numpy as np
import pytest

import images
from harness import assert_error, eventually, serve

TILES = images.grid(700, 450)


def tile_url(x, y):
    return f"/tiles/a.svs/2/{x}/{y}.png"


def shows(reply, pixels, x, y):
    expected = pixels[256 * y:256 * (y + 1), 256 * x:256 * (x + 1)]
    height, width = expected.shape[:2]
    return np.array_equal(reply.pixels()[:height, :width], expected)


def replace(path, data):
    path.with_name("new").write_bytes(data)
    path.with_name("new").rename(path)


def rewrite_keeping_the_date(path, data):
    before = path.stat()
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("change", [replace, rewrite_keeping_the_date])
def test_a_changed_file_shows_its_new_pixels_and_never_mixes(slide, pixels, backend, change):
    new = images.pattern(700, 450, seed=1)
    with serve(slide.parent, "--read-ahead", "off", backend=backend) as server:
        old_urls = server.get("/images/a.svs").json()["tiles"]
        old_etag = server.get(tile_url(0, 0)).headers["ETag"]
        change(slide, images.slide_of(new))

        uncached = server.get(old_urls.format(z=2, x=1, y="1.png"))
        assert uncached.status == 404 or shows(uncached, pixels, 1, 1)
        straddling = server.get("/tiles/a.svs/1/0/0.png?size=512")
        assert any(np.array_equal(straddling.pixels()[:450], version[:, :512])
                   for version in (pixels, new))

        headers = {"If-None-Match": old_etag}
        eventually(lambda: server.get(tile_url(0, 0), headers=headers).status == 200)
        assert all(shows(server.get(tile_url(x, y)), new, x, y) for x, y in TILES)
        assert_error(server.get(old_urls.format(z=2, x=0, y=0)), 404, "version")


def test_a_truncated_file_gives_errors_until_it_is_whole_again(slide, slide_bytes, pixels, backend):
    with serve(slide.parent, "--read-ahead", "off", backend=backend) as server:
        assert server.get(tile_url(0, 0)).status == 200
        for size in (len(slide_bytes) // 2, 100, 0):
            os.truncate(slide, size)
            reply = server.get(tile_url(2, 1))
            assert reply.status in (415, 500)
            assert_error(reply, reply.status)
        slide.write_bytes(slide_bytes)
        eventually(lambda: server.get(tile_url(2, 1)).status == 200)
        assert shows(server.get(tile_url(2, 1)), pixels, 2, 1)


def test_files_come_and_go_without_a_restart(slide):
    with serve(slide.parent) as server:
        assert server.get(tile_url(0, 0)).status == 200
        assert_error(server.get("/images/b.svs"), 404)
        slide.rename(slide.with_name("b.svs"))
        eventually(lambda: server.get("/images/b.svs").status == 200)
        eventually(lambda: server.get(tile_url(0, 0)).status == 404)


@pytest.mark.parametrize("damage", [
    lambda tile: b"\0\0" + tile[2:],
    lambda tile: tile[:4] + b"\xff\xff" + tile[6:],
    lambda tile: tile[:len(tile) // 2],
    lambda tile: tile[:tile.index(b"\xff\x93") + 2].ljust(len(tile), b"\xff"),
], ids=["marker", "length", "short", "packets"])
def test_a_damaged_tile_fails_alone(slide, pixels, backend, damage):
    tiles = images.coded_tiles(pixels)
    tiles[1] = damage(tiles[1])
    slide.write_bytes(images.slide(700, 450, tiles))
    with serve(slide.parent, backend=backend) as server:
        for _ in range(2):
            replies = server.get_together([tile_url(x, y) for x, y in TILES])
            assert_error(replies[1], 500)
            for (x, y), reply in zip(TILES, replies):
                assert (x, y) == (1, 0) or shows(reply, pixels, x, y)
        assert_error(server.get("/tiles/a.svs/0/0/0"), 500)
    assert tile_url(1, 0) in server.log()


@pytest.mark.parametrize("content, cause", [
    (b"", ""), (b"just some notes\n" * 9, ""),
    (images.slide(256, 256, [b"????"], compression=33007), "33007"),
], ids=["empty", "text", "compression"])
def test_a_file_that_is_no_supported_image_is_a_415(slide, content, cause):
    slide.with_name("b.svs").write_bytes(content)
    with serve(slide.parent) as server:
        assert_error(server.get("/images/b.svs"), 415, cause)
        assert_error(server.get("/tiles/b.svs/0/0/0"), 415, cause)
        assert server.get("/images").status == server.get(tile_url(0, 0)).status == 200


def test_descriptors_stay_within_the_setting(slide, slide_bytes):
    for number in range(12):
        slide.with_name(f"{number}.svs").write_bytes(slide_bytes)
    with serve(slide.parent, "--open-files", 3, "--read-ahead", "off") as server:
        for number in range(12):
            assert server.get(f"/tiles/{number}.svs/2/0/0").status == 200
        assert server.metric("lamella_open_files") <= 3


def test_an_index_gives_way_to_a_tile_that_has_no_other_room(tmp_path):
    """Each 256 px tile holds 4,096 of the codestream's, whose indexes take 30% of the budget."""
    pixels = images.pattern(512, 256)[..., 0].copy()
    (tmp_path / "a.j2k").write_bytes(images.codestream(pixels, tile_size=(4, 4), num_resolutions=1))
    with serve(tmp_path, "--memory", "24M", "--read-ahead", "off") as server:
        for x in range(2):
            assert np.array_equal(server.get(f"/tiles/a.j2k/1/{x}/0.png").pixels("L"),
                                  pixels[:, 256 * x:256 * (x + 1)])
