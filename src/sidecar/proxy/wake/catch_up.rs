//! Delivers the wakes that a new watch would miss, because it begins after their writes' events.
//!
//! That happens when an informer has listed again. Each such object is looked up, and the watch begins
//! with the extra event and the object as it is.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use hyper::HeaderMap;
use hyper::header::ACCEPT;
use hyper::http::request::Parts;
use tokio::time::Instant;

use super::Audience;
use super::expected::{AwaitedEvent, Informer};
use super::splicer::Watch;
use crate::kube::api::{self, Encoding, Target};
use crate::kube::object::ObjectMeta;
use crate::kube::wire::json::Document;
use crate::kube::wire::watch;
use crate::sidecar::lookup::Caller;
use crate::sidecar::proxy::Proxy;
use crate::sidecar::proxy::stage::paid_by;

const LOOKUPS_AT_ONCE: usize = 8;

/// One watch's overdue wakes, with what their lookups need.
pub(super) struct CatchUp {
    overdue: Vec<Arc<AwaitedEvent>>,
    watch: Arc<NewWatch>,
}

struct NewWatch {
    proxy: Arc<Proxy>,
    audience: Audience,
    informer: Informer,
    encoding: Encoding,
    collection: Target,
    query: String,
    headers: HeaderMap,
}

impl CatchUp {
    /// `None` if no wake is overdue among the objects that this watch can show.
    pub(super) fn of(
        proxy: &Arc<Proxy>,
        watch: &Watch,
        request: &Parts,
        collection: Target,
    ) -> Option<Self> {
        let mut overdue: Vec<_> = watch.wakes.with_expected(&watch.audience, |expected| {
            expected.values().cloned().collect()
        })?;
        overdue.retain(|expected| {
            expected.is_overdue_for(watch.informer)
                && (collection.namespace.is_empty()
                    || collection.namespace == expected.wake.namespace)
                && (collection.name.is_empty() || collection.name == expected.wake.name)
        });
        if overdue.is_empty() {
            return None;
        }
        let watch = Arc::new(NewWatch {
            proxy: Arc::clone(proxy),
            audience: watch.audience.clone(),
            informer: watch.informer,
            encoding: watch.encoding,
            collection,
            query: request.uri.query().unwrap_or_default().to_owned(),
            headers: request.headers.clone(),
        });
        Some(Self { overdue, watch })
    }

    /// The events to add to a watch that shows what follows the version `start`.
    pub(super) fn at(mut self, start: u64) -> BoxStream<'static, Bytes> {
        self.overdue
            .retain(|expected| expected.version().unwrap_or(expected.wake.version + 1) <= start);
        let each = stream::iter(self.overdue).map(move |expected| {
            let watch = Arc::clone(&self.watch);
            async move { watch.events(&expected, start).await.unwrap_or_default() }
        });
        each.buffer_unordered(LOOKUPS_AT_ONCE).boxed()
    }
}

impl NewWatch {
    async fn events(&self, expected: &Arc<AwaitedEvent>, start: u64) -> Option<Bytes> {
        let target = Target {
            namespace: expected.wake.namespace.clone(),
            name: expected.wake.name.clone(),
            ..self.collection.clone()
        };
        // This goes first. If the object then turns out unchanged since the start, so is this answer.
        if !self.selects(&target).await? {
            return None;
        }
        let mut headers = Caller::of(&self.headers).headers(api::JSON);
        if let Some(accept) = self.headers.get(ACCEPT) {
            headers.insert(ACCEPT, accept.clone());
        }
        let object = self.read(&target.object_path(), headers).await?;
        let object = if self.encoding == Encoding::Json {
            object.trim_ascii_end()
        } else {
            &object
        };
        let meta = ObjectMeta::read(self.encoding, object).ok()?;
        if meta.uid != expected.wake.uid || meta.generation != expected.wake.generation {
            self.proxy.wakes.withdraw(&self.audience, expected);
        }
        // A newer version has an event of its own in this watch, and the extra one goes before that.
        if expected.wake.later_version(&meta)? > start {
            return None;
        }
        let room = self.proxy.capacity.lend_for_a_moment(2 * object.len())?;
        let forerunner = expected.claim(self.informer, self.encoding, (object, &meta), false)?;
        self.proxy.wakes.note_delivery(&self.audience, expected);
        let mut events = watch::frame(self.encoding, "MODIFIED", &forerunner);
        events.extend(watch::frame(self.encoding, "MODIFIED", object));
        // An informer resumes from the last version that it has seen, which would be an old one.
        if api::is_set(&self.query, "allowWatchBookmarks") {
            let bookmark = self
                .encoding
                .codec()
                .with_nothing_but_version(object, &start.to_string())?;
            events.extend(watch::frame(self.encoding, "BOOKMARK", &bookmark));
        }
        Some(paid_by(events, room))
    }

    /// Whether the watch's selectors take this object. Only the server can tell.
    async fn selects(&self, object: &Target) -> Option<bool> {
        let labels = api::parameter(&self.query, "labelSelector").unwrap_or_default();
        let fields = api::parameter(&self.query, "fieldSelector").unwrap_or_default();
        if labels.is_empty() && fields.is_empty() {
            return Some(true);
        }
        let list = self
            .read(
                &object.path_if_selected(&labels, &fields),
                Caller::of(&self.headers).headers(api::JSON),
            )
            .await?;
        Some(!Document::parse(&list).ok()?.root().get("items")?.is_blank())
    }

    async fn read(&self, path: &str, headers: HeaderMap) -> Option<Bytes> {
        let deadline = Instant::now() + self.proxy.lookup_timeout;
        self.proxy
            .lookups
            .for_wake(path, headers, deadline)
            .await
            .ok()
    }
}
