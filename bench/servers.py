"""Starts and stops the servers under test, on free loopback ports."""

from __future__ import annotations

import contextlib
import http.client
import importlib.util
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from model import HERE, Failed, Skipped, program

LOOPBACK = "127.0.0.1"
PATIENCE = 20  # seconds for a start or a response
OPENSLIDE_PEER = HERE / "peers/openslide_peer.py"


@dataclass(frozen=True)
class Server:
    port: int
    group: int  # of processes
    log: str  # what it wrote while it started

    @property
    def version(self) -> str:
        """A peer announces itself as VERSION at URL."""
        return self.log.partition(" at ")[0].split()[-1]

    @contextlib.contextmanager
    def request(self, path: str) -> Iterator[http.client.HTTPResponse]:
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, self.port, PATIENCE)) as link:
            link.request("GET", path)
            yield link.getresponse()

    def get(self, path: str) -> bytes:
        with self.request(path) as response:
            body = response.read()
        if response.status != 200:
            raise Failed(f"{path} was answered with {response.status}: {body[:200]!r}")
        return body

    def cpu_seconds(self) -> float:
        ticks = 0
        for path in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                fields = path.read_bytes().rpartition(b")")[2].split()
                if int(fields[2]) == self.group:
                    ticks += int(fields[11]) + int(fields[12])
        return ticks / os.sysconf("SC_CLK_TCK")


def wait_until_ready(process: subprocess.Popen[bytes], log: IO[bytes], ready: str) -> re.Match[str]:
    deadline = time.monotonic() + PATIENCE
    while True:
        text = os.pread(log.fileno(), 1 << 16, 0).decode(errors="replace")
        if match := re.search(ready, text):
            return match
        if process.poll() is not None or time.monotonic() > deadline:
            raise Failed(f"the server did not start: {text[-500:]}")
        time.sleep(0.01)


@contextlib.contextmanager
def serve(
    command: Sequence[object],
    ready: str = r"http://127.0.0.1:(\d+)/",
    port: int | None = None,
    descriptors: Sequence[int] = (),
) -> Iterator[Server]:
    words = [program(str(command[0])), *map(str, command[1:])]
    with (tempfile.TemporaryFile() as log,
          subprocess.Popen(words, stdout=log, stderr=log, process_group=0,
                           pass_fds=descriptors) as process):
        try:
            match = wait_until_ready(process, log, ready)
            yield Server(port or int(match[1]), process.pid, match.string)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def lamella(path: str, *arguments: object) -> contextlib.AbstractContextManager[Server]:
    """Ready when it has logged its threads and printed its URL, in either order."""
    return serve([path, "serve", *arguments, "--listen", f"{LOOPBACK}:0"],
                 r"(?s)\A(?=.*HTTP threads).*http://127.0.0.1:(\d+)/")


def openslide_command(slide: Path, processes: int) -> tuple[str, Path, Path, int]:
    if not importlib.util.find_spec("openslide"):
        raise Skipped("Python has no openslide module")
    return sys.executable, OPENSLIDE_PEER, slide, processes


@contextlib.contextmanager
def iipimage(folder: Path, processes: int) -> Iterator[Server]:
    """Behind lighttpd, whose group of processes it is started in, so that its CPU time counts."""
    with tempfile.TemporaryDirectory() as scratch, socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
        probe.close()
        modules = os.environ.get("LIGHTTPD_MODULES")
        configuration = Path(scratch, "lighttpd.conf")
        configuration.write_text(f"""
            server.modules = ("mod_fastcgi")
            server.document-root = "{scratch}"
            server.bind = "{LOOPBACK}"
            server.port = {port}
            server.max-keep-alive-requests = 65535
            fastcgi.server = ("/iip" => (("socket" => "{scratch}/iip", "check-local" => "disable")))
        """)
        os.symlink(folder, Path(scratch, "images"))
        script = ('export FILESYSTEM_PREFIX="$1/images/" JPEG_QUALITY=85 OMP_NUM_THREADS=1;'
                  'for i in $(seq "$2"); do "$3" <&"$4" & done; shift 4; exec "$@"')
        with socket.socket(socket.AF_UNIX) as gateway:
            gateway.bind(f"{scratch}/iip")
            gateway.listen(socket.SOMAXCONN)
            command = ["bash", "-c", script, "iipimage", scratch, processes, program("iipsrv.fcgi"),
                       gateway.fileno(), program("lighttpd"), "-D", "-f", configuration,
                       *(["-m", modules] if modules else [])]
            with serve(command, "server started", port, [gateway.fileno()]) as server:
                yield server
