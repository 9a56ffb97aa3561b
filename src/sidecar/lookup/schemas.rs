//! The schemas from `/openapi/v3`, fetched once for all callers and checked again as they age.
//!
//! [`SchemaStore::get`] takes a [`Question`]: a kind, and how fresh its schema has to be. The kind's
//! [`Record`] says whether what is held answers that. If not, one asker fetches and all others
//! share the result. A fetch that fails leaves what is held in use.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::header::HeaderValue;
use tokio::time::{Instant, timeout_at};

use super::limiter::Limiter;
use crate::kube::api::Target;
use crate::kube::schema::Schemas;
use crate::rules::update::{Freshness, Miss};
use crate::sync::lock;

/// For so long after a fetch, a schema counts as recent.
const MAX_AGE: Duration = Duration::from_secs(25);
/// How long a recheck holds up writes that could do with the schema that is held.
const RECHECK_PATIENCE: Duration = Duration::from_secs(1);
const MAX_BYTES: usize = crate::budgets::SCHEMAS;
/// What a record costs beside its schemas.
const OVERHEAD: usize = 1 << 10;

/// One kind, as published at one time.
#[derive(Clone, Default)]
pub(crate) struct Published {
    pub(super) schemas: Arc<Schemas>,
    pub(super) etag: Option<HeaderValue>,
}

/// The schemas of the kinds that were written last.
#[derive(Default)]
pub(crate) struct SchemaStore {
    /// By path, such as `/apis/apps/v1/deployments`.
    shelves: Mutex<HashMap<String, Arc<Shelf>>>,
}

/// One kind's place in the store.
#[derive(Default)]
struct Shelf {
    record: Mutex<Record>,
    /// Held during a fetch, so that all who ask meanwhile can share its result.
    turn: Arc<tokio::sync::Mutex<()>>,
}

/// What is held of one kind, and how its fetches have gone.
#[derive(Default)]
struct Record {
    /// The last document that was read. It may lack the kind.
    published: Option<Published>,
    /// The memory that `published` takes.
    bytes: usize,
    last_asked: Option<Instant>,
    /// The start of the fetch that last confirmed `published`. The server's schema was the same
    /// at some moment after this.
    confirmed: Option<Instant>,
    /// The end of the last fetch, if it failed.
    failed: Option<Instant>,
    /// The start of the fetch that is under way.
    fetching: Option<Instant>,
    /// Limits the fetches for a kind that is missing or old, and those after a failure.
    retries: Limiter,
    /// Limits the fetches for an unknown field.
    field_checks: Limiter,
}

/// One write's wish for a schema.
#[derive(Clone, Copy)]
struct Question<'a> {
    plural: &'a str,
    freshness: Freshness,
    asked: Instant,
}

impl SchemaStore {
    /// The fingerprint of the schema that is held for this kind, without asking the server.
    pub(crate) fn held(&self, target: &Target) -> Option<u64> {
        let shelf = lock(&self.shelves).get(&target.kind_path()).cloned()?;
        let schemas = lock(&shelf.record).with_kind(&target.resource.plural)?;
        Some(schemas.fingerprint)
    }

    /// Schemas that have the target's kind. `fetch` is given what is held, and asks the server.
    ///
    /// Call this only for an object that the server has shown to exist, which bounds the store.
    pub(crate) async fn get<F>(
        &self,
        target: &Target,
        freshness: Freshness,
        deadline: Instant,
        fetch: impl FnOnce(Option<Published>) -> F,
    ) -> Option<Arc<Schemas>>
    where
        F: Future<Output = Result<Published, Miss>> + Send + 'static,
    {
        let shelf = self.shelf(target);
        let question = Question {
            plural: &target.resource.plural,
            freshness,
            asked: Instant::now(),
        };
        lock(&shelf.record).last_asked = Some(question.asked);
        if !lock(&shelf.record).is_answered(question) {
            let deadline = lock(&shelf.record).worth_waiting_until(question, deadline);
            timeout_at(deadline, shelf.refresh(question, fetch))
                .await
                .ok();
            self.evict();
        }
        lock(&shelf.record).answer(question)
    }

    fn shelf(&self, target: &Target) -> Arc<Shelf> {
        Arc::clone(lock(&self.shelves).entry(target.kind_path()).or_default())
    }

    /// Keeps the kinds that were asked for last, as far as they fit, and always one.
    pub(crate) fn evict(&self) {
        let mut shelves = lock(&self.shelves);
        let mut newest_first = Vec::new();
        for (path, shelf) in shelves.iter() {
            let record = lock(&shelf.record);
            newest_first.push((Reverse(record.last_asked), record.bytes, path.clone()));
        }
        newest_first.sort();
        let mut total = 0;
        for (at, (_, bytes, path)) in newest_first.into_iter().enumerate() {
            total += bytes + OVERHEAD;
            if total > MAX_BYTES && at > 0 {
                shelves.remove(&path);
            }
        }
    }
}

impl Shelf {
    /// Waits for any fetch that is under way. Then fetches, if that has not answered the question
    /// and the rate limits allow it.
    async fn refresh<F>(
        self: &Arc<Self>,
        question: Question<'_>,
        fetch: impl FnOnce(Option<Published>) -> F,
    ) where
        F: Future<Output = Result<Published, Miss>> + Send + 'static,
    {
        let turn = Arc::clone(&self.turn).lock_owned().await;
        let held = {
            let mut record = lock(&self.record);
            if record.is_answered(question) || !record.take_turn(question) {
                return;
            }
            record.fetching = Some(Instant::now());
            record.published.clone()
        };
        let shelf = Arc::clone(self);
        let started = Instant::now();
        let fetching = fetch(held);
        // In a task, so that a large document that misses this deadline is there for the next.
        let task = tokio::spawn(async move {
            let result = fetching.await;
            lock(&shelf.record).note(started, result);
            drop(turn);
        });
        task.await.ok();
    }
}

impl Record {
    /// The schemas that are held, if they have this kind.
    fn with_kind(&self, plural: &str) -> Option<Arc<Schemas>> {
        let schemas = &self.published.as_ref()?.schemas;
        schemas.kind(plural).map(|_| Arc::clone(schemas))
    }

    fn is_confirmed_since(&self, when: Instant) -> bool {
        self.confirmed.is_some_and(|confirmed| confirmed >= when)
    }

    fn has_recent(&self, plural: &str) -> bool {
        let is_recent = self
            .confirmed
            .is_some_and(|confirmed| confirmed.elapsed() < MAX_AGE);
        is_recent && self.with_kind(plural).is_some()
    }

    /// Whether asking the server now would tell nothing more.
    fn is_answered(&self, question: Question<'_>) -> bool {
        let has_just_failed = self.failed.is_some_and(|failed| failed > question.asked);
        let recent_will_do =
            question.freshness == Freshness::Recent && self.has_recent(question.plural);
        recent_will_do || has_just_failed || self.is_confirmed_since(question.asked)
    }

    /// How long a write waits for a fetch. That depends on whether it could do with what is held.
    fn worth_waiting_until(&self, question: Question<'_>, deadline: Instant) -> Instant {
        let could_do_without =
            question.freshness != Freshness::Current && self.with_kind(question.plural).is_some();
        if !could_do_without {
            return deadline;
        }
        // The server is in trouble, so the fetch goes on without this write.
        if self.failed.is_some() {
            return question.asked;
        }
        deadline.min(self.fetching.unwrap_or(question.asked) + RECHECK_PATIENCE)
    }

    /// Says whether the rate limits allow a fetch, and counts it if so.
    fn take_turn(&mut self, question: Question<'_>) -> bool {
        match question.freshness {
            Freshness::NewField if self.has_recent(question.plural) => {
                self.field_checks.take_turn(question.asked)
            }
            Freshness::Current if self.failed.is_none() => true,
            _ => self.retries.take_turn(question.asked),
        }
    }

    /// What is held, if it is fresh enough for the question.
    fn answer(&self, question: Question<'_>) -> Option<Arc<Schemas>> {
        let is_fresh_enough = match question.freshness {
            Freshness::Current => self.is_confirmed_since(question.asked),
            // An old schema protects far more than none.
            Freshness::Recent | Freshness::NewField => true,
        };
        self.with_kind(question.plural).filter(|_| is_fresh_enough)
    }

    /// Takes in the result of the fetch that began at `started`.
    fn note(&mut self, started: Instant, result: Result<Published, Miss>) {
        self.fetching = None;
        let has_document = self
            .published
            .as_ref()
            .is_some_and(|held| !held.schemas.is_empty());
        self.published = match result {
            Ok(published) => Some(published),
            // A 404 says that the server publishes no schema. But a server that is starting says
            // the same, so it never replaces a document that is held.
            Err(Miss::NotFound) if !has_document => Some(Published::default()),
            Err(_) => {
                self.failed = Some(Instant::now());
                return;
            }
        };
        self.bytes = self
            .published
            .as_ref()
            .map_or(0, |held| held.schemas.bytes());
        self.confirmed = Some(started);
        self.failed = None;
    }
}

#[cfg(test)]
mod tests;
