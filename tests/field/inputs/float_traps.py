import ctypes

FE_DIVBYZERO = 4
libm = ctypes.CDLL("libm.so.6")
libm.log.argtypes = [ctypes.c_double]
libm.feenableexcept(FE_DIVBYZERO)
libm.log(0.0)
