//! Certificates and keys, checked before the first request and turned into a rustls configuration.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{ResolvesClientCert, WebPkiServerVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::error::{Error, ErrorKind, Result};
use super::names::Names;
use super::settings::Settings;
use crate::secrets;

#[derive(Clone, Debug)]
pub struct Tls {
    pub config: Arc<ClientConfig>,
    pub server_name: Option<ServerName<'static>>,
}

impl Tls {
    /// Unless `will_handshake`, this only checks the settings, if there are any, and leaves out the
    /// system's roots, which take milliseconds to load.
    pub fn load(names: &Names, settings: &Settings, will_handshake: bool) -> Result<Option<Self>> {
        let Settings { ca_cert, ca_path, client_cert, client_key, tls_server_name, .. } = settings;
        let given = [ca_cert, ca_path, client_cert, client_key, tls_server_name];
        if !will_handshake && given.into_iter().all(Option::is_none) {
            return Ok(None);
        }
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let pinned = named_roots(names, settings)?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(pinned.iter().cloned());
        if pinned.is_empty() && will_handshake {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        if roots.is_empty() {
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        }
        let chains = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider.clone()).build();
        let verifier = Verifier {
            chains: chains.map_err(|error| bad(format!("the CA certificates cannot be used: {error}")))?,
            pinned,
            skip: settings.skip_verify,
            provider: provider.clone(),
        };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| bad(format!("TLS cannot be set up: {error}")))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match identity(names, settings, &provider)? {
            Some(identity) => builder.with_client_cert_resolver(identity),
            None => builder.with_no_client_auth(),
        };
        let server_name = settings.tls_server_name.as_deref().map(|name| {
            ServerName::try_from(name.trim().to_owned())
                .map_err(|_| bad(format!("the TLS server name \"{name}\" is not a host name")))
        });
        Ok(Some(Self { config: Arc::new(config), server_name: server_name.transpose()? }))
    }
}

fn bad(message: String) -> Error {
    Error::new(ErrorKind::Settings, message)
}

/// PEM text, and a name for it that is safe to print.
struct Pem {
    name: String,
    bytes: Vec<u8>,
}

impl Pem {
    fn read(variable: &str, value: &str) -> Result<Self> {
        if value.contains("-----BEGIN") {
            // Some secret stores flatten a value's line breaks to a backslash and an n.
            let text = value.replace("\\n", "\n");
            let lines: Vec<&str> = text.lines().map(str::trim).collect();
            return Ok(Self {
                name: format!("the PEM text in {variable}"),
                bytes: lines.join("\n").into_bytes(),
            });
        }
        if value.len() > 200 && !Path::new(value).exists() {
            // Likely a key in base64, which must not be echoed as a file name.
            return Err(bad(format!("{variable} is neither a file nor PEM text")));
        }
        let name = format!("{value} ({variable})");
        let bytes = std::fs::read(value).map_err(|error| bad(format!("cannot read {name}: {error}")))?;
        Ok(Self { name, bytes })
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(&self.bytes).flatten().collect();
        match RootCertStore::empty().add_parsable_certificates(certificates.iter().cloned()) {
            (0, _) => Err(bad(format!("{} holds no PEM certificate", self.name))),
            _ => Ok(certificates),
        }
    }
}

/// As in the `nomad` CLI, a CA file wins over a CA folder, and either replaces the system's roots.
fn named_roots(names: &Names, settings: &Settings) -> Result<Vec<CertificateDer<'static>>> {
    if let Some(value) = &settings.ca_cert {
        return Pem::read(&names.tls_variable("CACERT"), value)?.certificates();
    }
    let Some(folder) = &settings.ca_path else { return Ok(Vec::new()) };
    let variable = names.tls_variable("CAPATH");
    let mut roots = Vec::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true) {
        let entry = entry.map_err(|error| bad(format!("cannot read {folder} ({variable}): {error}")))?;
        if entry.file_type().is_file() {
            let pem = Pem::read(&variable, &entry.path().to_string_lossy())?;
            roots.extend(pem.certificates().unwrap_or_default());
        }
    }
    if roots.is_empty() {
        return Err(bad(format!("{folder} ({variable}) holds no PEM certificate")));
    }
    Ok(roots)
}

fn identity(
    names: &Names,
    settings: &Settings,
    provider: &CryptoProvider,
) -> Result<Option<Arc<dyn ResolvesClientCert>>> {
    let certificate_variable = names.tls_variable("CLIENT_CERT");
    let key_variable = names.tls_variable("CLIENT_KEY");
    let (certificate, key) = match (&settings.client_cert, &settings.client_key) {
        (None, None) => return Ok(None),
        (Some(certificate), Some(key)) => {
            (Pem::read(&certificate_variable, certificate)?, Pem::read(&key_variable, key)?)
        }
        _ => return Err(bad(format!("{certificate_variable} and {key_variable} must be set together"))),
    };
    let der = PrivateKeyDer::from_pem_slice(&key.bytes)
        .map_err(|_| bad(format!("{} holds no unencrypted PEM private key", key.name)))?;
    let text = String::from_utf8_lossy(&key.bytes);
    for line in text.lines().filter(|line| line.len() > 16 && !line.starts_with('-')) {
        secrets::register(line);
    }
    let pair = CertifiedKey::from_der(certificate.certificates()?, der, provider)
        .map_err(|error| bad(format!("{} does not match {}: {error}", key.name, certificate.name)))?;
    Ok(Some(Arc::new(SingleCertAndKey::from(pair))))
}

#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    /// What the user named as CA. Go also trusts a server that presents one of these as its own
    /// certificate, which is how self-signed servers are set up; webpki alone refuses that.
    pinned: Vec<CertificateDer<'static>>,
    skip: bool,
    provider: Arc<CryptoProvider>,
}

type Verified<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        if self.skip {
            return Ok(ServerCertVerified::assertion());
        }
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // webpki checks the dates first, so an expired certificate does not get here.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(why)))
                if self.pinned.contains(certificate) && why.to_string().contains("CaUsedAsEndEntity") =>
            {
                rustls::client::verify_server_name(&certificate.try_into()?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
