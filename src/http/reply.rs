//! Reading a reply.

use std::io::Read;

use serde::de::DeserializeOwned;
use ureq::Body;
use ureq::http::Response;

use super::error::{Error, ErrorKind, Result};
use super::names::Names;
use crate::json::{self, Limits};

pub struct Json<T> {
    pub value: T,
    pub bytes: u64,
}

pub fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Decodes the body as it arrives, so that a large one is never held whole.
/// A reply with the service's own header is its own, and asking again would not make it decodable.
pub fn read_json<T: DeserializeOwned>(
    names: &Names,
    response: Response<Body>,
    limits: Limits,
) -> Result<Json<T>> {
    let is_from_service = response.headers().contains_key(names.own_header);
    let error = match json::read(response.into_body().into_reader(), limits) {
        Ok((value, bytes)) => return Ok(Json { value, bytes }),
        Err(json::Error::Over(limit)) => {
            return Err(Error::new(ErrorKind::Unusable, format!("a reply is over {limit}")));
        }
        Err(json::Error::Invalid(error)) => error,
    };
    Err(if error.is_io() || error.is_eof() {
        Error::new(ErrorKind::Transient, format!("the reply was cut short ({error})"))
    } else if is_from_service {
        Error::undecodable(names, error)
    } else {
        Error::foreign_reply(names, error)
    })
}

/// Turns any reply but a success into an error, which `classify` makes from its status and body.
pub fn accept(
    names: &Names,
    response: Response<Body>,
    classify: impl FnOnce(u16, &str) -> Error,
) -> Result<Response<Body>> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    if status.is_redirection() {
        let target = header(&response, "Location").and_then(|url| url.split('?').next()).unwrap_or("nowhere");
        let message =
            format!("HTTP {} redirects to {target}, and redirects are never followed", status.as_u16());
        return Err(Error::new(ErrorKind::Unusable, message)
            .hint(format!("set {} to the final address", names.address)));
    }
    let mut body = Vec::new();
    match response.into_body().into_reader().take(256 * 1024).read_to_end(&mut body) {
        Err(error) => Err(Error::new(ErrorKind::Transient, format!("HTTP {status} was cut short ({error})"))),
        Ok(_) => {
            let error = classify(status.as_u16(), String::from_utf8_lossy(&body).trim());
            Err(Error { status: Some(status.as_u16()), ..error })
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;
    use crate::nomad::NAMES;

    /// An empty list, padded to `size` and sent gzipped.
    fn reply_of(size: usize) -> Response<Body> {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(format!("[{}]", " ".repeat(size - 2)).as_bytes()).unwrap();
        let body = gzip.finish().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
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
        let mut limits = Limits::TYPED;
        limits.mib = 1;
        assert_eq!(
            read_json::<Vec<u8>>(&NAMES, reply_of(1 << 20), limits).map(|reply| reply.bytes).unwrap(),
            1 << 20
        );
        let error = read_json::<Vec<u8>>(&NAMES, reply_of((1 << 20) + 1), limits).map(drop).unwrap_err();
        assert_eq!((error.kind, error.message.as_str()), (ErrorKind::Unusable, "a reply is over 1 MiB"));
    }
}
