"""Ends in the way that its argument names."""

import os
import sys
import threading
import traceback


class OutOfStock(Exception):
    pass


class Leaky:
    def __del__(self):
        raise OSError("in a destructor")


def reserve(item):
    raise OutOfStock(f"no {item} left")  # THROW


def order():
    reserve("tea")  # CALL


def endless():
    endless()


mode = sys.argv[1]
if mode == "printed":
    try:
        order()
    except OutOfStock:
        traceback.print_exc()
        sys.exit(1)
elif mode == "in-thread":
    thread = threading.Thread(target=order)
    thread.start()
    thread.join()
    sys.exit(1)
elif mode == "chained":
    try:
        int("tea")
    except ValueError:
        order()
elif mode == "then-destructor":
    leaky = Leaky()
    order()
elif mode == "interrupted":
    raise KeyboardInterrupt
elif mode == "forked":
    if not os.fork():
        order()
    os.wait()
elif mode == "exit":
    sys.exit(3)
elif mode == "memory":
    bytearray(1 << 60)
elif mode == "endless":
    endless()
else:
    order()
