package Money;
use overload '""' => sub { my $self = shift; "$self->{cents} cents in $self" };

package main;
my $price = bless { cents => 250 }, "Money";
print "$price\n";
