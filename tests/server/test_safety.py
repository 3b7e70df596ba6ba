"""What holds with no configuration, and what configuration opens up."""

import os

import pytest

import images
from harness import assert_error, run, serve


@pytest.fixture(scope="module")
def server(tmp_path_factory, slide_bytes):
    root = tmp_path_factory.mktemp("safety")
    served = root / "served"
    (served / "inner").mkdir(parents=True)
    (root / "served-too").mkdir()
    for path in (served / "a.svs", root / "private.svs", root / "served-too/private.svs"):
        path.write_bytes(slide_bytes)
    (served / "link.svs").symlink_to("../private.svs")
    (served / "absolute.svs").symlink_to(root / "private.svs")
    (served / "sibling").symlink_to("../served-too")
    os.mkfifo(served / "pipe.svs")
    with serve(served) as running:
        running.root = root
        yield running


@pytest.mark.parametrize("name", [
    "../private.svs", "%2e%2e/private.svs", "..%2Fprivate.svs", "%252e%252e/private.svs",
    "inner/../../private.svs", "../served-too/private.svs", "link.svs", "absolute.svs",
    "sibling/private.svs", "{root}/private.svs", "a.svs%00.png", "pipe.svs", "..",
])
def test_only_files_inside_the_folder_are_served(server, name):
    name = name.format(root=server.root)
    for url in (f"/images/{name}", f"/tiles/{name}/0/0/0.png"):
        reply = server.get(url)
        assert reply.status in (400, 403, 404, 415)
        assert_error(reply, reply.status)


def test_only_they_are_listed(server):
    assert [entry["id"] for entry in server.get("/images").json()["images"]] == ["a.svs"]


def test_the_description_is_withheld(server):
    assert images.PATIENT.encode() not in server.get("/images/a.svs").body


@pytest.mark.parametrize("host, status", [
    ("localhost", 200), ("LocalHost.:80", 200), ("127.0.0.1:1", 200), ("[::1]:8080", 200),
    ("slides.localhost", 200), ("example.org", 403), ("localhost.example.org", 403),
    ("127.0.0.1.example.org", 403), ("notlocalhost", 403), ("", 403), ("x" * 300, 403),
], ids=lambda value: str(value)[:24])
def test_the_host_must_be_local(server, host, status):
    for url in ("/images", "/tiles/a.svs/0/0/0", "/metrics"):
        assert server.get(url, headers={"Host": host}).status == status


def test_or_configured(slide):
    with serve(slide, "--allowed-hosts", "a.example.org, slides.example.org:8443") as server:
        assert server.get("/images", headers={"Host": "Slides.example.org"}).status == 200
        assert_error(server.get("/images", headers={"Host": "example.org"}), 403, "allowed_hosts")


def test_an_address_that_others_reach_needs_public(slide):
    result = run("serve", slide, "--listen", "0.0.0.0:0")
    assert result.returncode == 1 and "--public" in result.stderr


def test_no_cors_header_by_default(server):
    for method in ("GET", "OPTIONS"):
        reply = server.get("/images", method, {"Origin": "https://example.org"})
        assert not [name for name in reply.headers if name.lower().startswith("access-control")]


def test_cors_answers_only_configured_origins(slide):
    ours, theirs = "https://viewer.example.org", "https://viewer.example.org.example.net"
    with serve(slide, "--cors-origins", ours + "/") as server:
        for url in ("/tiles/0/0/0", "/tiles/9/0/0"):
            for origin, allowed in ((ours, ours), (theirs, None)):
                headers = server.get(url, headers={"Origin": origin}).headers
                assert headers["Access-Control-Allow-Origin"] == allowed
                assert headers["Vary"] == "Origin"
        preflight = server.get("/images", "OPTIONS",
                               {"Origin": ours, "Access-Control-Request-Method": "GET"})
        assert preflight.status == 204 and preflight.headers["Access-Control-Allow-Headers"]


def test_only_urls_with_the_version_are_cached_and_only_privately(server):
    for url in ("/", "/images", "/images/a.svs", "/tiles/a.svs/0/0/0", "/healthz", "/metrics"):
        assert server.get(url).headers["Cache-Control"] == "private, no-cache"
    versioned = server.get("/images/a.svs").json()["tiles"].format(z=0, x=0, y=0)
    assert server.get(versioned).headers["Cache-Control"] == "private, max-age=31536000, immutable"
    assert_error(server.get(versioned + "0"), 404, "version")


def test_control_characters_are_escaped_in_the_log(slide):
    with serve(slide, "--log-requests") as server:
        server.get("/images", headers={"Host": "a\x1b[2Jb\xc2\x9b"})
    assert "a\\x1B[2Jb\\xC2\\x9B" in server.log() and "403 GET /images" in server.log()
