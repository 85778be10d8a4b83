"""Passes a null pointer to C, as a faulty extension would."""

import ctypes


def read_label(address):
    return ctypes.string_at(address)


def checkout():
    read_label(0)


checkout()
