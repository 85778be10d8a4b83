<?php
$text = "[" . str_repeat('{"sky":"clear","seen":[1,2]},', 400000) . "{}]";
echo count(json_decode($text, true)), "\n";
