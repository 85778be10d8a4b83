<?php
function second_half() {
    $samples = FFI::cdef()->new("int[2000000]");
    return $samples + 1000000;
}
$half = second_half();
echo $half[5], "\n";
