"""A model hub and a SOCKS proxy of the tests' own, on loopback."""

import hashlib
import json
import select
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from memory_fts.vectors.model_files import DEFAULT_MODEL

COMMIT = "a" * 40
GRAPH = "onnx/model_quantized.onnx"
OFFERED = {
    DEFAULT_MODEL: ["tokenizer.json", "onnx/model.onnx", GRAPH],
    "owner/torch-only": ["tokenizer.json", "model.safetensors"],
}
_CHUNK = 1 << 16


@contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


class Hub(ThreadingHTTPServer):
    def __init__(self, model_folder):
        super().__init__(("127.0.0.1", 0), _HubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies = {
            file: (model_folder / file).read_bytes() for file in ("tokenizer.json", GRAPH)
        }
        self.sha256 = hashlib.sha256(self.bodies[GRAPH]).hexdigest()
        self.xet_hash = None  # once set, the graph is stored with Xet
        self.asked, self.callers = [], set()

    def entry(self, file):
        """What the hub says of a file, under the keys of both of its listings."""
        size = len(self.bodies.get(file, b""))
        entry = {"type": "file", "path": file, "rfilename": file, "size": size, "oid": "b" * 40}
        if file == GRAPH:
            lfs = {"oid": self.sha256, "sha256": self.sha256, "size": size, "pointerSize": 133}
            entry |= {"lfs": lfs, "xetHash": self.xet_hash}
        return entry

    def answer(self, path):
        """The body and further headers, or None."""
        token_route = f"/api/models/{DEFAULT_MODEL}/xet-read-token/{COMMIT}"
        if file := path.partition(f"/resolve/{COMMIT}/")[2]:
            headers = {"ETag": self.sha256 if file == GRAPH else "b" * 40, "X-Repo-Commit": COMMIT}
            if file == GRAPH and self.xet_hash:
                headers["X-Xet-Hash"] = self.xet_hash
                headers["X-Xet-Refresh-Route"] = self.url + token_route
            return self.bodies[file], headers
        if path == token_route:
            token = {"casUrl": self.url, "accessToken": "test", "exp": 4_000_000_000}
            names = ("X-Xet-Cas-Url", "X-Xet-Access-Token", "X-Xet-Token-Expiration")
            return token, dict(zip(names, token.values(), strict=True))
        if path == f"/v1/reconstructions/{self.xet_hash}":
            return self._reconstruction(), {}
        if path == "/xorb":
            return b"".join(self._chunks()), {}
        name, is_tree, _ = path.removeprefix("/api/models/").partition("/tree/")
        name = name.removesuffix(f"/revision/{COMMIT}")
        if entries := [self.entry(file) for file in OFFERED.get(name, ())]:
            return entries if is_tree else {"id": name, "sha": COMMIT, "siblings": entries}, {}
        return None

    def _chunks(self):
        """Xet's uncompressed chunks: version, stored size, compression, size, and the bytes."""
        graph = self.bodies[GRAPH]
        parts = (graph[start : start + _CHUNK] for start in range(0, len(graph), _CHUNK))
        return [(b"\0" + len(part).to_bytes(3, "little")) * 2 + part for part in parts]

    def _reconstruction(self):
        chunks, xorb = self._chunks(), "c" * 64
        span = {"start": 0, "end": len(chunks)}
        stored = {"start": 0, "end": sum(map(len, chunks)) - 1}
        return {
            "offset_into_first_range": 0,
            "terms": [{"hash": xorb, "unpacked_length": len(self.bodies[GRAPH]), "range": span}],
            "fetch_info": {xorb: [{"range": span, "url": f"{self.url}/xorb", "url_range": stored}]},
        }


class _HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(path := urlsplit(self.path).path)
        self.server.callers.add(self.client_address)
        answer = self.server.answer(path)
        body, headers = answer or (b"", {})
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        self.send_response(404 if not answer else 416 if start else 200)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        return body

    def do_GET(self):
        with suppress(ConnectionError):
            self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


class Socks(ThreadingTCPServer):
    """SOCKS 5 without a password. Whatever address is asked for, it connects to the hub."""

    daemon_threads = True

    def __init__(self, hub):
        super().__init__(("127.0.0.1", 0), _SocksHandler)
        self.url = f"socks5://127.0.0.1:{self.server_address[1]}"
        self.hub, self.outgoing = hub, set()


class _SocksHandler(BaseRequestHandler):
    def handle(self):
        client = self.request
        client.recv(512)
        client.sendall(b"\5\0")
        client.recv(512)
        with socket.create_connection(self.server.hub.server_address) as hub, suppress(OSError):
            self.server.outgoing.add(hub.getsockname())
            client.sendall(b"\5\0\0\1" + bytes(6))
            while True:
                for ready in select.select([client, hub], [], [])[0]:
                    if not (data := ready.recv(_CHUNK)):
                        return
                    (hub if ready is client else client).sendall(data)
