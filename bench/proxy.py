"""Runs nginx with conf/nginx.conf, changed only where an operator has to change it."""

from __future__ import annotations

import contextlib
import http.client
import re
import socket
import ssl
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from model import HERE, output_of
from servers import LOOPBACK, PATIENCE, serve


@dataclass(frozen=True)
class Proxy:
    port: int
    folder: Path  # holds its certificate and logs

    def connect(self) -> http.client.HTTPSConnection:
        trust = ssl.create_default_context(cafile=self.folder / "fullchain.pem")
        return http.client.HTTPSConnection(LOOPBACK, self.port, timeout=PATIENCE, context=trust)


def site(folder: str, port: int, nodes: Sequence[int]) -> str:
    text = (HERE.parent / "conf/nginx.conf").read_text()
    text = re.sub(r"( +server [\d.:]+;\n)+",
                  "".join(f"server {LOOPBACK}:{node};\n" for node in nodes), text)
    return re.sub("/etc/lamella|/var/log/nginx", folder, text).replace(
        "listen 443", f"listen {LOOPBACK}:{port}")


@contextlib.contextmanager
def nginx(nodes: Sequence[int], hashed: bool = True) -> Iterator[Proxy]:
    """In front of those loopback ports. Without the hash, they take turns."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
        output_of("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                  "-nodes", "-subj", "/CN=test", "-addext", f"subjectAltName=IP:{LOOPBACK}",
                  "-keyout", f"{folder}/key.pem", "-out", f"{folder}/fullchain.pem")
        text = site(folder, port, nodes)
        Path(folder, "site.conf").write_text(text if hashed else re.sub(r"hash \$.*;", "", text))
        temporary = "".join(f"{kind}_temp_path {kind};"
                            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        Path(folder, "nginx.conf").write_text(f"""
            daemon off; pid nginx.pid; worker_processes 2;
            error_log stderr notice; error_log error.log;
            events {{ worker_connections 1024; }}
            http {{ {temporary} access_log access.log; include site.conf; }}
        """)
        Path(folder).chmod(0o711)  # under root, the workers are another user
        probe.close()
        with serve(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"],
                   "start worker process ", port):
            yield Proxy(port, Path(folder))
