//! Makes the lookups that an update asks for, counts each, and notes what it shows of the caller's
//! rights.

use std::sync::Arc;

use bytes::Bytes;
use hyper::HeaderMap;
use tokio::time::Instant;

use crate::client::upstream::Upstream;
use crate::kube::api::{JSON, Target};
use crate::kube::patch_kind::PatchKind;
use crate::kube::schema::Schemas;
use crate::report::Permission;
use crate::rules::update::{Freshness, Heading, Miss, Span};
use crate::sidecar::copies::Copies;
use crate::sidecar::lookup::{
    Budget, Caller, History, KeySets, KindNames, Permissions, Published, Reader, SchemaStore,
    Subject,
};
use crate::sidecar::telemetry::{Lookup, Telemetry};

pub(crate) struct Lookups {
    reader: Reader,
    telemetry: Arc<Telemetry>,
    /// The memory for callers' bodies.
    pub(super) bodies: Budget,
    /// The memory for stored objects.
    pub(super) objects: Budget,
    schemas: Arc<SchemaStore>,
    kind_names: KindNames,
    pub(super) permissions: Permissions,
    /// See `Basis::own_prefixes`.
    pub(super) own_prefixes: Arc<KeySets>,
    pub(crate) copies: Arc<Copies>,
}

impl Lookups {
    pub(crate) fn new(
        upstream: Arc<Upstream>,
        telemetry: Arc<Telemetry>,
        inspect_bytes: usize,
        cache_bytes: usize,
    ) -> Self {
        let schemas = Arc::<SchemaStore>::default();
        // Half each, so that the writes that get in also have room for their lookups.
        Self {
            reader: Reader::new(upstream),
            objects: Budget::with_reserve(inspect_bytes / 2),
            bodies: Budget::with_reserve(inspect_bytes / 2),
            own_prefixes: Arc::default(),
            permissions: Permissions::default(),
            kind_names: KindNames::default(),
            copies: Arc::new(Copies::new(cache_bytes, Arc::clone(&schemas))),
            schemas,
            telemetry,
        }
    }

    pub(crate) fn drop_expired(&self) {
        self.copies.keep_house();
        self.schemas.evict();
    }

    pub(super) async fn live(
        &self,
        subject: Subject<'_>,
        deadline: Instant,
    ) -> Result<Bytes, Miss> {
        let result = self.reader.live(subject, deadline).await;
        self.note_get(subject, &result);
        result
    }

    /// The object, from the server's watch cache.
    pub(super) async fn cached(
        &self,
        subject: Subject<'_>,
        deadline: Instant,
    ) -> Result<Bytes, Miss> {
        let result = self.reader.cached(subject, deadline).await;
        self.note_get(subject, &result);
        result
    }

    fn note_get(&self, subject: Subject<'_>, result: &Result<Bytes, Miss>) {
        if let Some(allowed) = is_allowed(result) {
            self.copies
                .note_lookup(subject.caller.identity, subject.target, allowed);
        }
        self.count(subject, Lookup::Object, Permission::Get, result);
    }

    /// The object, through its status subresource.
    pub(super) async fn status(
        &self,
        subject: Subject<'_>,
        deadline: Instant,
    ) -> Result<Bytes, Miss> {
        let path = subject.target.object_path() + "/status";
        let headers = subject.caller.headers(JSON);
        let result = self
            .reader
            .any(&path, headers, subject.allowance, deadline)
            .await;
        self.telemetry.metrics.lookup(Lookup::Object, &result);
        result
    }

    pub(super) async fn version(
        &self,
        subject: Subject<'_>,
        version: &str,
        deadline: Instant,
    ) -> Result<Bytes, Miss> {
        let result = self.reader.list_at(subject, version, deadline).await;
        self.count(subject, Lookup::Version, Permission::List, &result);
        result
    }

    /// The same for a write that is over. None waits for this, so a miss is no failure.
    pub(super) async fn sample(
        &self,
        subject: Subject<'_>,
        version: &str,
        deadline: Instant,
    ) -> Result<Bytes, Miss> {
        let list = self.reader.list_at(subject, version, deadline).await?;
        self.telemetry.metrics.lookup(Lookup::Sample, &Ok(()));
        Ok(list)
    }

    /// `watch` is kept by the caller, for its next attempt.
    pub(super) async fn history(
        &self,
        subject: Subject<'_>,
        watch: &mut Option<History>,
        span: &Span,
        deadline: Instant,
    ) -> Result<Vec<Bytes>, Miss> {
        let read = async {
            let history = match watch.take() {
                Some(open) if open.is_at(&span.after) => open,
                _ => self.reader.history(subject, &span.after, deadline).await?,
            };
            watch.insert(history).read(subject, span, deadline).await
        };
        let result = read.await;
        self.count(subject, Lookup::History, Permission::Watch, &result);
        result
    }

    /// What a patch would store. The error has the status, if the server has refused it.
    pub(super) async fn dry_run(
        &self,
        subject: Subject<'_>,
        heading: &Heading,
        kind: PatchKind,
        body: Bytes,
        deadline: Instant,
    ) -> Result<Bytes, Option<u16>> {
        let result = self
            .reader
            .dry_run(subject, heading, kind, body, deadline)
            .await;
        let counted = match &result {
            Err(None) => Err(Miss::Failed),
            Ok(_) | Err(Some(_)) => Ok(()),
        };
        self.telemetry.metrics.lookup(Lookup::DryRun, &counted);
        result
    }

    /// An object whose wake is overdue, or a list of it.
    pub(super) async fn for_wake(
        &self,
        path: &str,
        headers: HeaderMap,
        deadline: Instant,
    ) -> Result<Bytes, Miss> {
        let result = self
            .reader
            .any(path, headers, &self.objects.allowance(0), deadline)
            .await;
        self.telemetry.metrics.lookup(Lookup::Object, &result);
        result
    }

    fn count<T>(
        &self,
        subject: Subject<'_>,
        lookup: Lookup,
        needs: Permission,
        result: &Result<T, Miss>,
    ) {
        self.telemetry.metrics.lookup(lookup, result);
        if let Some(allowed) = is_allowed(result) {
            self.telemetry
                .permission(&subject.target.resource, needs, allowed);
        }
    }

    pub(super) async fn kind_name(
        &self,
        caller: Caller<'_>,
        target: &Target,
        deadline: Instant,
    ) -> Option<String> {
        let fetch = async {
            Box::pin(
                self.reader
                    .resources(target, caller.headers(JSON), deadline),
            )
            .await
        };
        self.kind_names.get(target, deadline, fetch).await
    }

    pub(super) async fn schema(
        &self,
        caller: Caller<'_>,
        target: &Target,
        freshness: Freshness,
        deadline: Instant,
    ) -> Option<Arc<Schemas>> {
        self.schemas
            .get(target, freshness, deadline, |held| {
                self.fetch_schemas(caller, target.clone(), held)
            })
            .await
    }

    /// A fetch that owns all that it needs, since it may outlive the write that started it.
    fn fetch_schemas(
        &self,
        caller: Caller<'_>,
        target: Target,
        held: Option<Published>,
    ) -> impl Future<Output = Result<Published, Miss>> + use<> {
        let reader = self.reader.clone();
        let telemetry = Arc::clone(&self.telemetry);
        let headers = caller.headers(JSON);
        async move {
            let is_first = held.is_none();
            let result = reader.schemas(&target, headers, held).await;
            telemetry.metrics.lookup(Lookup::Schema, &result);
            if is_first && matches!(result, Err(Miss::NotFound)) {
                tracing::warn!(
                    path = format!("/openapi/v3{}", target.api_path()),
                    "no OpenAPI v3 schema is published: respelled values, defaults, empty \
                     values and status count as edits"
                );
            }
            result
        }
    }

    /// In observe mode no patch is tried, so the server is asked now and then whether one would be
    /// allowed.
    pub(super) fn review_access(&self, subject: Subject<'_>) {
        if !self
            .permissions
            .claim_review(subject.caller.identity, subject.target)
        {
            return;
        }
        let reader = self.reader.clone();
        let telemetry = Arc::clone(&self.telemetry);
        let headers = subject.caller.headers(JSON);
        let target = subject.target.clone();
        tokio::spawn(async move {
            for verb in [Permission::List, Permission::Watch, Permission::Patch] {
                if let Some(allowed) = reader
                    .review(headers.clone(), &target, verb.into_str())
                    .await
                {
                    telemetry.permission(&target.resource, verb, allowed);
                }
            }
        });
    }
}

/// What a lookup's result shows of the caller's rights.
fn is_allowed<T>(result: &Result<T, Miss>) -> Option<bool> {
    match result {
        Ok(_) => Some(true),
        Err(Miss::Forbidden) => Some(false),
        Err(_) => None,
    }
}
