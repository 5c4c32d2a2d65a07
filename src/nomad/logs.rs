//! Task logs. They are always read from their end: an offset from the start counts from the oldest
//! file that is still kept, and so moves whenever rotation deletes one.

use std::io::{BufReader, Read};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::client::Nomad;
use super::error::foreign_reply;
use super::request::{Needs, Request};
use crate::http::{Error, ErrorKind, Result, escape};

/// The most that Nomad reads from a log at a time, and puts in a frame.
const FRAME_BYTES: u64 = 64 << 10;
/// A log that grows as fast as it is read has no end, so a read stops this far past where the end was.
const MAX_OVERRUN: u64 = 4 * FRAME_BYTES;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LogStream {
    pub allocation: String,
    pub task: String,
    /// `stdout` or `stderr`.
    pub name: &'static str,
}

/// The default is the start of a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogPosition {
    /// The 3 of `app.stdout.3`.
    pub file: u64,
    pub offset: u64,
}

#[derive(Default)]
pub struct LogTail {
    pub bytes: Vec<u8>,
    /// Where each file's part starts: in the log, and in `bytes`.
    parts: Vec<(LogPosition, usize)>,
}

/// A heartbeat is a frame with nothing in it.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Frame {
    file: Option<String>,
    /// Where the first of the reads that make up this frame ended.
    offset: Option<u64>,
    data: Option<String>,
}

impl LogTail {
    pub fn start(&self) -> LogPosition {
        self.parts.first().map(|(start, _)| *start).unwrap_or_default()
    }

    pub fn end(&self) -> LogPosition {
        let Some(&(start, at)) = self.parts.last() else { return LogPosition::default() };
        LogPosition { offset: start.offset.saturating_add((self.bytes.len() - at) as u64), ..start }
    }

    /// The bytes from `position` on, or all of them if it is before their start.
    pub fn after(&self, position: LogPosition) -> &[u8] {
        let Some(part) = self.parts.iter().rposition(|(start, _)| *start <= position) else {
            return &self.bytes;
        };
        let (start, at) = self.parts[part];
        let end = self.parts.get(part + 1).map_or(self.bytes.len(), |(_, at)| *at);
        if start.file < position.file {
            return &self.bytes[end..];
        }
        let seen = usize::try_from(position.offset - start.offset).unwrap_or(usize::MAX);
        &self.bytes[at.saturating_add(seen).min(end)..]
    }

    fn add(&mut self, frame: Frame) -> Result<()> {
        let data = BASE64_STANDARD.decode(frame.data.unwrap_or_default()).map_err(foreign_reply)?;
        if data.is_empty() {
            return Ok(());
        }
        let file = frame.file.and_then(|name| name.rsplit('.').next()?.parse().ok()).unwrap_or(0);
        match self.parts.last() {
            None => {
                let offset = frame.offset.unwrap_or(0).saturating_sub(data.len() as u64);
                self.parts.push((LogPosition { file, offset }, 0));
            }
            Some((last, _)) if last.file != file => {
                self.parts.push((LogPosition { file, offset: 0 }, self.bytes.len()))
            }
            Some(_) => {}
        }
        self.bytes.extend(data);
        Ok(())
    }
}

impl Nomad {
    /// At least the last `window` bytes of a log, if it has so many.
    pub fn log_tail(&self, stream: &LogStream, window: u64) -> Result<LogTail> {
        let tail = self.client.retry(|read_timeout| self.read_tail(stream, window, read_timeout))?;
        // If the log grew meanwhile, the first frame may hold two reads, and then its offset does not
        // give its start. A first read that fills the frame leaves no such doubt.
        if window < FRAME_BYTES && tail.bytes.len() as u64 > window {
            return self.log_tail(stream, FRAME_BYTES);
        }
        Ok(tail)
    }

    fn read_tail(&self, stream: &LogStream, window: u64, read_timeout: Duration) -> Result<LogTail> {
        let path = format!("/v1/client/fs/logs/{}", escape(&stream.allocation));
        let request = Request::get(path, Needs::Capability("read-logs"))
            .with("task", &stream.task)
            .with("type", stream.name)
            .with("origin", "end")
            // To Nomad, no bytes before the end is the start of the newest file.
            .with("offset", window.max(1));
        let limit = window + MAX_OVERRUN;
        let body = self.open(&request, Some(read_timeout))?.into_body().into_reader().take(limit * 2);
        let mut tail = LogTail::default();
        for frame in serde_json::Deserializer::from_reader(BufReader::new(body)).into_iter() {
            match frame {
                Ok(frame) => tail.add(frame)?,
                Err(error) if error.is_io() || error.is_eof() => {
                    return Err(Error::new(ErrorKind::Transient, format!("the log was cut short ({error})")));
                }
                Err(error) => return Err(foreign_reply(error)),
            }
            if tail.bytes.len() as u64 >= limit {
                break;
            }
        }
        Ok(tail)
    }
}
