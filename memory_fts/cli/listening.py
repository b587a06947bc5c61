"""Opens the socket of a command that serves."""

import socket
from typing import NamedTuple

import click


class Address(NamedTuple):
    host: str
    port: int


def listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if address.host.startswith("[") else socket.AF_INET
    try:
        listener = socket.create_server((address.host.strip("[]"), address.port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise click.ClickException(
            f"Cannot listen on {address.host}:{address.port}: {cause}."
        ) from None
    # Otherwise the body of each reply waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
