//! Accepting connections, with or without TLS, so that no client can hold up another.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_host::files;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::Settings;

/// A browser opens up to six. A live socket counts among the viewers instead.
const MAX_CONNECTIONS: usize = 128;
/// For a TLS handshake, and for each request's header.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn tls(settings: &Settings) -> Result<Option<TlsAcceptor>> {
    let (Some(certificate), Some(key)) = (&settings.certificate, &settings.key) else {
        return Ok(None);
    };
    let not_pem = |name: &str, path: &std::path::Path| {
        Error::bad_input(format!("web.{name}: {} holds no {name} in PEM form", path.display()))
    };
    let pem = files::read_text(certificate).map_err(|error| error.at("web.certificate"))?;
    let chain = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| not_pem("certificate", certificate))?;
    let pem = files::read_text(key).map_err(|error| error.at("web.key"))?;
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|_| not_pem("key", key))?;
    #[expect(deprecated, reason = "zenoh links ring already")]
    let provider = crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .or_fail(ErrorCode::BadInput, "web.certificate and web.key cannot be used together")?;
    Ok(Some(TlsAcceptor::from(Arc::new(config))))
}

pub(super) async fn serve(mut listener: TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let (stream, _) = Listener::accept(&mut listener).await;
        // Nagle's algorithm would hold a stick's small messages back.
        let _ = stream.set_nodelay(true);
        let (tls, router) = (tls.clone(), router.clone());
        tokio::spawn(async move {
            match tls {
                None => answer(stream, router).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                        answer(stream, router).await;
                    }
                }
            }
            drop(place);
        });
    }
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    if let Err(error) = connection.with_upgrades().await {
        tracing::debug!("a connection to the page ended: {error}");
    }
}
