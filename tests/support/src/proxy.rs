//! The tests' HTTP server, on loopback. It passes each request on, spoils it or answers it, as the test says.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::{Request, Response};

#[derive(Clone, Debug)]
pub enum Action {
    Pass,
    /// Passes it on under another target.
    PassAs(String),
    /// Answers by itself, with this status and body.
    Reply(u16, String),
    /// Answers as Nomad would: compressed if asked, and with the connection left open.
    Serve(Response),
    /// Answers with these bytes, head and all.
    Raw(Vec<u8>),
    /// Closes the connection, and Nomad never sees the request.
    Drop,
    /// Nomad gets the request, and the client a closed connection or this status.
    LoseReply(Option<u16>),
    /// Passes on only the start of the reply's body.
    Truncate,
    /// Accepts the request, and never answers.
    Hang,
    /// Closes the connection if Nomad is silent for this long.
    CutAfter(Duration),
    /// Passes on the reply, head and body, as this changes it.
    Rewrite(fn(String) -> String),
}

pub struct Proxy {
    pub address: String,
    requests: Arc<Mutex<Vec<Request>>>,
    connections: Arc<Mutex<Vec<Weak<TcpStream>>>>,
    is_closed: Arc<AtomicBool>,
}

impl Proxy {
    pub fn start(upstream: &str, decide: impl Fn(&Request) -> Action + Send + Sync + 'static) -> Self {
        let upstream = upstream.rsplit('/').next().unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
            connections: Arc::default(),
            is_closed: Arc::default(),
        };
        let is_closed = proxy.is_closed.clone();
        let connections = proxy.connections.clone();
        let handler =
            Arc::new(Handler { upstream, decide: Box::new(decide), requests: proxy.requests.clone() });
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().map(Arc::new) {
                if is_closed.load(Ordering::SeqCst) {
                    break;
                }
                let handler = handler.clone();
                connections.lock().unwrap().push(Arc::downgrade(&client));
                std::thread::spawn(move || handler.serve(&client));
            }
        });
        proxy
    }

    /// A server that answers everything by itself.
    pub fn serving(answer: impl Fn(&Request) -> Action + Send + Sync + 'static) -> Self {
        Self::start("", answer)
    }

    /// Does `action` to the first request that `matches`, and passes the rest.
    pub fn once(
        upstream: &str,
        matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
        action: Action,
    ) -> Self {
        let is_spent = AtomicBool::new(false);
        Self::start(upstream, move |request| {
            if matches(request) && !is_spent.swap(true, Ordering::SeqCst) {
                action.clone()
            } else {
                Action::Pass
            }
        })
    }

    /// As a proxy's restart does, to blocking queries too.
    pub fn cut_connections(&self) {
        for client in self.connections.lock().unwrap().iter().filter_map(Weak::upgrade) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn writes(&self) -> Vec<String> {
        self.requests()
            .iter()
            .filter(|request| request.is_write())
            .map(|request| request.path().to_owned())
            .collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address.trim_start_matches("http://"));
    }
}

struct Handler {
    upstream: String,
    decide: Box<dyn Fn(&Request) -> Action + Send + Sync>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Handler {
    /// Every action but `Serve` is the last on its connection.
    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut reader = BufReader::new(client);
        loop {
            let request = self.receive(&mut reader)?;
            match (self.decide)(&request) {
                Action::Serve(response) => client.write_all(&response.encoded_for(&request)?)?,
                Action::Reply(status, body) => return client.write_all(&last_reply(status, &body)),
                Action::Raw(bytes) => return client.write_all(&bytes),
                Action::Drop => return Ok(()),
                Action::Hang => return io::copy(&mut client, &mut io::sink()).map(drop),
                action => return forward(action, request, client, &self.upstream),
            }
        }
    }

    fn receive(&self, reader: &mut impl BufRead) -> io::Result<Request> {
        let mut request = Request::read(reader)?;
        let mut requests = self.requests.lock().unwrap();
        request.position = requests.len();
        requests.push(request.clone());
        Ok(request)
    }
}

fn last_reply(status: u16, body: &str) -> Vec<u8> {
    Response::new(status, body).header("Connection", "close").plain()
}

fn forward(action: Action, mut request: Request, mut client: &TcpStream, upstream: &str) -> io::Result<()> {
    if let Action::PassAs(target) = &action {
        request.target = target.clone();
    }
    let mut nomad = TcpStream::connect(upstream)?;
    if request.method == "CONNECT" {
        client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
    } else {
        // A rewritten reply has to be plain text that ends with its connection, as in HTTP/1.0.
        let is_rewritten = matches!(action, Action::Rewrite(_));
        let head = request
            .head
            .split_inclusive('\n')
            .filter(|line| !(is_rewritten && line.starts_with("accept-encoding")));
        let head: String = head.collect();
        let version = if is_rewritten { "1.0" } else { "1.1" };
        let head = format!(
            "{} {} HTTP/{version}\r\n{head}Connection: close\r\n\r\n",
            request.method, request.target
        );
        nomad.write_all(&[head.as_bytes(), &request.body].concat())?;
    }
    // When the client goes, so does its long poll.
    let mut from_client = client.try_clone()?;
    let mut to_nomad = nomad.try_clone()?;
    std::thread::spawn(move || {
        (io::copy(&mut from_client, &mut to_nomad), to_nomad.shutdown(Shutdown::Both))
    });

    let mut whole = Vec::new();
    let passed = match action {
        Action::LoseReply(status) => {
            nomad.read_to_end(&mut whole)?;
            match status {
                Some(status) => client.write_all(&last_reply(status, "<html><title>Gateway</title></html>")),
                None => Ok(()),
            }
        }
        Action::Truncate => {
            nomad.read_to_end(&mut whole)?;
            let head = whole.windows(4).position(|window| window == b"\r\n\r\n").map_or(0, |at| at + 4);
            client.write_all(&whole[..head + (whole.len() - head) / 2])
        }
        Action::Rewrite(change) => {
            nomad.read_to_end(&mut whole)?;
            let text = change(String::from_utf8_lossy(&whole).into_owned());
            client.write_all(text.replacen("Content-Length:", "X-Old-Length:", 1).as_bytes())
        }
        Action::CutAfter(silence) => {
            nomad.set_read_timeout(Some(silence)).and_then(|()| io::copy(&mut nomad, &mut client)).map(drop)
        }
        _ => io::copy(&mut nomad, &mut client).map(drop),
    };
    client.shutdown(Shutdown::Both).and(passed)
}
