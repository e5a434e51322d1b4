//! `/metrics` over HTTP, on the service thread.

mod page;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use fanwire_api::metrics::CONTENT_TYPE;
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use self::page::Readings;
use crate::Error;
use crate::message::STOPPING;
use crate::service::Server;

const MAX_CONNECTIONS: usize = 16;
/// For the one call that a connection may make.
const CONNECTION_TIME: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: usize = 16 << 10;

/// A scrape reads every flow's counter, so the control thread gets this many times as long to itself.
const REST_FOR_WORK: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(2);

/// The task that accepts scrapes.
pub(crate) type Listening = Mutex<Option<JoinHandle<()>>>;

pub(crate) async fn bind(address: SocketAddr) -> Result<TcpListener, Error> {
    TcpListener::bind(address).await.map_err(|cause| Error::Metrics { address, cause })
}

/// The old listener closes first, since the two addresses may overlap. A failure brings it back.
pub(crate) async fn move_listener(
    server: &Arc<Server>,
    from: Option<SocketAddr>,
    to: Option<SocketAddr>,
) -> Result<(), String> {
    let listen = async |address: Option<SocketAddr>| {
        if let Some(address) = address {
            server.serve_metrics(Some(bind(address).await?)).await;
        }
        Ok::<_, Error>(())
    };
    server.serve_metrics(None).await;
    let Err(refusal) = listen(to).await else { return Ok(()) };
    if let Err(error) = listen(from).await {
        tracing::error!(%error, "metrics are no longer served");
    }
    Err(refusal.to_string())
}

impl Server {
    /// Replaces the listener, and returns once the old one is closed.
    pub(crate) async fn serve_metrics(self: &Arc<Self>, listener: Option<TcpListener>) {
        let mut listening = self.reloader.scrapes.lock().await;
        if let Some(old) = listening.take() {
            old.abort();
            // It ends only by being cancelled.
            let _ = old.await;
        }
        *listening = listener.map(|it| tokio::spawn(Arc::clone(self).accept_scrapes(it)));
    }

    async fn accept_scrapes(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((stream, _)) => drop(connections.spawn(Arc::clone(&self).converse(stream))),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept on the metrics address");
                        sleep(Duration::from_secs(1)).await;
                    }
                },
            }
        }
    }

    async fn converse(self: Arc<Self>, stream: TcpStream) {
        let server = &*self;
        let service = service_fn(|call| {
            let is_scrape = call.uri().path() == "/metrics"
                && [Method::GET, Method::HEAD].contains(call.method());
            async move {
                Ok::<_, Infallible>(match is_scrape {
                    true => server.scrape().await,
                    false => text(StatusCode::NOT_FOUND, "there is only GET /metrics\n".into()),
                })
            }
        });
        let mut settings = http1::Builder::new();
        settings.keep_alive(false).max_buf_size(MAX_HEADER_BYTES);
        // A connection's errors are its client's to report.
        let _ = timeout(CONNECTION_TIME, settings.serve_connection(TokioIo::new(stream), service))
            .await;
    }

    async fn scrape(&self) -> Response<String> {
        let mut next_turn = self.next_scrape.lock().await;
        sleep_until(*next_turn).await;
        let (elsewhere, asked) = (self.elsewhere().await, Instant::now());
        let readings = self.control.ask(move |control| Readings::take(control, &elsewhere)).await;
        *next_turn = Instant::now() + (asked.elapsed() * REST_FOR_WORK).min(LONGEST_REST);
        match readings {
            Ok(it) => {
                text(StatusCode::OK, it.page(&self.reloader.config(), self.reloader.tally()).text())
            }
            Err(_) => text(StatusCode::SERVICE_UNAVAILABLE, format!("{STOPPING}\n")),
        }
    }
}

fn text(status: StatusCode, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(CONTENT_TYPE));
    response
}
