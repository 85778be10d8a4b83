<?php // See known.py.
function inner() {
    usleep(20000);
}

function middle() {
    for ($start = null; ; ) {
        $usage = getrusage();
        $now = ($usage["ru_utime.tv_sec"] + $usage["ru_stime.tv_sec"]) * 1e6
            + $usage["ru_utime.tv_usec"] + $usage["ru_stime.tv_usec"];
        if ($now - ($start ??= $now) >= 30000)
            break;
        for ($i = 0; $i < 100000; $i++);
    }
    inner(); inner(); inner();
}

function outer() {
    middle(); middle();
}

echo "ready\n";
fgets(STDIN);
outer();
