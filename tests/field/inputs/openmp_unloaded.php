<?php
$libc = FFI::cdef("void *dlsym(void *, const char *);", "libc.so.6");
$openmp = FFI::cdef("void GOMP_parallel(void *, void *, unsigned, unsigned);", "libgomp.so.1");
$openmp->GOMP_parallel($libc->dlsym(null, "getpid"), null, 2, 0);
unset($openmp);
usleep(1500000);
