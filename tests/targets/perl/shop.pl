# Dies in the way that its first argument names, below a few kinds of Perl frame.
use utf8;
use List::Util "first";

# Writes Perl's own account of its caller's stack, where a sub has the place that called it.
sub tell_stack {
    my $in_thread = shift;
    open my $file, ">>:utf8", $ENV{ORACLE};
    for (my $depth = 0; my @call = caller $depth; $depth++) {
        my $name = (caller $depth + 1)[3] // ($in_thread ? last : "main");
        print $file "$call[1]\t$call[2]\t$name\n";
    }
    print $file "\n";
}

sub fault {
    tell_stack(); unpack "p", pack "J", 8;
}

package Shop::Cart {
    sub new {
        my ($class, $action) = @_;
        for my $item (1) {
            if ($item > 1) {
                die;
            } elsif ($item) {
                $class->préparer($action);
            }
        }
    }

    sub préparer {
        my $action = $_[1];
        eval {
            sub { 价($action) }->();
        };
        die $@ if $@;
    }

    sub 价 { main->can($_[0])->() }
}

sub TIESCALAR { bless [] }
sub FETCH { my @sorted = sort { eval "fault(); 1" } 1, 2 }

sub callback {
    first { tie my $value, "main"; "$value" } 1;
}

sub lexical {
    use feature "lexical_subs";
    my sub hidden { fault() }
    hidden();
}

sub deep {
    my $depth = shift // 900;
    $depth ? deep($depth - 1) : fault();
}

sub forked {
    fork ? wait : fault();
}

sub later {
    syswrite STDOUT, "waiting\n";
    <STDIN>;
    fault();
}

sub sleeper {
    my $depth = shift;
    return sleeper($depth - 1) if $depth;
    tell_stack(1); syswrite WRITER, "."; sleep;
}

sub threads {
    require threads;
    pipe READER, WRITER;
    for my $depth (0 .. 2) {
        threads->create(\&sleeper, $depth);
        sysread READER, my $byte, 1;
    }
    fault();
}

sub parent {
    tell_stack(); getppid;
}

sub spin {
    my $rounds = shift;
    1 while $rounds--;
}

sub busy {
    spin(100_000) while (times)[0] < 0.3;
}

Shop::Cart->new($ARGV[0]);
