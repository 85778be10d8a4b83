import struct
import sys


class Header(struct.Struct):
    def __init__(self):
        self.version = 2


print(sys.getsizeof(Header()))
