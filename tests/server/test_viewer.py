"""The viewer in Chromium. What it shows is judged from screenshots, against known pixels."""

import contextlib
import http.server
import io
import json
import os
import re
import threading
import urllib.request

import numpy as np
import pytest
from PIL import Image

import images
from browser import Browser, until
from harness import Server, succeed

MARKUP = '<img src=x onerror="document.title=1">&amp;'
ODD_NAME = f"odd #1?/{MARKUP} é%41.svs"
TOKEN = "a-token-for-the-lab-only"
RED, GREEN, BLUE, FAILED = (255, 0, 0), (0, 255, 0), (0, 0, 255), (74, 16, 22)
# 400 pixels across and 300 down, so 500 pixels or 250 µm apart.
MARKS = {RED: (560, 360), GREEN: (960, 660)}
PAGE_DOWN, LEFT, ENTER = "\ue00f", "\ue012", "\ue007"


def marked_pixels():
    """Glass with two marks, and between them stripes that only full resolution shows."""
    pixels = np.full((1024, 1536, 3), 235, np.uint8)
    pixels[480:544, 736:800] = np.resize([0, 255], 64)[None, :, None]
    for colour, (x, y) in MARKS.items():
        pixels[y - 16:y + 16, x - 16:x + 16] = colour
    return pixels


def write_stack(path):
    """Two channels in three focal planes, each of one grey; the middle plane is 20 and 120."""
    description = (
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0">'
        '<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" SizeX="300" SizeY="200" '
        'SizeZ="3" SizeC="2" SizeT="1"><Channel ID="Channel:0:0" Name="DAPI"/>'
        '<Channel ID="Channel:0:1" Name="&lt;b&gt;FITC"/><TiffData/></Pixels></Image></OME>')
    first, *rest = [Image.new("L", (300, 200), grey) for grey in (10, 20, 30, 80, 120, 160)]
    first.save(path, save_all=True, append_images=rest, description=description)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    served = tmp_path_factory.mktemp("served")
    for name in ("lab", "many", "odd #1?"):
        (served / name).mkdir()
    tiles = images.coded_tiles(marked_pixels())
    (served / "lab/marks.svs").write_bytes(images.slide(1536, 1024, tiles))
    tiles[8] = bytes(len(tiles[8]))
    (served / "damaged.svs").write_bytes(images.slide(1536, 1024, tiles))
    small = images.slide_of(images.pattern(64, 48))
    (served / "cut.svs").write_bytes(small[:60])
    (served / ODD_NAME).write_bytes(small.replace(images.PATIENT.encode(), b"<b>Jane</b> <i>Roe."))
    (served / os.fsdecode(b"odd #1?/latin-\xe9.svs")).write_bytes(small)
    for number in range(30):
        (served / f"many/case-{number:02}.svs").write_bytes(small)
    write_stack(served / "lab/stack.ome.tif")
    return served


def configure(folder, **settings):
    path = folder.parent / f"{folder.name}.json"
    path.write_text(json.dumps({"path": str(folder), "backend": "cpu", **settings}))
    return path


def home(server):
    return f"http://{server.host}:{server.port}/"


@pytest.fixture(scope="module")
def server(folder):
    with Server("--config", configure(folder, reveal=["text"])) as running:
        yield running


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    chromium.clear()
    yield chromium
    chromium.driver.get("about:blank")


def assert_quiet(page, *bases, statuses=()):
    """No request left `bases`, and the console holds nothing but refusals with those statuses."""
    assert [url for url in page.requests() if not url.startswith(bases)] == []
    expected = [f"responded with a status of {status}" for status in statuses]
    assert [line for line in page.complaints() if not any(e in line for e in expected)] == []


def where(screen, colour, tolerance=100):
    """Where a colour is, left of the navigator."""
    return np.argwhere(np.abs(screen[:, :790] - colour).max(axis=2) < tolerance)[:, ::-1]


def marks_at_full_resolution(page):
    """Waits for the marks and the stripes, and gives the marks' places on the screen."""
    def look():
        screen = page.screen()
        found = [where(screen, colour) for colour in MARKS]
        if min(map(len, found)) < 600:
            return None
        red, green = ((each.min(axis=0) + each.max(axis=0) + 1) // 2 for each in found)
        stripes = screen[red[1] + 181, red[0] + 185:red[0] + 230, 1]
        is_sharp = np.abs(np.diff(stripes)).min() > 100
        return np.abs(green - red - (400, 300)).max() <= 1 and is_sharp and [*red, *green]
    return [int(value) for value in until(look, "the marks are not shown at full resolution")]


def expect_colour(page, place, colour):
    def seen():
        return page.screen()[place[1], place[0]]
    until(lambda: np.abs(seen() - colour).max() <= 3, lambda: f"{seen()} is not {colour}")


def copyable_urls(page):
    page.click("Links")
    page.find(".copyable")
    return page.driver.execute_script(
        "return [...document.querySelectorAll('.copyable input')].map((input) => input.value)")


def assert_all_answer(urls):
    for url in urls:
        with urllib.request.urlopen(re.sub(r"\{[zxy]\}", "0", url)) as response:
            assert response.status == 200 and response.read()


@contextlib.contextmanager
def other_server(answer):
    """Runs `answer(path)`, which gives a status, a type and a body, behind a loopback port."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, kind, body = answer(self.path)
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as other:
        threading.Thread(target=other.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{other.server_port}/"
        finally:
            other.shutdown()


def test_find_a_slide_measure_it_and_reload_the_link(page, server):
    page.open(home(server) + "#/?q=lab")
    page.find("input[type=search]").send_keys("/MARKS")
    until(lambda: page.texts(".card strong") == ["marks.svs"], "the search finds other images")
    page.find(".card canvas").click()
    page.click("20×")
    marks = marks_at_full_resolution(page)
    bar = page.find(".scale-bar")
    assert (bar.text, bar.size["width"]) == ("50 µm", 100)

    page.click("Ruler")
    page.drag(marks[:2], marks[2:])
    page.expect(".ruler output", "µm")
    [distance] = page.texts(".ruler output")
    assert float(distance.split()[0]) == pytest.approx(250, abs=1)
    until(lambda: "zoom=1&" in page.driver.current_url + "&", "the link lacks the zoom")
    view, *others = copyable_urls(page)
    assert len(others) == 5
    assert_all_answer(others)
    page.click("All images")
    until(lambda: page.texts(".card strong") == ["marks.svs"], "the search is forgotten")

    page.open(view)
    assert marks_at_full_resolution(page) == marks
    assert page.texts(".ruler output") == [distance]
    page.press(LEFT + "4i")
    page.expect(".magnifier output", "10×")
    until(lambda: "x=563&" in page.driver.current_url, lambda: page.driver.current_url)
    page.expect("aside", "0.5 µm")
    page.find("#live summary").click()
    page.expect("#live-facts", "Batch size\n1\n")
    assert_quiet(page, home(server))


def test_the_gallery_is_paged(page, server):
    names = [f"case-{number:02}.svs" for number in range(30)]
    page.open(home(server) + "#/?q=many")
    for step, shown in (("Next", names[:24]), ("Previous", names[24:]), (None, names[:24])):
        until(lambda: page.texts(".card strong") == shown, lambda: page.texts(".card strong"))
        if step:
            page.click(step)
    page.find("input[type=search]").send_keys("more")
    page.expect(".placard", "No image has “manymore”")
    assert_quiet(page, home(server))


def test_names_and_descriptions_are_text(page, server):
    page.open(home(server) + "#/?q=odd")
    until(lambda: len(page.texts(".card canvas")) == 2, lambda: page.texts(".card"))
    page.expect(".card strong", MARKUP)
    page.find(".card").click()
    page.expect("h1", MARKUP)
    page.click("Details")
    page.expect("aside pre", "<b>Jane</b> <i>Roe.")
    assert page.driver.title == ODD_NAME.split("/")[1] + " – Lamella"
    assert_all_answer(copyable_urls(page))
    assert_quiet(page, home(server))


def test_channels_and_planes_are_chosen(page, server):
    page.open(home(server) + "#/lab/stack.ome.tif?plane=1")
    page.click("Display")
    page.choose("mode", "one")
    page.expect("select[name=band-0]", "<b>FITC")
    page.choose("band-0", "2")
    page.choose("colormap_name", "gray")
    page.find("[name=low-0]").send_keys("0")
    page.find("[name=high-0]").send_keys("127,5" + ENTER)
    expect_colour(page, (300, 400), 240)
    page.drag((300, 400))
    page.press(PAGE_DOWN)
    page.expect(".focus", "Plane 1 of 3")
    expect_colour(page, (300, 400), 160)
    page.driver.refresh()
    expect_colour(page, (300, 400), 160)
    assert_quiet(page, home(server))


def test_a_failed_tile_or_slide_shows_as_an_error(page, server):
    page.open(home(server) + "#/damaged.svs?x=768&y=512&zoom=1")
    page.expect(".notice", "failed: ")
    until(lambda: len(where(page.screen(), GREEN)) > 600, "the sound tiles are not shown")
    # The damaged tile is the 256 pixels above and left of the view's centre.
    until(lambda: len(where(page.screen()[130:370, 265:505], FAILED, 5)) > 20000, "blank glass")

    cause = server.get("/images/cut.svs").json()["message"]
    page.open(home(server) + "#/?q=cut")
    page.expect(".card .failure", cause)
    page.find(".card").click()
    page.expect(".placard.failure", cause)
    assert_quiet(page, home(server), statuses=[415, 500])


def test_behind_a_proxys_prefix_and_a_busy_server(page, server):
    refused = set()

    def forward(path):
        if "_files/" in path and path not in refused:
            refused.add(path)
            return 503, "text/html", b"<h1>Busy</h1>"
        reply = server.get(path.removeprefix("/a/b"))
        return reply.status, reply.headers["Content-Type"], reply.body

    with other_server(forward) as proxy:
        page.open(proxy + "a/b/#/?q=marks")
        page.find(".card canvas").click()
        page.click("20×")
        marks_at_full_resolution(page)
        assert page.texts(".notice") == []
        assert all(url.startswith(proxy + "a/b/") for url in copyable_urls(page))
        assert_quiet(page, proxy + "a/b/", statuses=[503])


def test_a_token_and_a_signed_link(page, folder):
    config = configure(folder, link_secret="s" * 40,
                       tokens=[{"name": "lab", "token": TOKEN, "folders": ["lab"]}])
    view = "#/lab/marks.svs?x=768&y=512&zoom=1"
    with Server("--config", config) as server:
        page.open(home(server) + view)
        page.find("[name=token]").send_keys(TOKEN + "x" + ENTER)
        page.expect(".problem", "token")
        page.find("[name=token]").clear()
        page.find("[name=token]").send_keys(f" {TOKEN} {ENTER}")
        marks_at_full_resolution(page)
        page.click("All images")
        until(lambda: len(page.texts(".card canvas")) == len(page.texts(".card")) == 2, "no list")
        assert page.texts("#live") == []
        page.click("Sign out lab")
        page.find("[name=token]")
        assert not any(TOKEN in url for url in page.requests())
        assert_quiet(page, home(server), statuses=[401, 403])

        signed = succeed("sign", "lab/marks.svs", "--config", config).strip()
        link = home(server) + signed[signed.index("signed/"):]
        page.clear()
        page.open(link)
        page.click("20×")
        marks_at_full_resolution(page)
        assert_all_answer(copyable_urls(page))
        assert_quiet(page, link)
        page.open(link + "#/damaged.svs")
        page.expect(".placard.failure", "link")


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Red and near infrared, with an NDVI of 0.5 in the west and -0.5 in the east."""
    gdal = pytest.importorskip("osgeo.gdal")
    served = tmp_path_factory.mktemp("scenes")
    for name, west in (("field.tif", 10), ("dateline.tif", 179.8)):
        scene = gdal.GetDriverByName("GTiff").Create(str(served / name), 400, 200, 2,
                                                     gdal.GDT_UInt16)
        scene.SetGeoTransform([west, 0.001, 0, 50.1, 0, -0.001])
        scene.SetProjection("EPSG:4326")
        for number, band, halves in ((1, "red", [1000, 3000]), (2, "nir", [3000, 1000])):
            scene.GetRasterBand(number).SetDescription(band)
            samples = np.tile(np.repeat(halves, 200), 200).astype(np.uint16)
            scene.GetRasterBand(number).WriteRaster(0, 0, 400, 200, samples.tobytes())
        scene = None
    return served


def test_a_map_is_styled_and_asked_for_values(page, scenes):
    west, east = (300, 400), (600, 400)
    with Server("--config", configure(scenes)) as server:
        page.open(home(server) + "#/field.tif")
        page.click("Display")
        page.choose("mode", "difference")
        page.choose("colormap_name", "gray")
        view, *others = copyable_urls(page)
        assert len(others) == 7 and all("expression=" in url for url in others[:3])
        assert_all_answer(others)

        for url in (view, home(server) + "#/dateline.tif?expression=(b2-b1)/(b2%2Bb1)"
                    "&colormap_name=gray"):
            page.open(url)
            expect_colour(page, west, 191)
            expect_colour(page, east, 64)
            page.drag(east)
            page.expect(".leaflet-popup", "Difference\n-0.500\nred\n3000\nnir\n1000")
        page.click("Show the stored pixels")
        page.find(".magnifier")
        expect_colour(page, west, 191)
        assert_quiet(page, home(server))

        page.open(home(server) + "#/field.tif?bidx=9")
        page.expect(".notice", 'no band "9"')
        until(lambda: len(where(page.screen(), FAILED, 5)) > 50000, "no failure is drawn")


def test_a_base_map_is_loaded_only_where_configured(page, scenes):
    tile = io.BytesIO()
    Image.new("RGB", (256, 256), BLUE).save(tile, "PNG")
    with other_server(lambda path: (200, "image/png", tile.getvalue())) as other:
        config = configure(scenes, base_map=other + "{z}/{x}/{y}.png", base_map_attribution=MARKUP)
        with Server("--config", config) as server:
            page.open(home(server) + "#/field.tif?lat=50&lon=10.2&zoom=9&bidx=1&rescale=0,1000")
            expect_colour(page, (100, 300), BLUE)
            expect_colour(page, (512, 378), 255)
            page.expect(".attribution", MARKUP)
            assert_quiet(page, home(server), other)
