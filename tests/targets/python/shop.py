"""Dies in the way that its first argument names, below a few kinds of Python frame."""
import ctypes
import faulthandler
import os
import sys
import threading
import time


def fault():
    ctypes.string_at(8)


class Cart:
    def __init__(self, action):
        self.total = sorted([1], key=lambda item: self.préparer_价(action))

    def préparer_价(self, action):
        return next(
            self.lines(
                action,
            )
        )

    def lines(self, action):
        yield action()


def sleeper(depth, ready):
    if depth:
        return sleeper(depth - 1, ready)
    ready.release()
    time.sleep(600)


def threads():
    for depth in range(3):
        ready = threading.Semaphore(0)
        thread = threading.Thread(target=sleeper, args=(depth, ready), daemon=True)
        thread.start()
        ready.acquire()
        asleep = sleeper.__code__.co_firstlineno + 4
        while sys._current_frames()[thread.ident].f_lineno != asleep:
            time.sleep(0.001)
    fault()


def crowd():
    ready = threading.Semaphore(0)
    for _ in range(300):
        threading.Thread(target=sleeper, args=(0, ready), daemon=True).start()
        ready.acquire()
    fault()


def storm():
    """Two bugs with one native stack, in turns."""

    def first(depth):
        return first(depth - 1) if depth else os.abort()

    def other(depth):
        return other(depth - 1) if depth else os.abort()

    for bug in [first, other] * 60:
        if not os.fork():
            bug(900)
        print(os.wait()[0], bug.__name__, flush=True)


def spin():
    end = time.process_time() + 0.2
    while time.process_time() < end:
        sum(range(100))


def deep(depth=900):
    return deep(depth - 1) if depth else fault()


def forked():
    if not os.fork():
        fault()
    os.wait()


def later():
    print("waiting", flush=True)
    sys.stdin.readline()
    fault()


def extension():
    getattr(ctypes.PyDLL(sys.argv[2]), sys.argv[3])(ctypes.py_object(fault))


def without_gil():
    getattr(ctypes.CDLL(sys.argv[2]), sys.argv[3])(ctypes.py_object(fault))


def secret():
    name = "\U0001f511" * 1024  # over 4 KiB, so a page begins inside it
    fault.__code__ = fault.__code__.replace(co_name=name)
    ctypes.CDLL(None).madvise(ctypes.c_void_p(id(name) + 4095 & -4096), 4096, 16)  # MADV_DONTDUMP
    fault()


def abort():
    os.abort()


if "ORACLE" in os.environ:
    faulthandler.enable(open(os.environ["ORACLE"], "w"))
Cart(globals()[sys.argv[1]])
