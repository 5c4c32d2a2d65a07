//! The way to a server, for what ureq has no option: a unix socket, a TLS server name other than
//! the URL's host, and plain HTTP through a proxy without `CONNECT`, which most proxies allow to
//! port 443 only. This uses ureq's `unversioned` API, hence the pinned minor version.

use std::fmt;
use std::io::{self, Read, Write};
use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, LazyBuffers, NextTimeout, SocksConnector,
    TcpConnector, Transport, TransportAdapter,
};
use ureq::{Agent, Proxy, ProxyProtocol};
use url::Url;

use super::address::{Address, bare_host, take_credentials, without_credentials};
use super::budget::SHARED_CONNECTIONS;
use super::error::{Error, ErrorKind, Result};
use super::names::Names;
use super::proxy;
use super::settings::Settings;
use super::tls::Tls;

/// Each connection has both. The head of a reply has to fit in the first, and one header of a request in the second.
const INPUT_BYTES: usize = 32 * 1024;
const OUTPUT_BYTES: usize = 16 * 1024;

#[derive(Clone, Debug)]
pub struct Route {
    pub address: Address,
    tls: Option<Tls>,
    via: Via,
}

#[derive(Clone, Debug)]
enum Via {
    Direct,
    Tunnel(Proxy),
    Forwarder { proxy: Uri, authorization: Option<String> },
}

impl Route {
    pub fn to(names: &Names, address: Address, settings: &Settings) -> Result<Self> {
        let via = match proxy::choose(&address.uri, |name| std::env::var(name).ok()) {
            None => Via::Direct,
            Some(url) => Via::proxy(&url, address.is_tls())?,
        };
        let secure_proxy = matches!(&via, Via::Tunnel(proxy) if proxy.protocol() == ProxyProtocol::Https);
        Ok(Self { tls: Tls::load(names, settings, address.is_tls() || secure_proxy)?, address, via })
    }

    /// A new pool of connections.
    pub fn agent(&self) -> Agent {
        let tunnel = if let Via::Tunnel(proxy) = &self.via { Some(proxy.clone()) } else { None };
        let config = Config::builder()
            .proxy(tunnel)
            // ureq would send the token to the new host, and turn a redirected POST into a GET.
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("nomad-gate/", env!("CARGO_PKG_VERSION")))
            .input_buffer_size(INPUT_BYTES)
            .output_buffer_size(OUTPUT_BYTES)
            .max_idle_connections(SHARED_CONNECTIONS)
            .max_idle_connections_per_host(SHARED_CONNECTIONS)
            .build();
        let connector = SocketConnector(self.address.socket.clone())
            .chain(SocksConnector::default())
            .chain(ConnectProxyConnector::default())
            .chain(TcpConnector::default())
            .chain(self.clone());
        Agent::with_parts(config, connector, self.clone())
    }
}

impl Via {
    fn proxy(text: &str, secure_target: bool) -> Result<Self> {
        let shown = without_credentials(text);
        let refuse =
            || Error::new(ErrorKind::Settings, format!("the proxy address \"{shown}\" is not a proxy URL"));
        let mut url = Url::parse(text).map_err(|_| refuse())?;
        if secure_target || url.scheme() != "http" {
            return Proxy::new(text).map(Self::Tunnel).map_err(|_| refuse());
        }
        let authorization = take_credentials(&mut url).map(|pair| BASE64_STANDARD.encode(pair));
        Ok(Self::Forwarder { proxy: url.as_str().parse().map_err(|_| refuse())?, authorization })
    }
}

impl Resolver for Route {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> std::result::Result<ResolvedSocketAddrs, ureq::Error> {
        let uri = if let Via::Forwarder { proxy, .. } = &self.via { proxy } else { uri };
        // ureq resolves before every request, on a new thread; an address needs neither.
        let literal = match self.address.socket {
            Some(_) => Some(SocketAddr::from(([127, 0, 0, 1], 0))),
            None => uri.authority().and_then(|authority| authority.as_str().parse().ok()),
        };
        let Some(literal) = literal else {
            return DefaultResolver::default().resolve(uri, config, timeout).map_err(|error| match error {
                ureq::Error::Io(_) => ureq::Error::HostNotFound,
                other => other,
            });
        };
        let mut addresses = self.empty();
        addresses.push(literal);
        Ok(addresses)
    }
}

type Connected = std::result::Result<Option<Box<dyn Transport>>, ureq::Error>;

impl<In: Transport> Connector<In> for Route {
    type Out = Box<dyn Transport>;

    fn connect(&self, details: &ConnectionDetails, below: Option<In>) -> Connected {
        let Some(below) = below else { return Ok(None) };
        let adapter = |below: In| {
            let mut adapter = TransportAdapter::new(below.boxed(), details.current_time.clone());
            adapter.set_timeout(details.timeout);
            adapter
        };
        if let Via::Forwarder { authorization, .. } = &self.via {
            let origin =
                format!("http://{}", details.uri.authority().map_or("", |authority| authority.as_str()));
            let header =
                authorization.as_ref().map(|value| format!("Proxy-Authorization: Basic {value}\r\n"));
            let header = header.unwrap_or_default();
            return Ok(Some(Layer::over(Forwarded {
                below: adapter(below),
                origin,
                header,
                between_requests: true,
            })));
        }
        if !details.needs_tls() {
            return Ok(Some(below.boxed()));
        }
        let tls = self.tls.as_ref().ok_or(ureq::Error::TlsRequired)?;
        let is_proxy = details.uri.authority() != self.address.uri.authority();
        let name = match &tls.server_name {
            Some(name) if !is_proxy => name.clone(),
            _ => ServerName::try_from(bare_host(details.uri).to_owned())
                .map_err(|_| ureq::Error::Tls("the host is not a valid TLS server name"))?,
        };
        let mut stream = StreamOwned::new(ClientConnection::new(tls.config.clone(), name)?, adapter(below));
        stream.conn.complete_io(&mut stream.sock)?;
        Ok(Some(Layer::over(stream)))
    }
}

#[derive(Debug)]
struct SocketConnector(Option<std::path::PathBuf>);

impl Connector<()> for SocketConnector {
    type Out = Box<dyn Transport>;

    fn connect(&self, _: &ConnectionDetails, _: Option<()>) -> Connected {
        match &self.0 {
            #[cfg(unix)]
            Some(path) => Ok(Some(Layer::over(std::os::unix::net::UnixStream::connect(path)?))),
            _ => Ok(None),
        }
    }
}

/// A byte stream that can carry HTTP.
trait Stream: Read + Write + Send + Sync + 'static {
    const IS_TLS: bool = false;
    fn set_timeout(&mut self, timeout: NextTimeout) -> io::Result<()>;
    fn is_open(&mut self) -> bool;
}

impl Stream for StreamOwned<ClientConnection, TransportAdapter> {
    const IS_TLS: bool = true;

    fn set_timeout(&mut self, timeout: NextTimeout) -> io::Result<()> {
        self.sock.set_timeout(timeout);
        Ok(())
    }

    fn is_open(&mut self) -> bool {
        self.sock.get_mut().is_open()
    }
}

#[cfg(unix)]
impl Stream for std::os::unix::net::UnixStream {
    fn set_timeout(&mut self, timeout: NextTimeout) -> io::Result<()> {
        let timeout = timeout.not_zero().map(|after| *after);
        self.set_read_timeout(timeout).and_then(|()| self.set_write_timeout(timeout))
    }

    fn is_open(&mut self) -> bool {
        let silent =
            |stream: &mut Self| stream.read(&mut [0]).is_err_and(|e| e.kind() == io::ErrorKind::WouldBlock);
        self.set_nonblocking(true).is_ok() && silent(self) && self.set_nonblocking(false).is_ok()
    }
}

/// Rewrites each request line to name the whole URL, as a forwarding proxy expects.
struct Forwarded {
    below: TransportAdapter,
    origin: String,
    header: String,
    between_requests: bool,
}

impl Write for Forwarded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !std::mem::take(&mut self.between_requests) {
            return self.below.write(bytes);
        }
        let after = |wanted| bytes.iter().position(|&byte| byte == wanted).map(|at| at + 1);
        let (Some(path), Some(headers)) = (after(b' '), after(b'\n')) else {
            return Err(io::Error::other("the request line is too long"));
        };
        let (start, rest) = bytes.split_at(headers);
        let (method, line) = start.split_at(path.min(headers));
        self.below
            .write_all(&[method, self.origin.as_bytes(), line, self.header.as_bytes(), rest].concat())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.below.flush()
    }
}

impl Read for Forwarded {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.between_requests = true;
        self.below.read(bytes)
    }
}

impl Stream for Forwarded {
    fn set_timeout(&mut self, timeout: NextTimeout) -> io::Result<()> {
        self.below.set_timeout(timeout);
        Ok(())
    }

    fn is_open(&mut self) -> bool {
        self.below.get_mut().is_open()
    }
}

struct Layer<S> {
    stream: S,
    buffers: LazyBuffers,
}

impl<S: Stream> Layer<S> {
    fn over(stream: S) -> Box<dyn Transport> {
        Box::new(Self { stream, buffers: LazyBuffers::new(INPUT_BYTES, OUTPUT_BYTES) })
    }
}

impl<S> fmt::Debug for Layer<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Layer")
    }
}

impl<S: Stream> Transport for Layer<S> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(
        &mut self,
        amount: usize,
        timeout: NextTimeout,
    ) -> std::result::Result<(), ureq::Error> {
        self.stream.set_timeout(timeout)?;
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> std::result::Result<bool, ureq::Error> {
        self.stream.set_timeout(timeout)?;
        let amount = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.is_open()
    }

    fn is_tls(&self) -> bool {
        S::IS_TLS
    }
}
