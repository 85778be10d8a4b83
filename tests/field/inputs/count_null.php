<?php
function zones(array $form) {
    return count($form["zones"] ?? null);
}
echo zones(["banner" => 7]), "\n";
