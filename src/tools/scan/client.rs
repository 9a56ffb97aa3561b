//! Requests to the apiserver, with the user's own credentials.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::header::{
    ACCEPT, AUTHORIZATION, CONNECTION, CONTENT_TYPE, HeaderValue, SEC_WEBSOCKET_KEY,
    SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION, UPGRADE, USER_AGENT,
};
use hyper::upgrade::Upgraded;
use hyper::{HeaderMap, Method, StatusCode};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::error::ScanError;
use crate::client::upstream::{Download, Lane, OwnRequest, Timeouts, Upstream};
use crate::client::upstream_config::UpstreamConfig;
use crate::files::read_text;
use crate::kube::api::{JSON, encode};
use crate::kube::wire::json::{Document, Json};
use crate::rules::damage::text;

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
    pub(crate) async fn log_in(&self) -> Result<(), ScanError> {
        Ok(self.upstream.log_in().await.map(drop)?)
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Value, ScanError> {
        parse(&self.get_bytes(path, JSON).await?)
    }

    pub(crate) async fn get_bytes(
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
                .exchange(
                    method,
                    path,
                    [JSON, media_type],
                    safe_as_yaml(&body.to_string()).into(),
                )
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
            let refusal = parse(&reply).unwrap_or_default();
            if status == StatusCode::GONE {
                let resume = text(&refusal, "/metadata/continue").to_owned();
                return Err(ScanError::ListExpired { resume });
            }
            let message = text(&refusal, "/message").to_owned();
            Err(ScanError::Refused {
                status: status.as_u16(),
                message,
            })
        };
        timeout_at(deadline, exchange)
            .await
            .map_err(|_| ScanError::Timeout)?
    }

    /// Opens a watch, and gives its body.
    pub(super) async fn watch(&self, path: &str) -> Result<Download, ScanError> {
        let mut headers = self.headers.clone();
        headers.insert(ACCEPT, HeaderValue::from_static(JSON));
        let request = OwnRequest {
            method: Method::GET,
            path,
            headers,
            body: Bytes::new(),
            lane: Lane::Watch,
        };
        let response = self.upstream.ask(request, Instant::now() + TIMEOUT).await?;
        let status = response.status().as_u16();
        let message = "it cannot be watched".to_owned();
        (status == 200)
            .then(|| response.into_body())
            .ok_or(ScanError::Refused { status, message })
    }

    /// Opens a WebSocket, and gives its connection.
    pub(crate) async fn web_socket(&self, path: &str, protocol: &'static str) -> Option<Upgraded> {
        let mut headers = self.headers.clone();
        let key = BASE64_STANDARD.encode(fastrand::u128(..).to_le_bytes());
        headers.insert(SEC_WEBSOCKET_KEY, key.parse().ok()?);
        for (name, value) in [
            (CONNECTION, "Upgrade"),
            (UPGRADE, "websocket"),
            (SEC_WEBSOCKET_VERSION, "13"),
            (SEC_WEBSOCKET_PROTOCOL, protocol),
        ] {
            headers.insert(name, HeaderValue::from_static(value));
        }
        let request = OwnRequest {
            method: Method::GET,
            path,
            headers,
            body: Bytes::new(),
            lane: Lane::Upgrade,
        };
        let response = self.upstream.ask(request, Instant::now() + TIMEOUT).await;
        hyper::upgrade::on(response.ok()?).await.ok()
    }

    /// Begins a list. `query` is empty or starts with `&`.
    pub(crate) fn pages(&self, collection: &str, query: &str, accept: &'static str) -> Pages<'_> {
        Pages {
            client: self,
            url: format!("{collection}?limit={PAGE_SIZE}{query}"),
            accept,
            token: Some(String::new()),
        }
    }
}

/// A list that is being read.
pub(crate) struct Pages<'a> {
    client: &'a Client,
    url: String,
    accept: &'static str,
    /// `None` after the last page.
    token: Option<String>,
}

/// One page, whose items are kept as text until each is needed.
pub(crate) struct ListPage(Vec<String>);

impl Pages<'_> {
    /// A token expires when etcd is compacted, every five minutes. The refusal has a new one that goes
    /// on from the same key: `handleCompactedErrorForPaging` in
    /// <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/storage/etcd3/errors.go>.
    pub(crate) async fn next(&mut self) -> Result<Option<ListPage>, ScanError> {
        let Some(token) = self.token.take() else {
            return Ok(None);
        };
        let reply = match self.read(&token).await {
            Err(ScanError::ListExpired { resume }) if !resume.is_empty() => {
                self.read(&resume).await?
            }
            result => result?,
        };

        let (page, _) = Document::parse_first(&reply).map_err(|_| ScanError::Reply)?;
        let metadata = page.root().get("metadata");
        let token = metadata.map(|metadata| metadata.text_at("continue").into_owned());
        self.token = token.filter(|token| !token.is_empty());

        let items = page
            .root()
            .get("items")
            .into_iter()
            .flat_map(Json::elements);
        Ok(Some(ListPage(
            items.map(|item| item.raw().to_owned()).collect(),
        )))
    }

    async fn read(&self, token: &str) -> Result<Bytes, ScanError> {
        let path = format!("{}&continue={}", self.url, encode(token));
        self.client.get_bytes(&path, self.accept).await
    }
}

impl ListPage {
    pub(crate) fn items(self) -> impl Iterator<Item = Result<Value, ScanError>> {
        self.0.into_iter().map(|item| parse(item.as_bytes()))
    }
}

fn parse(reply: &[u8]) -> Result<Value, ScanError> {
    serde_json::from_slice(reply).map_err(|_| ScanError::Reply)
}

/// The server reads an apply as YAML, which refuses some characters that JSON allows in a string, and takes
/// others for line breaks: `yaml_parser_update_buffer` in <https://github.com/yaml/go-yaml/blob/v2.4.2/readerc.go>.
/// Only those are escaped, since it also refuses the surrogate pairs of JSON.
fn safe_as_yaml(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => text += &format!("\\u{:04x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    text
}
