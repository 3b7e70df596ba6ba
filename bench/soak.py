#!/usr/bin/env python3
"""Loads a server with slides and maps in every protocol, while its files change under it.

Files are replaced, copied over, overwritten, truncated, moved and deleted, and some clients leave
early. A witness, a second server with no GPU and its own budget, has every edition of every file.
A sampled answer must have exactly the pixels that the witness gives for one edition that the file
held meanwhile; regions of grown slides must also match OpenJPEG's. The run fails on any other
answer, on a crash, and if its last third needs more memory or descriptors than its second.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import http.client
import json
import os
import queue
import random
import re
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import metrics
import servers
from model import Bench, Details, Failed, Skipped, program
from servers import LOOPBACK, Server
from soak_files import Archive, make_families
from soak_requests import ANY_IMAGE, ANY_MAP, BROKEN, Sample, connect, document

COPIES, LEAVING, MOST_FAULTS, MIB = 3, 0.01, 20, 1 << 20
# What the last third may have above the second: a share, and an amount, of the median.
GROWTH = {"resident_mib": (0.03, 4), "device_mib": (0.03, 4), "descriptors": (0.05, 4),
          "threads": (0.1, 3)}  # bulk threads come and go
OF_A_CHANGING_FILE = {BROKEN, 404, 415, 500, 503}


class Soak:
    def __init__(self, options: argparse.Namespace, archive: Archive, server: Server,
                 witness: Server) -> None:
        self.options, self.archive, self.server, self.witness = options, archive, server, witness
        self.images = {edition: json.loads(witness.get(f"/images/{edition.name}"))
                       for file in archive.files for edition in file.family}
        self.samples: queue.Queue[Sample] = queue.Queue(256)
        self.counts: dict[str, collections.Counter[str]] = collections.defaultdict(
            collections.Counter)
        self.readings: list[dict[str, float]] = []
        self.faults: list[str] = []
        self.lock, self.stop = threading.Lock(), threading.Event()
        self.busiest = 0  # the index of the file that changes next

    def count(self, group: str, *names: str) -> None:
        with self.lock:
            self.counts[group].update(names)

    def fault(self, text: str) -> None:
        print(f"FAULT: {text}", file=sys.stderr, flush=True)
        self.faults.append(text)
        if len(self.faults) >= MOST_FAULTS:
            self.stop.set()

    def ask(self, link: http.client.HTTPConnection, chance: random.Random) -> None:
        files = self.archive.files
        file = files[self.busiest] if chance.random() < 0.3 else chance.choice(files)
        image = self.images[file.edition]
        kind = chance.choice(ANY_MAP if image["map"] else ANY_IMAGE)
        request, start = kind(chance, image), time.monotonic()
        if chance.random() < LEAVING:
            request.send(link, file.id)
            time.sleep(chance.uniform(0, 0.01))
            link.close()
            self.count("answers", "left")
            return
        status, body = request.answer(link, file.id)
        held = file.held(start, time.monotonic())
        self.count("answers", str(status or "broken"))
        sample = Sample(kind, request, file.id, held, status, body)
        damaged = not all(edition and edition.cuts for edition in held)
        if damaged and (status in OF_A_CHANGING_FILE or kind is document):
            return
        if status in (BROKEN, 503) and len(held) > 1 or status == 503 and b'"busy"' in body:
            return
        if status in OF_A_CHANGING_FILE - {404}:
            self.samples.put(sample)
        elif chance.random() < self.options.sample:
            with contextlib.suppress(queue.Full):
                self.samples.put_nowait(sample)

    def be_client(self, chance: random.Random) -> None:
        pause = self.options.clients / self.options.rate if self.options.rate else 0
        with connect(self.server) as link:
            # All clients start together, so that requests meet even at a low rate.
            while not self.stop.wait(pause and pause - time.monotonic() % pause):
                self.ask(link, chance)

    def change_files(self, chance: random.Random) -> None:
        while not self.stop.wait(chance.expovariate(self.options.changes)):
            self.count("changes", self.archive.change(self.busiest, chance))
            files = self.archive.files
            damaged = [index for index, file in enumerate(files) if not file.is_whole]
            self.busiest = (chance.choice(damaged) if len(damaged) > len(files) / 10
                            else chance.randrange(len(files)))

    def judge(self, _: random.Random) -> None:
        while not (self.stop.is_set() and self.samples.empty()):
            try:
                sample = self.samples.get(timeout=0.2)
                self.count("compared", *sample.judge(self.witness))
                if len(sample.held) > 1 and sample.status == 200:
                    self.count("compared", "across a change")
            except queue.Empty:
                pass
            except (Failed, OSError, http.client.HTTPException) as reason:
                self.fault(str(reason))

    def watch(self, _: random.Random) -> None:
        process, start = Path(f"/proc/{self.server.group}"), time.monotonic()
        while not self.stop.wait(1):
            status = dict(re.findall(r"(\w+):\s+(\d+)", (process / "status").read_text()))
            now = metrics.read(self.server)
            self.readings.append({
                "resident_mib": round(int(status["VmRSS"]) / 1024, 1),
                "device_mib": round(now['memory_bytes{memory="device"}'] / MIB, 1),
                "descriptors": len(os.listdir(process / "fd")),
                "threads": int(status["Threads"])})
            if len(self.readings) % 30 == 0:
                print(f"{time.monotonic() - start:5.0f} s, {self.counts['answers'].total()} "
                      f"requests, {self.readings[-1]}", file=sys.stderr, flush=True)

    def run(self) -> None:
        def guard(task: Callable[[random.Random], None], seed: int) -> None:
            try:
                task(random.Random(f"{self.options.seed} {seed}"))
            except Exception as reason:  # whatever ends a task voids the run
                self.fault(f"{task.__name__}: {reason!r}")
                self.stop.set()

        tasks = [self.change_files, self.watch, *[self.judge] * 4,
                 *[self.be_client] * self.options.clients]
        threads = [threading.Thread(target=guard, args=(task, seed), daemon=True)
                   for seed, task in enumerate(tasks)]
        for thread in threads:
            thread.start()
        self.stop.wait(self.options.seconds)
        self.stop.set()
        for thread in threads:
            thread.join()

    def growth(self) -> Details:
        """The median of each third. The first fills the caches."""
        third, found = len(self.readings) // 3, {}
        for name, (share, amount) in GROWTH.items() if third else ():
            values = [reading[name] for reading in self.readings]
            found[name] = [statistics.median_low(values[i * third:][:third]) for i in range(3)]
            if found[name][2] > found[name][1] * (1 + share) + amount:
                self.fault(f"{name} grew: {found[name]}")
        return found

    def conclude(self, before: metrics.Metrics) -> Details:
        found: Details = {**self.counts, "thirds": self.growth()}
        wanted = {kind.__name__ for kind in ANY_MAP if kind is not document} | {"openjpeg"}
        if missing := wanted - set(self.counts["compared"]):
            self.fault(f"never compared: {sorted(missing)}; maps need GDAL, and all need time")
        try:
            found["health"] = json.loads(self.server.get("/healthz"))
            found["server"] = metrics.sum_up(before, metrics.read_when_idle(self.server))
            found["cpu_seconds"] = self.server.cpu_seconds()
            if found["health"]["status"] != "ok":
                self.fault(f"the server is {found['health']}")
        except (Failed, OSError) as reason:
            self.fault(str(reason))
        os.kill(self.server.group, signal.SIGTERM)
        if code := os.waitstatus_to_exitcode(os.waitpid(self.server.group, 0)[1]):
            self.fault(f"the server ended with {code}")
        return found | {"faults": self.faults}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seconds", type=float, default=1200, help="the length of the run (%(default)s)")
    add("--rate", type=float, default=0, help="requests a second at most (no limit)")
    add("--backend", default="auto", choices=["auto", "cpu", "cuda"])
    add("--clients", type=int, default=32, help="connections (%(default)s)")
    add("--changes", type=float, default=2, help="changes of files a second (%(default)s)")
    add("--sample", type=float, default=0.25,
        help="the share of answers to compare, if the witness keeps up (%(default)s)")
    add("--memory", default="128M", help="small, so that the caches turn over (%(default)s)")
    add("--gpu-memory", default="512M", help="likewise (%(default)s)")
    add("--seed", type=int, default=1)
    add("--lamella", default="lamella", help="the program (%(default)s)")
    add("--corpus", type=Path, default=os.environ.get("LAMELLA_CORPUS", "corpus"),
        help="the folder of real images (LAMELLA_CORPUS)")
    add("--log", type=Path, default="soak.log", help="gets the server's log (%(default)s)")
    return parser.parse_args()


def soak_in(work: Path, options: argparse.Namespace) -> Details:
    lamella = program(options.lamella)
    bench = Bench(lamella, options.corpus, work, options.seconds, os.cpu_count() or 1, None, 0)
    archive = Archive(work / "served", make_families(bench, work / "editions"), COPIES)
    # Fewer open files than images, so that files are also opened again after a change.
    command = ["sh", "-c", 'exec "$@" 2>"$0"', options.log.resolve(), lamella, "serve",
               archive.root, "--listen", f"{LOOPBACK}:0", "--backend", options.backend,
               "--memory", options.memory, "--gpu-memory", options.gpu_memory, "--open-files", 16]
    with (servers.lamella(lamella, work / "editions", "--backend", "cpu", "--read-ahead", "off",
                          "--memory", "512M") as witness, servers.serve(command) as server):
        soak, before = Soak(options, archive, server, witness), metrics.read(server)
        soak.run()
        return soak.conclude(before)


def main() -> int:
    options = parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as work:
            found = soak_in(Path(work), options)
    except (Skipped, Failed) as reason:
        sys.exit(f"soak.py: {reason}; the server's log is {options.log}")
    print(json.dumps(found, indent=1))
    return 1 if found["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
