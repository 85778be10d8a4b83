import ctypes
import mmap

libc = ctypes.CDLL(None)
return_seven = ctypes.create_string_buffer(b"\xb8\x07\0\0\0\xc3", 600)
# This fails, since the buffer does not start a page.
libc.mprotect(return_seven, 600, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
print(ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(return_seven))())
