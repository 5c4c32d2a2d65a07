//! Task logs.

use std::io::Read;

use super::client::Nomad;
use super::request::{Needs, Request};
use crate::http::{Error, ErrorKind, Result, escape};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LogStream {
    pub allocation: String,
    pub task: String,
    /// `stdout` or `stderr`.
    pub name: &'static str,
}

#[derive(Clone, Copy)]
pub enum LogStart {
    FromStart(u64),
    BeforeEnd(u64),
}

impl LogStream {
    fn request(&self, start: LogStart) -> Request {
        let (origin, offset) = match start {
            LogStart::FromStart(offset) => ("start", offset),
            LogStart::BeforeEnd(offset) => ("end", offset),
        };
        Request::get(
            format!("/v1/client/fs/logs/{}", escape(&self.allocation)),
            Needs::Capability("read-logs"),
        )
        .with("task", &self.task)
        .with("type", self.name)
        .with("plain", true)
        .with("origin", origin)
        .with("offset", offset)
    }
}

impl Nomad {
    /// What the log holds now, up to `limit` bytes.
    pub fn log(&self, stream: &LogStream, start: LogStart, limit: u64) -> Result<Vec<u8>> {
        self.client.retry(|read_timeout| {
            let mut bytes = Vec::new();
            let body = self.open(&stream.request(start), Some(read_timeout))?.into_body();
            match body.into_reader().take(limit).read_to_end(&mut bytes) {
                Ok(_) => Ok(bytes),
                Err(error) => {
                    Err(Error::new(ErrorKind::Transient, format!("the log was cut short ({error})")))
                }
            }
        })
    }

    /// The log as it is written, until the connection ends.
    pub fn follow_log(&self, stream: &LogStream, start: LogStart) -> Result<impl Read + use<>> {
        Ok(self.open(&stream.request(start).with("follow", true), None)?.into_body().into_reader())
    }
}
