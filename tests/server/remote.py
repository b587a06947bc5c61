"""A real HTTP server on a free port of loopback, and ways to speak to it."""

import http.client
import json
import os
import re
import subprocess
from contextlib import asynccontextmanager, closing
from typing import NamedTuple

from ..helpers import COMMAND


class Reply(NamedTuple):
    status: int
    text: str


class HttpServer:
    def __init__(self, path, *arguments, address="0", **variables):
        command = [*COMMAND, "serve", "--db", str(path), "--http", address, *arguments]
        # It may outlive one test, and so starts before that test's home folder is in place.
        plain = {name: value for name, value in os.environ.items() if "MEMORY_" not in name}
        env = plain | {"HOME": str(path.parent), "USERPROFILE": str(path.parent)} | variables
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8", env=env)

    def __enter__(self):
        for line in self.process.stderr:
            if found := re.search(r" at http://(.+):(\d+)/mcp$", line):
                self.host, self.port = found[1], int(found[2])
                return self
        raise AssertionError("the server did not start")

    def __exit__(self, *exception):
        self.process.kill()
        with self.process:
            pass

    def begin(self, token, method, headers=None, **params):
        """Send a request, and return the connection on which its reply will come."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        sent = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        sent |= {"Authorization": f"Bearer {token}"} if token else {}
        request = {} if method.startswith("notifications/") else {"id": 1}
        body = json.dumps({"jsonrpc": "2.0", **request, "method": method, "params": params})
        connection.request("POST", "/mcp", body, sent | (headers or {}))
        return connection

    def post(self, token, method="tools/list", headers=None, **params):
        with closing(self.begin(token, method, headers, **params)) as connection:
            response = connection.getresponse()
            return Reply(response.status, response.read().decode())

    def result(self, token, method, **params):
        return json.loads(self.post(token, method, **params).text)["result"]

    def call(self, token, tool, *, fails=False, **arguments):
        result = self.result(token, "tools/call", name=f"memory_{tool}", arguments=arguments)
        assert bool(result.get("isError")) == fails, result
        return "\n".join(block["text"] for block in result["content"])

    @asynccontextmanager
    async def client(self, token, headers=None, **options):
        import httpx2
        from mcp import Client
        from mcp.client.streamable_http import streamable_http_client

        headers = {"Authorization": f"Bearer {token}", **(headers or {})}
        async with httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as web:
            transport = streamable_http_client(f"http://127.0.0.1:{self.port}/mcp", http_client=web)
            async with Client(transport, **options) as client:
                yield client
