import ctypes

glib = ctypes.CDLL("libglib-2.0.so.0")
for page in range(1000):
    glib.g_main_context_new()
