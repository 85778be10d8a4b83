"""A network with only loopback, for servers that cannot be told which address to listen on."""

import ctypes
import fcntl
import socket
import struct
from contextlib import contextmanager

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914


@contextmanager
def own_network():
    """Moves this thread there, and so the processes and threads that it starts meanwhile."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as former:
        assert libc.unshare(CLONE_NEWNET) == 0
        try:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", 1))
            yield
        finally:
            assert libc.setns(former.fileno(), CLONE_NEWNET) == 0
