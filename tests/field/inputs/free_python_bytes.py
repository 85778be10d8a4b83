import ctypes

libc = ctypes.CDLL(None)
libc.get_current_dir_name.restype = ctypes.c_char_p
folder = libc.get_current_dir_name()
libc.free(folder)
