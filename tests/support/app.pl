# A small web application: app.pl FAIL_EVERY
# Every FAIL_EVERY-th request for / gets 500, unless that is 0. /health is always fine, and /metrics counts.
use strict;
use IO::Socket::INET;

my ($fail_every) = @ARGV;
my ($turn, %answered);
$answered{200} = $answered{500} = 0;
$SIG{PIPE} = "IGNORE";
# Nomad can hand out a port whose last owner is still stopping.
my $listener;
select undef, undef, undef, 0.05
    until $listener = IO::Socket::INET->new(LocalAddr => $ENV{NOMAD_ADDR_http}, Listen => 128, ReuseAddr => 1);
while (my $client = $listener->accept) {
    my (undef, $path) = split " ", <$client>;
    while (<$client>) { last if /^\r?$/ }
    my ($status, $body) = (200, "fine\n");
    if ($path eq "/metrics") {
        $body = join "", map { "http_requests_total{code=\"$_\"} $answered{$_}\n" } keys %answered;
    } elsif ($path eq "/") {
        $status = 500 if $fail_every && ++$turn % $fail_every == 0;
        $answered{$status}++;
    }
    print $client "HTTP/1.0 $status Done\r\nContent-Type: text/plain\r\n\r\n$body";
    close $client;
}
