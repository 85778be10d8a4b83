<?php
class Revision {
    public function __construct(public ?Revision $parent) {}
}
$head = null;
for ($n = 0; $n < 400000; $n++) {
    $head = new Revision($head);
}
echo "imported\n";
