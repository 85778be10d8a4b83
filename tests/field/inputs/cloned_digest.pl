use threads;
use Digest::SHA;

my $digest = Digest::SHA->new(256);
threads->create(sub { 1 })->join;
print $digest->hexdigest, "\n";
