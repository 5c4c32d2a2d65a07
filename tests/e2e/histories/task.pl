# The tasks of every history's job: task.pl FOLDER NODE KIND_OR_HOOK FLAW PLACE
# It writes what became of it in FOLDER/ledger, which outlasts Nomad's own records.
use strict;

my ($folder, $node, $kind, $flaw, $place) = @ARGV;
my $index = $ENV{NOMAD_ALLOC_INDEX};
$flaw = "none" unless grep { $_ eq $place } "all", $node, "index$index", $ENV{NOMAD_GROUP_NAME};

# The test can take this lock only once no task is left, whatever Nomad says.
open my $alive, ">>", "$folder/alive" or die $!;
flock $alive, 1;

sub note {
    my $rerun = $ENV{NOMAD_META_nomad_gate_rerun} // "";
    open my $ledger, ">>", "$folder/ledger" or die $!;
    print $ledger "$ENV{RELEASE} $ENV{NOMAD_GROUP_NAME}=$rerun $node $index $_[0]\n";
    close $ledger;
}

sub crash { note "crashed"; exit 3 }

sub shows {
    $flaw eq $_[0] || ($flaw eq "late-$_[0]" && -e "$folder/break-$ENV{RELEASE}");
}

if ($kind =~ /start/) {
    sleep 4 if $kind eq "poststart";
    crash if $flaw eq "hook";
    exit 0;
}

crash if shows "crash";

if ($kind =~ /batch/) {
    sleep 2;
    crash if $flaw eq "late-crash";
    sleep 3;
    note "completed";
    exit 0;
}

my $listener;
my $watched = "";
if ($ENV{NOMAD_ADDR_http}) {
    require IO::Socket::INET;
    $listener = IO::Socket::INET->new(LocalAddr => $ENV{NOMAD_ADDR_http}, Listen => 9, ReuseAddr => 1) or crash;
    vec($watched, fileno $listener, 1) = 1;
}

$SIG{PIPE} = "IGNORE";
my $has_been_sick;
until (shows "crash") {
    exit 0 if -e "$folder/dead-$node";
    next unless select(my $ready = $watched, undef, undef, 0.25) > 0;
    my $client = $listener->accept or next;
    while (<$client>) { last if /^\r?$/ }
    if (shows "sickness") {
        note "sick" unless $has_been_sick++;
        print $client "HTTP/1.0 503 No\r\n\r\nsick";
    } else {
        print $client "HTTP/1.0 200 OK\r\n\r\nfine";
    }
    close $client;
}
crash;
