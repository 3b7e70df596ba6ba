"""Clients at once on every route, with little memory, while a file is replaced and others leave.

tests/run-races runs this under ThreadSanitizer.
"""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import images
import samples
from harness import ask, eventually, find_backend, serve
from stores import Mock, environment

CLIENTS, ROUNDS = 6, 25
FILES = {"svs": samples.aperio, "tif": samples.with_sidecars, "ome": samples.ome,
         "dcm": samples.sparse_dicom, "safe": samples.sentinel,
         "map": lambda: samples.placed(samples.jp2())}
ROUTES = ["/tiles/{}/0/0/0.png?size=64&grid=pixel", "/region/{}?format=npy",
          "/iiif/3/{}/full/20,/0/default.png", "/tiles/{}/3/4/2.png?size=64",
          "/associated/{}/thumbnail.png"]
CHANGING = "/region/changing.j2k?format=npy"


@pytest.fixture
def store():
    with Mock() as running:
        yield running


@pytest.mark.parametrize("name, in_store", [("cpu", False), ("emulated", False), ("cpu", True)])
def test_a_crowd_gets_what_one_client_does(tmp_path, store, name, in_store):
    ids = [samples.write(tmp_path / key, make()).relative_to(tmp_path)
           for key, make in FILES.items()]
    urls = [route.format(image) for route in ROUTES for image in ids] + ["/images?q=a."]
    versions = [samples.codestream(images.pattern(60, 40, seed)) for seed in range(2)]

    def replace(number, version):
        store.objects["changing.j2k"] = version
        (tmp_path / f".{number}").write_bytes(version)
        (tmp_path / f".{number}").rename(tmp_path / "changing.j2k")

    def visit(number):
        chance, connection = random.Random(number), server.connect()
        for url in chance.choices([*urls, *[CHANGING] * 4], k=ROUNDS):
            if chance.random() < 0.1:
                replace(number, chance.choice(versions))
                server.send_all([chance.choice(urls)])[0].close()
                assert ask(connection, "/metrics").status == 200
            reply = ask(connection, url)
            assert reply.status == 503 or any(map(reply.is_like, expected[url])), url
            yield reply.status

    with serve(tmp_path) as server:
        expected = {url: [server.get(url)] for url in urls} | {CHANGING: []}
        for number, version in enumerate(versions):
            (tmp_path / f"{number}.j2k").write_bytes(version)
            expected[CHANGING].append(server.get(f"/region/{number}.j2k?format=npy"))
    replace(0, versions[0])
    store.objects = samples.objects_in(tmp_path)
    with serve("s3://b" if in_store else tmp_path, "--memory", "16M", "--gpu-memory", "8M",
               "--threads", 3, "--http-threads", 2, "--open-files", 3, "--access-log",
               tmp_path / ".log", backend=find_backend(name), env=environment(store.url)) as server:
        with ThreadPoolExecutor(CLIENTS) as pool:
            statuses = sum(pool.map(list, map(visit, range(CLIENTS))), [])
        assert statuses.count(503) < len(statuses) / 10
        eventually(lambda: server.metric("lamella_http_waiting_requests") == 0)
