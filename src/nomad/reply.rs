//! Reading a reply.

use std::io::{BufReader, Read};

use serde::de::DeserializeOwned;
use ureq::Body;
use ureq::http::{HeaderValue, Response};

use super::request::Indexed;
use super::{Error, ErrorKind, Result};

/// The most that one reply may hold, after gunzip.
pub const MAX_MIB: u64 = 256;

/// Decodes the body as it arrives, so that a large one is never held whole.
pub fn decode<T: DeserializeOwned>(response: Response<Body>, max_mib: u64) -> Result<Indexed<T>> {
    let index = response.headers().get("X-Nomad-Index").and_then(|value| value.to_str().ok()?.parse().ok());
    let one_too_many = (max_mib << 20) + 1;
    let mut body = response.into_body().into_reader().take(one_too_many);
    let decoded = serde_json::from_reader(BufReader::with_capacity(32 * 1024, &mut body));
    match decoded {
        _ if body.limit() == 0 => {
            Err(Error::new(ErrorKind::Unusable, format!("a reply is over {max_mib} MiB")))
        }
        Ok(value) => {
            Ok(Indexed { value: Some(value), index: index.unwrap_or(0), bytes: one_too_many - body.limit() })
        }
        Err(error) if error.is_io() || error.is_eof() => {
            Err(Error::new(ErrorKind::Transient, format!("the reply was cut short ({error})")))
        }
        Err(error) => Err(Error::unreadable(error)),
    }
}

/// Turns any reply but a success into an error.
pub fn accept(response: Response<Body>, is_read: bool) -> Result<Response<Body>> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    if status.is_redirection() {
        let location = response.headers().get("Location").map(HeaderValue::to_str).and_then(|text| text.ok());
        let target = location.and_then(|url| url.split('?').next()).unwrap_or("nowhere");
        let message =
            format!("HTTP {} redirects to {target}, and redirects are never followed", status.as_u16());
        return Err(Error::new(ErrorKind::Unusable, message).hint("set NOMAD_ADDR to the final address"));
    }
    let mut body = Vec::new();
    let read = response.into_body().into_reader().take(256 * 1024).read_to_end(&mut body);
    match read {
        Err(error) => Err(Error::new(ErrorKind::Transient, format!("HTTP {status} was cut short ({error})"))),
        Ok(_) => Err(Error::from_reply(status.as_u16(), &String::from_utf8_lossy(&body), is_read)),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, Write};
    use std::net::TcpListener;

    use super::*;

    /// An empty list, padded to `size` and sent gzipped.
    fn reply_of(size: usize) -> Response<Body> {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(format!("[{}]", " ".repeat(size - 2)).as_bytes()).unwrap();
        let (body, listener) = (gzip.finish().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut client, _) = listener.accept()?;
            BufReader::new(&client).lines().map_while(std::io::Result::ok).find(String::is_empty);
            write!(
                client,
                "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )?;
            client.write_all(&body)
        });
        ureq::Agent::config_builder().proxy(None).build().new_agent().get(url).call().unwrap()
    }

    #[test]
    fn the_cap_counts_bytes_after_gunzip() {
        assert_eq!(decode::<Vec<u8>>(reply_of(1 << 20), 1).map(|reply| reply.bytes).unwrap(), 1 << 20);
        let error = decode::<Vec<u8>>(reply_of((1 << 20) + 1), 1).map(drop).unwrap_err();
        assert_eq!((error.kind, error.message.as_str()), (ErrorKind::Unusable, "a reply is over 1 MiB"));
    }
}
