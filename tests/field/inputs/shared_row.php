<?php
$c = FFI::cdef();
$rows = $c->new("long *[2]");
$rows[0] = $c->new("long[500000]", false);
$rows[1] = $rows[0];
FFI::free($rows[0]);
FFI::free($rows[1]);
