//! The requests that putpatch makes by itself.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::header::{CONTENT_TYPE, ETAG, HeaderValue, IF_NONE_MATCH};
use hyper::{HeaderMap, Method, Response, StatusCode};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use super::budget::{Allowance, Cut};
use super::content::{encoding, length};
use super::history::History;
use super::kind_names::ResourceList;
use super::schemas::Published;
use super::subject::{MAX_OBJECT, Subject};
use super::turns::Turns;
use crate::client::upstream::{Download, Lane, OwnRequest, Upstream};
use crate::kube::api::{JSON, Target, encode};
use crate::kube::patch_kind::PatchKind;
use crate::rules::update::{Heading, Miss};

const SCHEMA_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_DISCOVERY: usize = 1 << 20;
const MAX_REVIEW: usize = 64 << 10;
const REVIEW_TIMEOUT: Duration = Duration::from_secs(10);

/// Makes the lookups. Clones share their queue.
#[derive(Clone)]
pub(crate) struct Reader {
    upstream: Arc<Upstream>,
    turns: Arc<Turns>,
}

impl Reader {
    pub(crate) fn new(upstream: Arc<Upstream>) -> Self {
        Self {
            upstream,
            turns: Arc::new(Turns::new()),
        }
    }

    /// The object as it is now.
    pub(crate) async fn live(
        &self,
        subject: Subject<'_>,
        deadline: Instant,
    ) -> Result<Bytes, Miss> {
        self.read(subject, &subject.target.object_path(), deadline)
            .await
    }

    /// The object as the server's watch cache has it, which spares the server a read from etcd and a
    /// decoding. At version 0 the server never waits for that cache: `Get` in
    /// <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/storage/cacher/delegator.go>.
    pub(crate) async fn cached(
        &self,
        subject: Subject<'_>,
        deadline: Instant,
    ) -> Result<Bytes, Miss> {
        let path = subject.target.object_path() + "?resourceVersion=0";
        self.read(subject, &path, deadline).await
    }

    /// A list that holds the object as it was at `version`. A GET would give the newest instead.
    pub(crate) async fn list_at(
        &self,
        subject: Subject<'_>,
        version: &str,
        deadline: Instant,
    ) -> Result<Bytes, Miss> {
        self.read(subject, &subject.target.path_at(version), deadline)
            .await
    }

    /// A watch of the one object, from the version after `after`.
    pub(crate) async fn history(
        &self,
        subject: Subject<'_>,
        after: &str,
        deadline: Instant,
    ) -> Result<History, Miss> {
        let path = subject.target.path_after(after);
        let headers = subject.caller.headers(subject.encoding.media_type());
        let response = self.get(&path, headers, Lane::Watch, deadline).await?;
        if response.status() != StatusCode::OK {
            return Err(Miss::of_status(response.status().as_u16()));
        }
        Ok(History::new(response.into_body(), after))
    }

    /// What a patch would store. The error has the status, if the server has refused it.
    pub(crate) async fn dry_run(
        &self,
        subject: Subject<'_>,
        heading: &Heading,
        kind: PatchKind,
        body: Bytes,
        deadline: Instant,
    ) -> Result<Bytes, Option<u16>> {
        let target = subject.target;
        let status = if target.is_status() { "/status" } else { "" };
        let manager = encode(&heading.manager);
        let mut path = format!(
            "{}{status}?dryRun=All&fieldManager={manager}",
            target.object_path()
        );
        if heading.query.force {
            path += "&force=true";
        }
        // The result no longer shows an unknown field.
        if heading.query.strict {
            path += "&fieldValidation=Strict";
        }
        let mut headers = subject.caller.headers(JSON);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind.media_type()));
        let request = OwnRequest {
            method: Method::PATCH,
            path: &path,
            headers,
            body,
            lane: Lane::Request,
        };

        let Ok(Ok(response)) = timeout_at(deadline, self.upstream.ask(request, deadline)).await
        else {
            return Err(None);
        };
        if response.status() != StatusCode::OK {
            return Err(Some(response.status().as_u16()));
        }
        let result = whole_body(response, subject.allowance, MAX_OBJECT, deadline).await;
        result.or(Err(None))
    }

    async fn read(
        &self,
        subject: Subject<'_>,
        path: &str,
        deadline: Instant,
    ) -> Result<Bytes, Miss> {
        let headers = subject.caller.headers(subject.encoding.media_type());
        let turn = timeout_at(deadline, self.turns.take(&subject.target.resource)).await;
        let turn = turn.map_err(|_| Miss::Timeout)?;
        let response = self.get(path, headers, Lane::Request, deadline).await?;
        // The body may have to wait for memory, which is held by writes that wait for a turn.
        drop(turn);

        if response.status() != StatusCode::OK
            || encoding(response.headers()) != Some(subject.encoding)
        {
            return Err(Miss::of_status(response.status().as_u16()));
        }
        whole_body(response, subject.allowance, MAX_OBJECT, deadline).await
    }

    /// Whatever is at a path, in the form that `headers` ask for.
    pub(crate) async fn any(
        &self,
        path: &str,
        headers: HeaderMap,
        allowance: &Allowance,
        deadline: Instant,
    ) -> Result<Bytes, Miss> {
        let response = self.get(path, headers, Lane::Request, deadline).await?;
        if response.status() != StatusCode::OK {
            return Err(Miss::of_status(response.status().as_u16()));
        }
        whole_body(response, allowance, MAX_OBJECT, deadline).await
    }

    /// A busy server's 429 is waited out, since the write itself would have had to wait as long.
    async fn get(
        &self,
        path: &str,
        headers: HeaderMap,
        lane: Lane,
        deadline: Instant,
    ) -> Result<Response<Download>, Miss> {
        let exchange = self
            .upstream
            .ask(OwnRequest::get(path, headers, lane), deadline);
        let result = timeout_at(deadline, exchange)
            .await
            .map_err(|_| Miss::Timeout)?;
        result.map_err(|_| Miss::Failed)
    }

    /// The resources in the target's API version.
    pub(crate) async fn resources(
        &self,
        target: &Target,
        headers: HeaderMap,
        deadline: Instant,
    ) -> Option<ResourceList> {
        let response = self
            .get(&target.api_path(), headers, Lane::Request, deadline)
            .await
            .ok()?;
        let body = timeout_at(
            deadline,
            Limited::new(response.into_body(), MAX_DISCOVERY).collect(),
        )
        .await;
        serde_json::from_slice(&body.ok()?.ok()?.to_bytes()).ok()
    }

    /// The schemas of the target's kind. They are `held` again if those are current.
    pub(crate) async fn schemas(
        &self,
        target: &Target,
        mut headers: HeaderMap,
        held: Option<Published>,
    ) -> Result<Published, Miss> {
        let deadline = Instant::now() + SCHEMA_TIMEOUT;
        if let Some(etag) = held.as_ref().and_then(|held| held.etag.clone()) {
            headers.insert(IF_NONE_MATCH, etag);
        }
        let response = self
            .get(
                &format!("/openapi/v3{}", target.api_path()),
                headers,
                Lane::Request,
                deadline,
            )
            .await?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_MODIFIED => return held.ok_or(Miss::Failed),
            status => return Err(Miss::of_status(status.as_u16())),
        }
        // Copied, since a header shares its connection's whole read buffer.
        let etag = response
            .headers()
            .get(ETAG)
            .and_then(|etag| HeaderValue::from_bytes(etag.as_bytes()).ok());
        let schemas = super::openapi::build(
            response.into_body(),
            target.resource.plural.clone(),
            deadline,
        )
        .await;
        Ok(Published {
            schemas: Arc::new(schemas.ok_or(Miss::Failed)?),
            etag,
        })
    }

    /// Whether the caller may use a verb, asked as `kubectl auth can-i` does.
    pub(crate) async fn review(
        &self,
        mut headers: HeaderMap,
        target: &Target,
        verb: &str,
    ) -> Option<bool> {
        let question = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": { "resourceAttributes": {
                "verb": verb,
                "group": target.resource.group,
                "resource": target.resource.plural,
                "namespace": target.namespace,
                "name": target.name,
            }},
        });
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        let exchange = async {
            let request = OwnRequest {
                method: Method::POST,
                path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                headers,
                body: question.to_string().into(),
                lane: Lane::Request,
            };
            let response = self.upstream.ask(request, Instant::now()).await.ok()?;
            Limited::new(response.into_body(), MAX_REVIEW)
                .collect()
                .await
                .ok()
        };
        let answer = timeout(REVIEW_TIMEOUT, exchange).await.ok()??.to_bytes();
        serde_json::from_slice::<Value>(&answer).ok()?["status"]["allowed"].as_bool()
    }
}

async fn whole_body(
    response: Response<Download>,
    allowance: &Allowance,
    limit: usize,
    deadline: Instant,
) -> Result<Bytes, Miss> {
    let (head, mut body) = response.into_parts();
    let length = length(&head.headers, &body);
    let result = allowance.read(&mut body, length, limit, deadline).await;
    result.map_err(|(cut, _)| cut.into())
}

impl From<Cut> for Miss {
    fn from(cut: Cut) -> Self {
        match cut {
            Cut::Busy => Self::Busy,
            Cut::Late => Self::Timeout,
            Cut::TooLarge | Cut::Broken => Self::Failed,
        }
    }
}
