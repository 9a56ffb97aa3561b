//! The admin listener: plain HTTP for probes, Prometheus, the report and the types.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;

use super::status;
use crate::kube::api::JSON;
use crate::kube::go_types::saved;
use crate::sidecar::proxy::Proxy;

const TEXT: &str = "text/plain; charset=utf-8";

pub(super) async fn connection(socket: TcpStream, proxy: Arc<Proxy>) {
    let proxy = &proxy;
    let service =
        service_fn(|request| async move { Ok::<_, Infallible>(answer(request, proxy).await) });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(Duration::from_secs(120))
        .max_buf_size(16 << 10);
    builder
        .serve_connection(TokioIo::new(socket), service)
        .await
        .ok();
}

async fn answer(request: Request<Incoming>, proxy: &Proxy) -> Response<String> {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return plain(StatusCode::METHOD_NOT_ALLOWED, "only GET");
    }
    match request.uri().path() {
        "/readyz" if proxy.stopping.is_cancelled() => {
            plain(StatusCode::SERVICE_UNAVAILABLE, "shutting down")
        }
        // Neither asks the apiserver: while it is down, restarting the sidecar would not help.
        "/healthz" | "/readyz" => plain(StatusCode::OK, "ok"),
        "/metrics" => {
            proxy.sight.catch_up().await;
            status::missing_types(proxy).await;
            rendered(prometheus::TEXT_FORMAT, proxy.telemetry.metrics.text())
        }
        "/report" => rendered(
            JSON,
            serde_json::to_string_pretty(&status::report(proxy).await),
        ),
        "/types" => {
            let programs = proxy.types.inventory().await.programs;
            rendered(
                JSON,
                saved::write(programs.iter().map(|program| &**program)),
            )
        }
        _ => plain(
            StatusCode::NOT_FOUND,
            "try /metrics, /healthz, /readyz, /report or /types",
        ),
    }
}

fn rendered(
    content_type: &'static str,
    body: Result<String, impl std::error::Error>,
) -> Response<String> {
    match body {
        Ok(body) => page(StatusCode::OK, content_type, body),
        Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}

fn plain(status: StatusCode, text: &str) -> Response<String> {
    page(status, TEXT, format!("{text}\n"))
}

fn page(status: StatusCode, content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
