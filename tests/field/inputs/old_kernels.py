import ctypes

blas = ctypes.CDLL("libopenblas.so.0")
a, b, product = ((ctypes.c_double * 4096)() for _ in range(3))
one, zero = ctypes.c_double(1), ctypes.c_double(0)
blas.cblas_dgemm(101, 111, 111, 64, 64, 64, one, a, 64, b, 64, zero, product, 64)
