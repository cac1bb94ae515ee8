"""Which user of this machine is at the other end of a loopback connection. Only Linux says."""

import os
import socket
import struct
from functools import cache

Address = tuple[str, int]
# From linux/sock_diag.h and linux/inet_diag.h.
NETLINK_SOCK_DIAG, BY_FAMILY, REQUEST, ANY = 4, 20, 1, 0xFFFFFFFF
OWNER_AT = 80  # bytes into a reply: the socket's user, then its inode


def owner(client: Address, server: Address) -> int | None:
    """None if no process holds that end, as after a client has sent its request and left."""
    family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
    hosts = (socket.inet_pton(family, host) for host, _ in (client, server))
    query = struct.pack("BBxxI", family, socket.IPPROTO_TCP, ANY)
    query += struct.pack("!HH16s16sIII", client[1], server[1], *hosts, 0, ANY, ANY)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(query), BY_FAMILY, REQUEST, 0, 0) + query)
        reply = kernel.recv(4096)
    if struct.unpack_from("IH", reply)[1] != BY_FAMILY:
        return None
    user, inode = struct.unpack_from("II", reply, OWNER_AT)
    return int(user) if inode else None


@cache
def can_tell() -> bool:
    try:
        with (
            socket.create_server(("127.0.0.1", 0)) as server,
            socket.create_connection(server.getsockname()) as client,
        ):
            return owner(client.getsockname(), server.getsockname()) == os.geteuid()
    except (AttributeError, OSError):
        return False


def is_another_user(client: Address, server: Address) -> bool:
    """Neither the server's own user nor root, who can read the gallery's files anyway."""
    return can_tell() and owner(client, server) not in (0, os.geteuid())
