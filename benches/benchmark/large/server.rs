//! An HTTP server on loopback that keeps connections open and compresses as Nomad does.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use crate::support::Request;

/// Nomad's gzip handler leaves anything shorter alone.
const SHORTEST_COMPRESSED: usize = 1400;

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    body: String,
}

impl Reply {
    pub fn ok(body: impl ToString) -> Self {
        Self { status: 200, headers: String::new(), body: body.to_string() }
    }

    /// What `Api::send` got.
    pub fn recorded(reply: Result<Value, String>) -> Self {
        reply.map(Self::ok).unwrap_or_else(|error| {
            let (status, body) = error.split_once(' ').unwrap();
            Self { status: status.parse().expect(&error), ..Self::ok(body) }
        })
    }

    pub fn header(self, name: &str, value: impl std::fmt::Display) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    fn encode(self, accepts_gzip: bool) -> io::Result<Vec<u8>> {
        let Self { status, mut headers, body } = self;
        let mut body = body.into_bytes();
        if accepts_gzip && body.len() >= SHORTEST_COMPRESSED {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&body)?;
            body = encoder.finish()?;
            headers += "Content-Encoding: gzip\r\n";
        }
        let head = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        Ok([head.into_bytes(), body].concat())
    }
}

/// `None` for a request that was not recorded.
type Answer = dyn Fn(&Request) -> Option<Reply> + Send + Sync;

pub struct Server {
    pub address: String,
    state: Arc<State>,
}

struct State {
    answer: Box<Answer>,
    requests: Mutex<Vec<Request>>,
    unanswered: Mutex<Vec<String>>,
    is_closed: AtomicBool,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State {
            answer: Box::new(answer),
            requests: Mutex::default(),
            unanswered: Mutex::default(),
            is_closed: AtomicBool::new(false),
        });
        let server =
            Self { address: format!("http://{}", listener.local_addr().unwrap()), state: state.clone() };
        std::thread::spawn(move || {
            for client in
                listener.incoming().flatten().take_while(|_| !state.is_closed.load(Ordering::SeqCst))
            {
                let state = state.clone();
                std::thread::spawn(move || state.serve(&client));
            }
        });
        server
    }

    /// Every request. One that had no recorded reply would make the run unlike a real one.
    #[track_caller]
    pub fn finish(self) -> Vec<Request> {
        let unanswered = self.state.unanswered.lock().unwrap().clone();
        assert!(unanswered.is_empty(), "the replay has no reply to {unanswered:?}");
        std::mem::take(&mut self.state.requests.lock().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.is_closed.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address.trim_start_matches("http://"));
    }
}

impl State {
    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut reader = BufReader::new(client);
        loop {
            let request = self.receive(&mut reader)?;
            let reply = (self.answer)(&request).unwrap_or_else(|| {
                self.unanswered.lock().unwrap().push(format!("{} {}", request.method, request.target));
                Reply { status: 400, ..Reply::ok("the replay has no reply to this") }
            });
            let accepts_gzip = request.header("accept-encoding").is_some_and(|list| list.contains("gzip"));
            client.write_all(&reply.encode(accepts_gzip)?)?;
        }
    }

    fn receive(&self, reader: &mut impl BufRead) -> io::Result<Request> {
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let head = lines.map(|line| line + "\r\n").collect();
        let mut words = first.split(' ').map(String::from);
        let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
        let mut request = Request { position: 0, at: Instant::now(), method, target, head, body: Vec::new() };
        let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
        reader.take(length).read_to_end(&mut request.body)?;
        let mut requests = self.requests.lock().unwrap();
        request.position = requests.len();
        requests.push(request.clone());
        Ok(request)
    }
}

pub fn parameter<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    let mut pairs = request.target.split_once('?')?.1.split('&').filter_map(|pair| pair.split_once('='));
    pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
}

/// The `number`th copy's own version of a UUID.
pub fn copy_of_id(id: &str, number: usize) -> String {
    let start = u32::from_str_radix(&id[..8], 16).unwrap() ^ (number as u32).wrapping_mul(0x9e37_79b1);
    format!("{start:08x}{}", &id[8..])
}
