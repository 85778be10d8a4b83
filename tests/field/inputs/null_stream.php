<?php
$c = FFI::cdef("void *fopen(const char *, const char *); int fprintf(void *, const char *, ...);",
    "libc.so.6");
$log = $c->fopen("no/such/folder/app.log", "a");
$c->fprintf($log, "started as %s\n", "worker");
