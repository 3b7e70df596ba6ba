"""The viewer's files as the program serves them."""

import re

import pytest

from harness import ROOT, DidNotStart, assert_error, serve

TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml",
         ".txt": "text/plain", ".html": "text/html"}
FILES = [path for folder in ("page", "vendor")
         for path in (ROOT / "server/viewer" / folder).iterdir() if path.suffix in TYPES]


def policy_of(server):
    policy = server.get("/").headers["Content-Security-Policy"]
    return dict(directive.strip().split(" ", 1) for directive in policy.split(";"))


def test_every_file_is_served_whole_with_its_type_and_etag(tmp_path):
    assert {"leaflet-licence.txt", "openseadragon-licence.txt"} < {path.name for path in FILES}
    etags = set()
    with serve(tmp_path) as server:
        for path in FILES:
            url = "/" if path.name == "index.html" else f"/viewer/{path.name}"
            reply = server.get(url)
            assert (reply.status, reply.body) == (200, path.read_bytes())
            assert reply.headers["Content-Type"].split(";")[0] == TYPES[path.suffix]
            assert reply.headers["X-Content-Type-Options"] == "nosniff"
            assert server.get(url, headers={"If-None-Match": reply.headers["ETag"]}).status == 304
            etags.add(reply.headers["ETag"])
        assert_error(server.get("/viewer/package-lock.json"), 404)
        assert server.get("/viewer/").headers["Location"] == "../"
    assert len(etags) == len(FILES)


def test_the_policy_names_no_other_host_by_default(tmp_path):
    with serve(tmp_path) as server:
        policy = policy_of(server)
        assert server.get("/viewer/settings.json").json()["base_map"] is None
    assert policy["default-src"] == "'none'"
    assert re.fullmatch(r"('(self|none|sha256-[^']+)' ?)+", " ".join(policy.values()))


@pytest.mark.parametrize("url, origin", [
    ("https://tiles.example.org:8443/{z}/{x}/{-y}.png?key=1", "https://tiles.example.org:8443"),
    ("HTTP://{s}.example.org/{z}/{y}/{x}{r}", "http://*.example.org"),
])
def test_the_policy_admits_a_base_maps_pictures_alone(tmp_path, url, origin):
    with serve(tmp_path, "--base-map", url) as server:
        policy = policy_of(server)
        assert server.get("/viewer/settings.json").json()["base_map"] == url
    assert policy.pop("img-src") == f"'self' data: {origin}"
    assert "example" not in str(policy)


@pytest.mark.parametrize("url", [
    "example.org/{z}/{x}/{y}", "https://example.org/tiles", "https://example.org/{z}/{x}/{y}?{key}",
    "https://example.org; script-src *;/{z}/{x}/{y}", "https://" + "a" * 300 + "/{z}/{x}/{y}",
])
def test_a_wrong_base_map_is_refused(tmp_path, url):
    with pytest.raises(DidNotStart, match="base-map.*template"):
        serve(tmp_path, "--base-map", url)


def test_the_lock_pins_every_package_and_names_no_registry():
    lock = (ROOT / "server/viewer/package-lock.json").read_text()
    assert lock.count('"node_modules/') == lock.count('"integrity": "sha512-') > 0
    assert '"resolved"' not in lock
