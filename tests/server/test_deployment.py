"""The files in conf/, given to the programs that they are for; and what replicas must share."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

import images
from harness import LAMELLA, PATIENCE, ROOT, ask, eventually, receive, serve, succeed

sys.path.append(str(ROOT / "bench"))

import proxy  # noqa: E402

TOKEN = "token-0123456789abcdef"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
NAMES = [f"Müller {number}/2024/7/a.svs" for number in range(30)]
PATHS = ["/images/{}", "/tiles/{}/2/0/0.png", "/tiles/{}/2/2/1?quality=95", "/tiles/{}/0/0/0",
         "/tiles/{}/tile.json", "/dzi/{}.dzi", "/dzi/{}_files/10/1_0.jpeg", "/iiif/3/{}",
         "/iiif/3/{}/info.json", "/iiif/3/{}/0,0,64,64/!32,32/!90/gray.png", "/region/{}?width=9",
         "/associated/{}/thumbnail.jpg", "/wmts/{}/WMTSCapabilities.xml", "/point/{}/9.5,-45"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on PATH")


def quoted(name, slash="/"):
    return name.replace("ü", "%C3%BC").replace(" ", "%20").replace("/", slash)


@pytest.fixture
def config(slide):
    for name in NAMES:
        (slide.parent / name).parent.mkdir(parents=True)
        os.link(slide, slide.parent / name)
    path = slide.parent.with_name("lamella.json")
    path.write_text(json.dumps({
        "path": "served", "link_secret": 2 * TOKEN[::-1], "proxy_header": "X-Forwarded-For",
        "public_url": "https://slides.example.org", "allowed_hosts": ["127.0.0.1"],
        "tokens": [{"name": "all", "token": TOKEN, "folders": ["/"]}]}))
    return path


@pytest.fixture
def cluster(slide, config):
    with contextlib.ExitStack() as stack:
        nodes = [serve(slide.parent, "--config", config, "--log-requests") for _ in range(3)]
        for node in nodes:
            stack.callback(lambda node=node: node.process.poll() is not None or node.stop())
        yield nodes, stack.enter_context(proxy.nginx([node.port for node in nodes]))


def link_to(name, config):
    return re.search(r"/signed/[^/]+", succeed("sign", name, "--config", config))[0]


def post_patch(connection, url):
    connection.request("POST", url, json.dumps({"origins": [[0, 0]], "width": 8}), BEARER)
    response = connection.getresponse()
    return response.status, response.read()


@needs("nginx")
def test_every_url_of_an_image_reaches_one_node(cluster, config):
    nodes, front = cluster
    with contextlib.closing(front.connect()) as connection:
        for name in NAMES[:4]:
            for base, slash in ("", "/"), ("", "%2F"), (link_to(name, config), "/"):
                for path in PATHS:
                    url = base + path.format(quoted(name, slash))
                    reply = ask(connection, url, headers={} if base else BEARER)
                    assert reply.status < 400 or re.match("/wmts|/point", path), url
                assert post_patch(connection, f"{base}/patches/{quoted(name, slash)}")[0] == 200
        for name in NAMES[4:]:
            assert ask(connection, f"/images/{quoted(name)}", headers=BEARER).status == 200
        assert ask(connection, "/metrics", headers=BEARER).status == 404
    seen = [set(re.findall(r"ller(?:%20| )(\d+)", node.log())) for node in nodes]
    assert all(seen) and sum(map(len, seen)) == len(set().union(*seen)) == len(NAMES)


@needs("nginx")
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_losing_a_node_fails_nothing_and_logs_no_secret(cluster, config, pixels, how):
    nodes, front = cluster
    links = {name: link_to(name, config) for name in NAMES}
    with contextlib.closing(front.connect()) as connection:
        urls = [f"{link}/tiles/{quoted(name)}/2/0/0.png" for name, link in links.items()]
        etags = [ask(connection, url).headers["ETag"] for url in urls]
    # A stopped node keeps its share of these requests unanswered until the signal ends it.
    nodes[0].process.send_signal(signal.SIGSTOP)
    waiting = [front.connect() for _ in urls]
    for connection, (name, link) in zip(waiting, links.items()):
        connection.request("POST", f"{link}/patches/{quoted(name)}", '{"origins": [[0, 0]]}')
    nodes[0].process.send_signal(how)
    nodes[0].process.send_signal(signal.SIGCONT)
    for connection in waiting:
        assert receive(connection).body.endswith(pixels[:256, :256].tobytes())
    nodes[0].process.wait(PATIENCE)
    with contextlib.closing(front.connect()) as connection:
        assert [ask(connection, url).headers["ETag"] for url in urls] == etags
    access = front.folder / "lamella.jsonl"
    eventually(lambda: access.read_text().count("\n") == 3 * len(urls))
    lines = [json.loads(line) for line in access.read_text().splitlines()]
    assert any(line["node_statuses"] == "502, 200" for line in lines)
    logs = "".join(path.read_text() for path in [access, *front.folder.glob("*.log")])
    assert "ller" not in logs and not any(link[-16:] in logs for link in links.values())


@needs("nginx")
@needs("curl")
def test_the_proxy_speaks_http_2_and_replies_name_its_address(cluster):
    front = cluster[1]
    text = subprocess.check_output([
        "curl", "-si", "--noproxy", "*", "--cacert", front.folder / "fullchain.pem",
        "--oauth2-bearer", TOKEN, f"https://127.0.0.1:{front.port}/iiif/3/a.svs/info.json"])
    assert text.startswith(b"HTTP/2 200") and b'"https://slides.example.org/iiif/3/a.svs"' in text


def test_a_stopping_server_answers_open_connections_and_slow_readers(tmp_path):
    noise = np.random.default_rng(1).integers(0, 256, (256, 256, 3), np.uint8)
    (tmp_path / "a.svs").write_bytes(images.slide(2048, 2048, [images.codestream(noise)] * 64))
    server = serve(tmp_path / "a.svs", "--memory", "1G")
    large = server.get(url := "/tiles/0/0/0.png?size=2048").body
    slow, idle = server.connect(), server.connect()
    assert ask(idle, "/healthz").status == 200
    slow.connect()
    slow.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    slow.request("GET", url)
    response = slow.getresponse()
    server.process.terminate()
    eventually(lambda: "stopping" in server.log())
    assert np.array_equal(ask(idle, "/tiles/3/0/0.png").pixels(), noise)
    assert response.read() == large
    assert server.process.wait(PATIENCE) == 0 and "gave up" not in server.log()


def test_the_deep_zoom_grid_does_not_depend_on_the_budget(tmp_path):
    (tmp_path / "a.jp2").write_bytes(images.jp2(np.zeros((600, 600, 3), np.uint8)))
    with serve(tmp_path, "--memory", "16M") as small, serve(tmp_path, "--memory", "1G") as large:
        for url in "/dzi/a.jp2.dzi", "/dzi/a.jp2_files/10/1_0.png":
            one, other = small.get(url), large.get(url)
            assert (one.body, one.headers["ETag"]) == (other.body, other.headers["ETag"])


def test_alerts_name_only_metrics_that_exist(slide):
    rules = (ROOT / "conf/alerts.yml").read_text()
    with serve(slide) as server:
        exposed = set(re.findall(r"^\w+", server.get("/metrics").body.decode(), re.M))
    assert set() < set(re.findall(r"\b(?:lamella|process)_\w+", rules)) <= exposed


@needs("promtool")
def test_alerts_fire_when_they_should():
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/server/alerts.yml"], check=True)


@needs("systemd-analyze")
def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    unit = tmp_path / "lamella.service"
    unit.write_text((ROOT / "conf/lamella.service").read_text().replace(
        "ExecStart=lamella", f'ExecStart="{LAMELLA}"'))
    verdict = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True)
    assert verdict.returncode == 0 and b"lamella" not in verdict.stderr, verdict.stderr
    subprocess.run(["systemd-analyze", "security", "--offline=yes", "--threshold=25", unit],
                   check=True)
