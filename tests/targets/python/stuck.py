"""Gets stuck in the way that its argument names, after saying "waiting"."""

import ctypes
import fcntl
import os
import socket
import subprocess
import sys
import threading
import time


def begin(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def ready(*words):
    print(*words, "waiting", sep="\n", flush=True)


def keep_the_mutex(mutex, taken):
    ctypes.CDLL(None).pthread_mutex_lock(mutex)
    taken.set()
    while True:
        time.sleep(0.001)


def gil_and_mutex():
    """A PyDLL's functions are called with the GIL."""
    mutex, taken = ctypes.create_string_buffer(64), threading.Event()
    begin(keep_the_mutex, mutex, taken)
    taken.wait()
    ready()
    ctypes.PyDLL(None).pthread_mutex_lock(mutex)


def outside():
    """Waits for each kind of thing that is not a lock, in a thread of its own."""
    folder = sys.argv[2]
    listener = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(listener.getsockname())
    impatient = socket.create_connection(listener.getsockname(), timeout=3600)
    served = listener.accept(), listener.accept()
    local = socket.socket(socket.AF_UNIX)
    local.connect(f"{folder}/socket")
    child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    os.mkfifo(f"{folder}/fifo")

    def receive():
        client.recv(1)

    def receive_with_timeout():
        impatient.recv(1)

    def accept():
        listener.accept()

    def ask_locally():
        local.recv(1)

    def read_child():
        child.stdout.read()

    def open_fifo():
        open(f"{folder}/fifo")

    def lock_file():
        fcntl.flock(os.open(f"{folder}/lock", os.O_RDONLY), fcntl.LOCK_EX)

    for job in receive, receive_with_timeout, accept, ask_locally, read_child, open_fifo, lock_file:
        begin(job)
    ready(served[0][0].getsockname()[1], child.pid)
    child.wait()


globals()[sys.argv[1]]()
