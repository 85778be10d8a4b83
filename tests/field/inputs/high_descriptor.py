import ctypes
import os

libc = ctypes.CDLL(None)
readline = ctypes.CDLL("libreadline.so.8")
libc.fdopen.restype = ctypes.c_void_p
os.dup2(0, 1500)
ctypes.c_void_p.in_dll(readline, "rl_instream").value = libc.fdopen(1500, b"r")
readline.readline(b"name: ")
