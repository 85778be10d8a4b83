my $record = "customer0042";
my ($name, $number) = unpack "p A4", $record;
print "$name $number\n";
