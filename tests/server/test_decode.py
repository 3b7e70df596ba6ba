"""lamella decode"""

import os
import resource
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image

import images
from harness import LAMELLA, PATIENCE, eventually, run, succeed


def read(path):
    return np.asarray(Image.open(path))


@pytest.mark.parametrize("name", ["out.png", "out.tif", "OUT.PNG", "é t.Tiff"])
def test_the_whole_image_is_exact(slide, pixels, backend, name):
    succeed("decode", slide, name, "--backend", backend.name, cwd=slide.parent)
    assert np.array_equal(read(slide.with_name(name)), pixels)
    assert sorted(os.listdir(slide.parent)) == sorted([slide.name, name])


@pytest.mark.parametrize("x, y, width, height", [(250, 3, 300, 447), (699, 449, 1, 1)])
def test_a_region_is_that_crop(slide, pixels, tmp_path, x, y, width, height):
    succeed("decode", slide, tmp_path / "out.png", "--region", f"{x}, {y}, {width}, {height}")
    assert np.array_equal(read(tmp_path / "out.png"), pixels[y:y + height, x:x + width])


def test_a_slide_becomes_one_pgx_a_band(slide, pixels, tmp_path):
    succeed("decode", slide, tmp_path / "a.b.PGX")
    for band in range(3):
        samples, signed, bits = images.read_pgx(tmp_path / f"a.b_{band}.PGX")
        assert np.array_equal(samples, pixels[..., band]) and (signed, bits) == (False, 8)


@pytest.mark.parametrize("extension", ["png", "tif"])
@pytest.mark.parametrize("shape, kind", [
    ((70, 90), np.uint8), ((70, 90), np.uint16), ((70, 90, 2), np.uint8), ((70, 90, 4), np.uint8),
])
def test_grey_deep_and_transparent_pixels_keep_their_values(tmp_path, extension, shape, kind):
    samples = np.random.default_rng(1).integers(0, np.iinfo(kind).max, shape, kind)
    (tmp_path / "in.jp2").write_bytes(images.jp2(samples))
    succeed("decode", tmp_path / "in.jp2", tmp_path / f"out.{extension}")
    assert np.array_equal(read(tmp_path / f"out.{extension}"), samples)


def test_a_level_of_a_codestream_is_its_reduction(tmp_path):
    (tmp_path / "in.j2k").write_bytes(images.codestream(images.pattern(1200, 800)))
    reference = Image.open(tmp_path / "in.j2k")
    reference.reduce = 1
    reference.load()
    succeed("decode", tmp_path / "in.j2k", tmp_path / "out.tif", "--level", 1)
    assert np.array_equal(read(tmp_path / "out.tif"), np.asarray(reference))


@pytest.mark.parametrize("options, cause", [
    (["--level", 1], "levels are 0 to 0"), (["--region", "600,0,101,1"], "700 x 450"),
    (["--region", "4294967295,0,2,1"], "700 x 450"),
])
def test_a_part_that_does_not_exist_is_refused(slide, options, cause):
    result = run("decode", slide, slide.with_name("out.png"), *options)
    assert result.returncode == 1 and cause in result.stderr and str(slide) in result.stderr
    assert os.listdir(slide.parent) == [slide.name]


@pytest.mark.parametrize("link", [os.rename, os.link, os.symlink])
@pytest.mark.parametrize("source, target", [("b.tif", "b.tif"), ("b_1.pgx", "b.pgx")])
def test_the_source_is_never_overwritten(slide, slide_bytes, link, source, target):
    link(slide, slide.with_name(source))
    before = sorted(os.listdir(slide.parent))
    result = run("decode", before[0], f"./{target}", cwd=slide.parent)
    assert result.returncode == 1 and "source" in result.stderr
    assert sorted(os.listdir(slide.parent)) == before
    assert slide.with_name(source).read_bytes() == slide_bytes


def assert_leaves_the_old_output(slide, name, attempt):
    old = slide.with_name(name.replace(".pgx", "_0.pgx"))
    old.write_text("earlier work")
    attempt(slide.with_name(name))
    assert old.read_text() == "earlier work"
    assert sorted(os.listdir(slide.parent)) == [slide.name, old.name]


@pytest.mark.parametrize("name", ["out.png", "out.tif", "out.pgx"])
def test_damage_leaves_the_old_output(slide, pixels, name):
    slide.write_bytes(images.slide(700, 450, images.coded_tiles(pixels)[:-1] + [b"damaged"]))

    def attempt(target):
        assert run("decode", slide, target).returncode == 1

    assert_leaves_the_old_output(slide, name, attempt)


@pytest.mark.parametrize("name", ["out.png", "out.tif", "out.pgx"])
def test_a_failed_write_leaves_the_old_output(slide, name):
    def attempt(target):
        result = run("decode", slide, target,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
        assert result.returncode == 1 and "File too large" in result.stderr

    assert_leaves_the_old_output(slide, name, attempt)


def test_a_long_run_shows_progress_and_an_interruption_leaves_the_old_output(slide):
    slide.write_bytes(images.repeated_slide(4, 1000)[0])

    def attempt(target):
        command = [LAMELLA, "decode", slide, target, "--backend", "cpu", "--threads", "1"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            eventually(lambda: "%" in process.stderr.readline() or process.poll() is not None)
            process.terminate()
            assert process.wait(PATIENCE) == -signal.SIGTERM

    assert_leaves_the_old_output(slide, "out.png", attempt)


def test_a_replaced_output_keeps_its_permissions(slide, pixels):
    target = slide.with_name("out.png")
    target.touch(0o600)
    succeed("decode", slide, target)
    assert target.stat().st_mode & 0o777 == 0o600 and np.array_equal(read(target), pixels)
