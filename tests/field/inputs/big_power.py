import ctypes

gmp = ctypes.CDLL("libgmp.so.10")
number = ctypes.create_string_buffer(16)
gmp.__gmpz_init(number)
gmp.__gmpz_ui_pow_ui(number, ctypes.c_ulong(3), ctypes.c_ulong(20_000_000_000))
