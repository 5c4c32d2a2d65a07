//! The requests that the tests' server reads, and the replies that it makes up.

use std::io::{self, BufRead, Write};
use std::time::Instant;

use flate2::Compression;
use flate2::write::GzEncoder;

/// Nomad's gzip handler leaves anything shorter alone.
const SHORTEST_COMPRESSED: usize = 1400;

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
    pub(crate) fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let head = lines.map(|line| line + "\r\n").collect();
        let mut words = first.split(' ').map(String::from);
        let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
        let mut request = Self { position: 0, at: Instant::now(), method, target, head, body: Vec::new() };
        request.body = vec![0; request.header("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut request.body)?;
        Ok(request)
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    /// From the query string, and not decoded.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        let mut pairs = self.target.split_once('?')?.1.split('&').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn is_long_poll(&self) -> bool {
        self.target.contains("index=")
    }

    /// Parsing and planning are POSTs that change nothing, and a record is no part of a job.
    pub fn is_write(&self) -> bool {
        self.method != "GET"
            && !self.path().ends_with("/parse")
            && !self.path().ends_with("/plan")
            && !self.is_of_record()
    }

    /// Of a release record, or of a project's.
    pub fn is_of_record(&self) -> bool {
        self.path().starts_with("/v1/var/nomad-gate/")
    }

    pub fn is_register(&self) -> bool {
        self.method == "POST" && self.path() == "/v1/jobs"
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
pub struct Response {
    status: u16,
    headers: String,
    body: String,
}

impl Response {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: String::new(), body: body.to_string() }
    }

    pub fn ok(body: impl ToString) -> Self {
        Self::new(200, body)
    }

    pub fn header(self, name: &str, value: impl std::fmt::Display) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    pub(crate) fn plain(self) -> Vec<u8> {
        encode(self.status, &self.headers, self.body.as_bytes())
    }

    /// Compressed if Nomad would compress it for this request.
    pub(crate) fn encoded_for(self, request: &Request) -> io::Result<Vec<u8>> {
        let accepts_gzip = request.header("accept-encoding").is_some_and(|list| list.contains("gzip"));
        if !accepts_gzip || self.body.len() < SHORTEST_COMPRESSED {
            return Ok(self.plain());
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(self.body.as_bytes())?;
        let headers = self.headers + "Content-Encoding: gzip\r\n";
        Ok(encode(self.status, &headers, &encoder.finish()?))
    }
}

fn encode(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}
