"""`browse`, with the real Datasette."""

import http.client
import json
import signal
import socket
import subprocess

import pytest

from ..helpers import COMMAND, eventually, posix_only


def get(port, page):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", page)
        return json.load(connection.getresponse())
    except ConnectionError:
        return None
    finally:
        connection.close()


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_killing_the_command_stops_serving_the_store(store, name):
    pytest.importorskip("datasette")
    store.store("the kraken"), store.store("a squid")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*COMMAND, "browse", "--db", store.path, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: get(port, "/-/versions.json"))
            assert get(port, "/-/metadata.json")["title"] == "Agent memory"
            rows = get(port, "/memory/memories.json?_search=kraken&_shape=array")
            assert [row["content"] for row in rows] == ["the kraken"]
        finally:
            process.send_signal(getattr(signal, name))
    assert get(port, "/-/versions.json") is None
