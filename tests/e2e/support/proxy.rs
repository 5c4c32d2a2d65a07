//! An HTTP proxy on loopback, which does to each request what the test says.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

#[derive(Clone, Debug)]
pub struct Request {
    /// From 0, in order of arrival.
    pub position: usize,
    pub at: Instant,
    pub method: String,
    pub target: String,
    /// The header lines.
    pub head: String,
    pub body: Vec<u8>,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn is_long_poll(&self) -> bool {
        self.target.contains("index=")
    }

    /// Parsing and planning are POSTs that change nothing.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.path().ends_with("/parse") && !self.path().ends_with("/plan")
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .filter_map(|line| line.split_once(": "))
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    }
}

#[derive(Clone, Debug)]
pub enum Action {
    Pass,
    /// Passes it on under another target.
    PassAs(String),
    /// Answers by itself, with this status and body.
    Reply(u16, String),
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
    is_closed: Arc<AtomicBool>,
}

impl Proxy {
    pub fn start(upstream: &str, decide: impl Fn(&Request) -> Action + Send + Sync + 'static) -> Self {
        let upstream = upstream.rsplit('/').next().unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
            is_closed: Arc::default(),
        };
        let (requests, is_closed, decide) =
            (proxy.requests.clone(), proxy.is_closed.clone(), Arc::new(decide));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !is_closed.load(Ordering::SeqCst)) {
                let (requests, upstream, decide) = (requests.clone(), upstream.clone(), decide.clone());
                std::thread::spawn(move || {
                    let mut request = read_request(&client)?;
                    {
                        let mut requests = requests.lock().unwrap();
                        request.position = requests.len();
                        requests.push(request.clone());
                    }
                    act(decide(&request), request, client, &upstream)
                });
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

fn read_request(client: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(client);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let head = lines.map(|line| line + "\r\n").collect();
    let mut words = first.split(' ').map(String::from);
    let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
    let mut request = Request { position: 0, at: Instant::now(), method, target, head, body: Vec::new() };
    request.body = vec![0; request.header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut request.body)?;
    Ok(request)
}

fn act(action: Action, mut request: Request, mut client: TcpStream, upstream: &str) -> io::Result<()> {
    let reply = |status: u16, body: &str| {
        format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len())
    };
    match &action {
        Action::Reply(status, body) => return client.write_all(reply(*status, body).as_bytes()),
        Action::Raw(bytes) => return client.write_all(bytes),
        Action::Drop => return Ok(()),
        Action::Hang => return io::copy(&mut client, &mut io::sink()).map(drop),
        Action::PassAs(target) => request.target = target.clone(),
        _ => {}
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
        let (head, version) = (head.collect::<String>(), if is_rewritten { "1.0" } else { "1.1" });
        let head = format!(
            "{} {} HTTP/{version}\r\n{head}Connection: close\r\n\r\n",
            request.method, request.target
        );
        nomad.write_all(&[head.as_bytes(), &request.body].concat())?;
    }
    // When the client goes, so does its long poll.
    let (mut from_client, mut to_nomad) = (client.try_clone()?, nomad.try_clone()?);
    std::thread::spawn(move || {
        (io::copy(&mut from_client, &mut to_nomad), to_nomad.shutdown(Shutdown::Both))
    });

    let mut whole = Vec::new();
    let passed = match action {
        Action::LoseReply(status) => {
            nomad.read_to_end(&mut whole)?;
            client.write_all(
                status
                    .map(|status| reply(status, "<html><title>Gateway</title></html>"))
                    .unwrap_or_default()
                    .as_bytes(),
            )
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
