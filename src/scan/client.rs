//! Requests to the apiserver, with the user's own credentials.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue, USER_AGENT};
use hyper::{HeaderMap, Method};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::error::ScanError;
use crate::api::{JSON, encode};
use crate::damage::text;
use crate::files::read_text;
use crate::upstream::{Lane, OwnRequest, Timeouts, Upstream};
use crate::upstream_config::UpstreamConfig;
use crate::wire::json::{Document, Json};

const PAGE_SIZE: usize = 200;
const TIMEOUT: Duration = Duration::from_secs(60);
pub(super) const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

pub(crate) struct Client {
    upstream: Upstream,
    headers: HeaderMap,
}

impl Client {
    pub(crate) fn new(config: &UpstreamConfig) -> Result<Self, ScanError> {
        let mut headers = HeaderMap::new();
        headers.insert(
            USER_AGENT,
            HeaderValue::from_static(concat!("putpatch/", env!("CARGO_PKG_VERSION"))),
        );
        if let Some(folder) = &config.in_cluster {
            let token = format!("Bearer {}", read_text(&folder.join("token"))?.trim());
            headers.extend(token.parse().ok().map(|token| (AUTHORIZATION, token)));
        }
        let timeouts = Timeouts {
            connect: Duration::from_secs(10),
            ping_interval: TIMEOUT,
            ping: TIMEOUT,
            exec: TIMEOUT,
        };
        Ok(Self {
            upstream: Upstream::new(config, timeouts)?,
            headers,
        })
    }

    /// A login in a browser takes longer than a request may.
    pub(super) async fn log_in(&self) -> Result<(), ScanError> {
        Ok(self.upstream.log_in().await.map(drop)?)
    }

    pub(super) async fn get(&self, path: &str) -> Result<Value, ScanError> {
        parse(&self.get_bytes(path, JSON).await?)
    }

    pub(super) async fn get_bytes(
        &self,
        path: &str,
        accept: &'static str,
    ) -> Result<Bytes, ScanError> {
        self.exchange(Method::GET, path, [accept, JSON], Vec::new())
            .await
    }

    pub(super) async fn send(
        &self,
        method: Method,
        path: &str,
        media_type: &'static str,
        body: &Value,
    ) -> Result<Value, ScanError> {
        parse(
            &self
                .exchange(method, path, [JSON, media_type], body.to_string().into())
                .await?,
        )
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        [accept, content_type]: [&'static str; 2],
        body: Vec<u8>,
    ) -> Result<Bytes, ScanError> {
        let mut headers = self.headers.clone();
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        let request = OwnRequest {
            method,
            path,
            headers,
            body: body.into(),
            lane: Lane::Request,
        };
        let deadline = Instant::now() + TIMEOUT;
        let exchange = async {
            let response = self.upstream.ask(request, deadline).await?;
            let status = response.status();
            let reply = response.into_body().collect().await?.to_bytes();
            if status.is_success() {
                return Ok(reply);
            }
            let message = text(&parse(&reply).unwrap_or_default(), "/message").to_owned();
            Err(ScanError::Refused {
                status: status.as_u16(),
                message,
            })
        };
        timeout_at(deadline, exchange)
            .await
            .map_err(|_| ScanError::Timeout)?
    }

    /// Calls `each` with every item, one page at a time. `query` is empty or starts with `&`.
    pub(super) async fn list(
        &self,
        collection: &str,
        query: &str,
        accept: &'static str,
        mut each: impl AsyncFnMut(Value) -> Result<(), ScanError>,
    ) -> Result<(), ScanError> {
        let mut token = String::new();
        loop {
            let path = format!(
                "{collection}?limit={PAGE_SIZE}&continue={}{query}",
                encode(&token)
            );
            let page = self.get_bytes(&path, accept).await?;
            let (page, _) = Document::parse_first(&page).map_err(|_| ScanError::Reply)?;
            for item in page
                .root()
                .get("items")
                .into_iter()
                .flat_map(Json::elements)
            {
                each(parse(item.raw().as_bytes())?).await?;
            }
            token = page
                .root()
                .get("metadata")
                .map(|list| list.text_at("continue"))
                .unwrap_or_default()
                .into_owned();
            if token.is_empty() {
                return Ok(());
            }
        }
    }
}

fn parse(reply: &[u8]) -> Result<Value, ScanError> {
    serde_json::from_slice(reply).map_err(|_| ScanError::Reply)
}
