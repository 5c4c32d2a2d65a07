//! A TCP proxy that puts the cluster at a distance.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::{Duration, Instant};

/// One for TCP's handshake, and one for TLS's.
const ROUND_TRIPS_TO_CONNECT: u32 = 2;

/// Gives its address. It lasts as long as the benchmark.
pub fn proxy(upstream: &str, round_trip: Duration) -> String {
    let upstream = upstream.trim_start_matches("http://").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let upstream = upstream.clone();
            std::thread::spawn(move || connect(&client, &upstream, round_trip));
        }
    });
    address
}

fn connect(client: &TcpStream, upstream: &str, round_trip: Duration) -> io::Result<()> {
    std::thread::sleep(round_trip * ROUND_TRIPS_TO_CONNECT);
    let server = TcpStream::connect(upstream)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    std::thread::scope(|scope| {
        scope.spawn(|| carry(client, &server, round_trip / 2));
        carry(&server, client, round_trip / 2);
    });
    Ok(())
}

/// Each piece is delayed from when it came, so that a long reply is late and no slower.
fn carry(mut from: &TcpStream, mut to: &TcpStream, delay: Duration) {
    let (sender, pieces) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut buffer = [0; 65536];
            while let Ok(read @ 1..) = from.read(&mut buffer) {
                let _ = sender.send((Instant::now() + delay, buffer[..read].to_vec()));
            }
        });
        for (due, piece) in pieces {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            if to.write_all(&piece).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
