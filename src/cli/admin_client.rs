//! Reads a page from a running putpatch's admin listener.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::{StatusCode, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PAGE: usize = 64 << 20;

#[derive(Debug, clap::Args)]
pub(super) struct Admin {
    /// The admin listener of the running putpatch
    #[arg(
        long,
        env = "PUTPATCH_ADMIN",
        value_name = "URL",
        default_value = "http://127.0.0.1:9643"
    )]
    admin: String,
}

/// A page could not be had from the admin listener at `url`.
#[derive(Debug, thiserror::Error)]
#[error(
    "--admin {url}: {source}. Is putpatch running there? For the sidecars in a cluster, use -n or -A"
)]
pub(super) struct AdminFailure {
    url: String,
    source: AdminError,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum AdminError {
    #[error("the URL must look like http://HOST:PORT")]
    Url,
    #[error("cannot get {page}: {}", root_cause(&**source))]
    Exchange {
        page: &'static str,
        source: tower::BoxError,
    },
    #[error("cannot get {0}: timed out")]
    Timeout(&'static str),
    #[error("cannot get {page}: it answered {status}")]
    Status {
        page: &'static str,
        status: StatusCode,
    },
    #[error(transparent)]
    NotAReport(#[from] crate::report::Unreadable),
}

fn root_cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a dyn std::error::Error {
    error.source().map_or(error, root_cause)
}

impl Admin {
    pub(super) async fn get(&self, page: &'static str) -> Result<Bytes, AdminFailure> {
        match tokio::time::timeout(TIMEOUT, self.fetch(page)).await {
            Ok(result) => result.map_err(|error| self.error(error)),
            Err(_) => Err(self.error(AdminError::Timeout(page))),
        }
    }

    pub(super) fn error(&self, source: impl Into<AdminError>) -> AdminFailure {
        AdminFailure {
            url: self.admin.clone(),
            source: source.into(),
        }
    }

    async fn fetch(&self, page: &'static str) -> Result<Bytes, AdminError> {
        let client = Client::builder(TokioExecutor::new()).build_http::<String>();
        let response = client.get(self.url(page).ok_or(AdminError::Url)?).await;
        let response = response.map_err(|error| AdminError::Exchange {
            page,
            source: error.into(),
        })?;
        let status = response.status();
        if !status.is_success() {
            return Err(AdminError::Status { page, status });
        }
        match Limited::new(response.into_body(), MAX_PAGE).collect().await {
            Ok(body) => Ok(body.to_bytes()),
            Err(source) => Err(AdminError::Exchange { page, source }),
        }
    }

    fn url(&self, page: &str) -> Option<Uri> {
        let scheme = if self.admin.contains("://") {
            ""
        } else {
            "http://"
        };
        let base = self.admin.trim_end_matches('/').trim_end_matches(page);
        let url: Uri = format!("{scheme}{base}{page}").parse().ok()?;
        (url.scheme_str() == Some("http")).then_some(url)
    }
}
