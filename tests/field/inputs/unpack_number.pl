my $record = pack "Q", 0x3_2000_1040;
print unpack("P16", $record), "\n";
