<?php
$engine = FFI::cdef("extern size_t (*zend_write)(const char *, size_t);");
$hooks = [];
$engine->zend_write = $hooks["output"] ?? null;
echo "report follows\n";
