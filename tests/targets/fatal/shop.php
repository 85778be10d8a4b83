<?php
// Ends in the way that its argument names.
class OutOfStock extends Exception {}

function reserve($item)
{
    throw new OutOfStock("no $item left"); // THROW
}

function order()
{
    reserve("tea"); // CALL
}

if ($argv[1] == "printed") {
    try {
        order();
    } catch (OutOfStock $error) {
        fwrite(STDERR, "$error\n");
        exit(255);
    }
} elseif ($argv[1] == "chained") {
    try {
        intdiv(1, 0);
    } finally {
        order();
    }
} elseif ($argv[1] == "memory") {
    for ($orders = []; ; ) $orders[] = str_repeat("tea", 999);
} elseif ($argv[1] == "relayed") {
    fwrite(STDERR, "PHP Fatal error:  in a child in child.php on line 1\n");
    exit(255);
} elseif ($argv[1] == "exit") {
    exit(3);
}
order();
