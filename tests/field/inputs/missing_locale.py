import ctypes

runtime = ctypes.CDLL("libstdc++.so.6")
# std::locale(""), as a C++ library calls it when it starts.
runtime._ZNSt6localeC1EPKc(ctypes.create_string_buffer(8), b"")
