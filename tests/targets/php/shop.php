<?php
// Dies in the way that its first argument names, below a few kinds of PHP frame.

// Writes PHP's own account of its caller's stack, where a function has the place that called it.
function tell()
{
    $calls = [...debug_backtrace(), ["function" => "{main}"]];
    $text = "";
    foreach (array_slice($calls, 1) as $i => $call) {
        $name = strtok($call["class"] ?? "", "\0") . ($call["type"] ?? "") . $call["function"];
        $text .= ($calls[$i]["file"] ?? "") . "\t" . ($calls[$i]["line"] ?? 0) . "\t$name\n";
    }
    file_put_contents(getenv("ORACLE"), "$text\n", FILE_APPEND);
}

function fault()
{
    tell(); posix_kill(getmypid(), 11);
}

class Cart
{
    public function __construct($action)
    {
        array_map(fn () => self::préparer_价($action), [1]);
    }

    public static function préparer_价($action)
    {
        $lines = new class {
            public function each($action)
            {
                yield $action();
            }
        };
        return $lines->each(
            $action
        )->current();
    }
}

function delegate($depth)
{
    yield from $depth ? delegate($depth - 1) : [eval("return fault();")];
}

function callback()
{
    foreach (delegate(3) as $_);
}

function deep($depth = 900)
{
    $depth ? deep($depth - 1) : fault();
}

function forked()
{
    pcntl_fork() ? pcntl_wait($status) : fault();
}

function later()
{
    echo "waiting\n";
    fgets(STDIN);
    fault();
}

function fiber()
{
    (new Fiber("fault"))->start();
}

function parent()
{
    tell(); posix_getppid();
}

function spin($rounds)
{
    while ($rounds--);
}

function busy()
{
    while (($usage = getrusage()) && $usage["ru_utime.tv_sec"] + $usage["ru_utime.tv_usec"] / 1e6 < 0.2) {
        spin(100000);
    }
}

new Cart($argv[1]);
