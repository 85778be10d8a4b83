import ctypes

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
earlier = ctypes.c_void_p(libc.malloc(40))
ctypes.memmove(earlier, (ctypes.c_int * 10)(0, 0, 0, 0, 64), 40)
libc.free(earlier)
mutex = ctypes.c_void_p(libc.malloc(40))
ctypes.memset(mutex, 0, 16)
libc.pthread_mutex_lock(mutex)
