"""The same calls as known.rb, known.php and Known.java make, once the tracer is ready."""

import os
import time


def inner() -> None:
    len(b"x" * SIZE)
    time.sleep(0.02)


def middle() -> None:
    end = time.thread_time() + 0.03
    while time.thread_time() < end:
        sum(range(20000))
    for _ in range(3):
        inner()


def outer() -> None:
    middle()
    middle()


SIZE = 1000000
os.write(1, b"ready\n")
os.read(0, 1)
outer()
os._exit(0)
