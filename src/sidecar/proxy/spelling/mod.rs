//! Shows a Go controller the quantities of its custom resources as it spells them itself.
//! [`crate::kube::quantities`] says why.
//!
//! [`Spelling::of`] finds out, before a request is sent, where its caller has quantities in that kind.
//! [`Spelling::apply`] then has the reply respelled as it streams.

mod inflater;
mod speller;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH};
use hyper::http::request::Parts;
use hyper::{Method, Response};
use quick_cache::sync::Cache;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::{Proxy, Reply};
use crate::kube::api::{self, Encoding, Target};
use crate::kube::go_types::Programs;
use crate::kube::quantities::{BodyShape, Quantities};
use crate::kube::schema::{SchemaPlace, Schemas};
use crate::rules::config::{Mode, Settings, TypeUse};
use crate::rules::update::Freshness;
use crate::sidecar::lookup::{self, Caller, Principal};
use crate::sidecar::type_sources::Peer;
use crate::sync::lock;
use inflater::Inflater;
use speller::Speller;

const MAX_KINDS: usize = 512;

/// What a caller's last request for a kind has found, for that caller's open watches.
type Latest = Mutex<Option<Arc<Quantities>>>;

/// A caller, its executable if that is known, and a kind's path.
type Watcher = (Principal, Vec<usize>, String);

/// Some programs by their addresses, a kind's path, and the fingerprint of its schema.
type SpellingKey = (Vec<usize>, String, Option<u64>);

/// What has been worked out so far. None of it is about any object, so a restart loses nothing.
pub(crate) struct Spellings {
    /// Each keeps its programs, so that their addresses stay theirs.
    built: Cache<SpellingKey, (Programs, Arc<Quantities>)>,
    watched: Mutex<HashMap<Watcher, Weak<Latest>>>,
}

/// How one request's reply is to be respelled.
pub(super) struct Spelling {
    /// `None` if the caller sees what is stored.
    pub(super) quantities: Option<Arc<Quantities>>,
    target: Target,
    payload: BodyShape,
    /// For a watch.
    latest: Option<Arc<Latest>>,
    room_to_inflate: Option<OwnedSemaphorePermit>,
}

fn is_shown_in(settings: &Settings) -> bool {
    settings.mode == Mode::Rewrite && settings.types == TypeUse::Use
}

impl Spelling {
    /// `None` for a request that cannot be for a custom resource. It may take `gzip` out of the request.
    pub(super) async fn of(
        proxy: &Proxy,
        peer: &Peer,
        head: &mut Parts,
        is_watch: bool,
    ) -> Option<Self> {
        let target = Target::parse_read(head.uri.path()).filter(|target| {
            target.resource.may_be_custom() && matches!(&*target.subresource, "" | "status")
        })?;
        let mut quantities = None;
        if is_shown_in(&proxy.config.in_force().settings(&target.resource)) {
            quantities = Box::pin(find(proxy, peer, head, &target)).await;
        }
        let payload = match head.method {
            _ if is_watch => BodyShape::WatchEvent,
            Method::GET | Method::DELETE if target.name.is_empty() => BodyShape::List,
            _ => BodyShape::Object,
        };
        let mut room_to_inflate = None;
        if quantities.is_some() && !is_watch && head.headers.contains_key(ACCEPT_ENCODING) {
            room_to_inflate = proxy.capacity.lend_for_a_moment(inflater::MEMORY);
            if room_to_inflate.is_none() {
                head.headers.remove(ACCEPT_ENCODING);
            }
        }
        let mut latest = None;
        if is_watch || quantities.is_some() {
            let watcher = (
                Principal::of(&head.headers),
                peer.known_programs().addresses(),
                target.kind_path(),
            );
            latest = proxy.spellings.publish(watcher, &quantities, is_watch);
        }
        Some(Self {
            quantities,
            target,
            payload,
            latest,
            room_to_inflate,
        })
    }

    /// Call this last, since all that looks at a reply has to see what is stored.
    pub(super) fn apply(self, proxy: &Proxy, response: &mut Response<Reply>) {
        if !response.status().is_success()
            || lookup::media_encoding(response.headers()) != Some(Encoding::Json)
        {
            return;
        }
        let speller = match (self.latest, self.quantities) {
            (Some(latest), _) if !lookup::is_compressed(response.headers()) => {
                Speller::of_watch(latest, Arc::clone(&proxy.config), self.target.resource)
            }
            (_, Some(quantities)) => Speller::of_reply(quantities, self.payload),
            (_, None) => return,
        };
        if lookup::is_compressed(response.headers()) {
            if response.headers()[CONTENT_ENCODING] != "gzip" {
                return;
            }
            response.headers_mut().remove(CONTENT_ENCODING);
            response
                .body_mut()
                .add_stage(Inflater::new(self.room_to_inflate));
        }
        response.headers_mut().remove(CONTENT_LENGTH);
        response.body_mut().add_stage(speller);
    }
}

/// Where this caller has quantities in the target's kind. `None` if it has none, or no type for it.
async fn find(
    proxy: &Proxy,
    peer: &Peer,
    head: &Parts,
    target: &Target,
) -> Option<Arc<Quantities>> {
    let patience = api::patience(
        api::timeout(head.uri.query().unwrap_or_default()),
        proxy.lookup_timeout,
    );
    let started = Instant::now();
    let programs = proxy
        .types
        .of_reader(
            peer,
            lookup::user_agent(&head.headers).as_ref(),
            started + patience / 2,
        )
        .await;
    if programs.is_empty() {
        return None;
    }
    let caller = Caller::of(&head.headers);
    let deadline = started + patience;
    let kind = proxy.lookups.kind_name(caller, target, deadline).await?;
    let mut quantities = proxy.spellings.build(&programs, &kind, target, None);
    if quantities.needs_schema
        && let Some(schemas) = proxy
            .lookups
            .schema(caller, target, Freshness::Recent, deadline)
            .await
    {
        quantities = proxy
            .spellings
            .build(&programs, &kind, target, Some(&schemas));
    }
    quantities.root().map(|_| quantities)
}

impl Default for Spellings {
    fn default() -> Self {
        Self {
            built: Cache::new(MAX_KINDS),
            watched: Mutex::default(),
        }
    }
}

impl Spellings {
    fn build(
        &self,
        programs: &Programs,
        kind: &str,
        target: &Target,
        schemas: Option<&Schemas>,
    ) -> Arc<Quantities> {
        let source = (
            programs.addresses(),
            target.kind_path(),
            schemas.map(|schemas| schemas.fingerprint),
        );
        if let Some((_, quantities)) = self.built.get(&source) {
            return quantities;
        }
        let schema = schemas.and_then(|schemas| schemas.kind(&target.resource.plural));
        let quantities = Arc::new(Quantities::of(
            programs,
            kind,
            &target.version,
            SchemaPlace::root_of(schema),
        ));
        self.built
            .insert(source, (programs.clone(), Arc::clone(&quantities)));
        quantities
    }

    /// Tells the watcher's open watches what a request has found. A new watch gets its means to listen.
    fn publish(
        &self,
        watcher: Watcher,
        found: &Option<Arc<Quantities>>,
        is_watch: bool,
    ) -> Option<Arc<Latest>> {
        let mut watched = lock(&self.watched);
        let latest = match watched.get(&watcher).and_then(Weak::upgrade) {
            Some(latest) => latest,
            None if is_watch => Arc::default(),
            None => return None,
        };
        if found.is_some() {
            lock(&latest).clone_from(found);
        }
        watched.insert(watcher, Arc::downgrade(&latest));
        is_watch.then_some(latest)
    }

    pub(crate) fn drop_expired(&self) {
        lock(&self.watched).retain(|_, latest| latest.strong_count() > 0);
    }
}
