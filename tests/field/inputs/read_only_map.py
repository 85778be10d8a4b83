import ctypes
import mmap

libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
with open("weights.bin", "wb") as out:
    out.write(bytes(8192))
source = open("weights.bin", "rb")
at = libc.mmap(None, 8192, mmap.PROT_READ, mmap.MAP_SHARED, source.fileno(), 0)
weights = (ctypes.c_double * 1024).from_address(at)
weights[3] = 0.5
