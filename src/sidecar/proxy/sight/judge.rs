//! Works out what one write did: whether it stored anything, what it erased, and whether it goes on a loop.

use std::io::Read;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use flate2::read::GzDecoder;
use hyper::Method;
use hyper::header::CONTENT_TYPE;
use tokio::time::Instant;

use super::{ReplyBody, Sighting, Task};
use crate::budgets;
use crate::kube::api::{Encoding, MAX_BODY};
use crate::kube::go_types::Programs;
use crate::kube::object::ObjectMeta;
use crate::kube::patch_kind::PatchKind;
use crate::kube::schema::{SchemaPlace, Schemas};
use crate::kube::wire::json::Document;
use crate::rules::damage::Before;
use crate::rules::decision::Basis;
use crate::rules::loops::{Arrival, Loop, Observer, Provenance, Recreations, Sighted};
use crate::rules::update::{Freshness, Heading, Miss};
use crate::sidecar::lookup::{self, Caller, Facts, Limiter, Principal, Subject};
use crate::sidecar::proxy::Proxy;
use crate::sync::{compute, lock};

/// So many of a caller's writes in a row make a loop.
const ENOUGH_ROUNDS: usize = 10;
/// How long a reply has to reach its caller before it is judged. The kernel tends to wake the caller on this very
/// core, where it would wait for the judging. Only a backlog is worked off at once.
const HEAD_START: Duration = Duration::from_millis(1);

struct Judge {
    proxy: Arc<Proxy>,
    started: Instant,
    /// Shared with the thread that works on large objects.
    observer: Arc<Mutex<Observer>>,
    recreations: Recreations,
    samples: Limiter,
    /// Which callers may not list which resources.
    forbidden: Facts,
}

/// A write that has stored something, or may have.
struct Stored<'a> {
    sighting: &'a Sighting,
    heading: Arc<Heading>,
    patch: Option<PatchKind>,
    encoding: Encoding,
    object: Bytes,
    meta: ObjectMeta,
}

/// A task that judges the writes that are set aside. It never ends.
pub(crate) async fn judge_writes(proxy: Arc<Proxy>) {
    let Some(mut tasks) = proxy.sight.take_tasks() else {
        return;
    };
    let mut judge = Judge {
        proxy,
        started: Instant::now(),
        observer: Arc::new(Observer::new(budgets::LOOPS, ENOUGH_ROUNDS).into()),
        recreations: Recreations::default(),
        samples: Limiter::default(),
        forbidden: Facts::default(),
    };
    while let Some(task) = tasks.recv().await {
        if tasks.is_empty() {
            tokio::time::sleep(HEAD_START).await;
        } else {
            tokio::task::yield_now().await;
        }
        match task {
            Task::Judge(sighting) => drop(judge.write(&sighting).await),
            Task::Flush(done) => drop(done.send(())),
        }
    }
}

impl Judge {
    async fn write(&mut self, sighting: &Sighting) -> Option<()> {
        let Sighting { head, target, .. } = sighting;
        let now = self.started.elapsed();
        let Some(reply) = &sighting.reply else {
            if head.method == Method::DELETE {
                self.recreations.deleted(target, now);
                return None;
            }
            return self.conflict(sighting);
        };
        let (object, meta) = read(reply)
            .await
            .filter(|(_, meta)| !meta.is_unlocked() && !meta.is_leader_lock)?;
        let telemetry = Arc::clone(&self.proxy.telemetry);
        if head.method == Method::POST {
            let mut child = target.clone();
            child.name = meta.name;
            self.recreations.created(&child, &meta.generate_name, now)?;
            telemetry.recreated(&target.resource);
            return None;
        }

        let arrival = lock(&self.observer).arrive(target, &meta.version, now);
        let is_no_op =
            arrival == Arrival::Same || sent_version(sighting).as_ref() == Some(&meta.version);
        telemetry.wrote(
            target,
            head.method == Method::PATCH,
            is_no_op,
            &meta.version,
        );
        let sent = &sighting.sent;
        if is_no_op
            || arrival == Arrival::First
                && sent.before.is_none()
                && (sent.was_compared || target.is_status())
        {
            return None;
        }

        let settings = self.proxy.config.in_force().settings(&target.resource);
        let query = head.uri.query().unwrap_or_default();
        let mut heading = Heading::of_patch(
            target.clone(),
            settings,
            query,
            &lookup::user_agent(&head.headers),
            None,
        )?;
        let media_type = head
            .headers
            .get(CONTENT_TYPE)
            .and_then(|own| own.to_str().ok());
        heading.encoding = lookup::encoding(&head.headers).unwrap_or(Encoding::Json);
        let stored = Stored {
            sighting,
            heading: heading.into(),
            patch: media_type.and_then(PatchKind::of),
            encoding: reply.encoding,
            object,
            meta,
        };
        self.change(&stored, arrival).await
    }

    /// A status write has got a 409. It is the caller's own doing if it is older than the caller's last reply.
    fn conflict(&self, sighting: &Sighting) -> Option<()> {
        let own: u64 = lock(&self.observer)
            .last(&sighting.target)?
            .0
            .parse()
            .ok()?;
        let is_behind = sent_version(sighting)?.parse::<u64>().ok()? < own;
        is_behind.then(|| self.proxy.telemetry.behind_own_status(&sighting.target))
    }

    async fn change(&mut self, stored: &Stored<'_>, arrival: Arrival) -> Option<()> {
        let mut before = stored.sighting.sent.before.clone();
        if before.is_none() && could_erase_unseen(stored) {
            before = self.sample(stored).await;
        }
        if let Some(before) = &before {
            self.aftermath(stored, before).await;
        }
        (arrival == Arrival::Next).then_some(())?;

        let mut sighted = self.see(stored, before.as_deref()).await?;
        // The write has undone what came since the last one.
        if sighted == Sighted::Unchanged && before.is_none() && !stored.sighting.sent.was_compared {
            let before = self.sample(stored).await?;
            self.aftermath(stored, &before).await;
            sighted = self.see(stored, Some(&before)).await?;
        }
        if let Sighted::Looping(found) = sighted {
            self.report(stored, &found).await;
        }
        Some(())
    }

    /// Counts the fields that a write has taken from users' tools, and the entries of others that it has erased.
    async fn aftermath(&self, stored: &Stored<'_>, before: &Arc<Before>) {
        let heading = &stored.heading;
        // No setting holds an apply or a status write back.
        if stored.patch == Some(PatchKind::Apply) || heading.target.is_status() {
            return;
        }
        let (before, object, encoding) =
            (Arc::clone(before), stored.object.clone(), stored.encoding);
        let work = compute(object.len().max(before.basis.stored.len()), move || {
            before.aftermath(encoding, &object)
        });
        let (losses, encounters) = work.await.unwrap_or_default();
        let (telemetry, mode) = (&self.proxy.telemetry, heading.settings.mode);
        telemetry.fields_taken(&heading.target.resource, mode, losses);
        telemetry.met_others(&heading.target, mode, encounters);
    }

    /// Shows the observer the version before the write, if that is known, and then the write's own.
    async fn see(&mut self, stored: &Stored<'_>, before: Option<&Before>) -> Option<Sighted> {
        let mut types = Programs::default();
        let mut after = (stored.encoding, stored.object.clone());
        let mut before =
            before.map(|before| (before.heading.encoding, before.basis.stored.clone()));
        if stored.encoding != Encoding::Json {
            types = self.types(stored).await;
            if types.kinds(&stored.meta.kind).next().is_none() {
                // Without types, protobuf has no names. A lookup in JSON has.
                after = (
                    Encoding::Json,
                    self.version(stored, &stored.meta.version, Encoding::Json)
                        .await?,
                );
                before = None;
            }
        }

        let (observer, heading, kind) = (
            Arc::clone(&self.observer),
            Arc::clone(&stored.heading),
            stored.meta.kind.clone(),
        );
        let work = compute(after.1.len(), move || {
            let see = |(encoding, object): (Encoding, Bytes), provenance| {
                let mut candidates = [None]
                    .into_iter()
                    .chain(types.kinds(&kind).map(|kind| Some(kind.root)));
                let view =
                    candidates.find_map(|of_type| encoding.codec().view(&object, of_type))?;
                Some(lock(&observer).see(
                    &heading.target,
                    Document::parse(&view).ok()?.root(),
                    provenance,
                ))
            };
            before.and_then(|before| see(before, Provenance::Before(&heading.manager)));
            see(after, Provenance::Reply(&heading.manager))
        });
        work.await?
    }

    async fn report(&self, stored: &Stored<'_>, found: &Loop) {
        let Heading {
            target, manager, ..
        } = &*stored.heading;
        let schemas = self.schemas(stored).await;
        let schema = schemas
            .as_ref()
            .and_then(|own| own.kind(&target.resource.plural));
        let other = found.managers.iter().find(|name| *name != manager);
        let paths = found.masked(SchemaPlace::root_of(schema));
        self.proxy.telemetry.looped(
            &target.resource,
            found.pattern,
            paths,
            other.map_or("", |name| name),
        );
    }

    /// Reads the object as it was just before the write. Versions count the changes of the whole
    /// database, so that is the one before the reply's.
    async fn sample(&mut self, stored: &Stored<'_>) -> Option<Arc<Before>> {
        let version = stored.meta.version.parse::<u64>().ok()?.checked_sub(1)?;
        let object = self
            .version(stored, &version.to_string(), stored.heading.encoding)
            .await?;
        let caller = Principal::of(&stored.sighting.head.headers);
        let basis = Basis {
            stored: object,
            schemas: self.schemas(stored).await,
            types: self.types(stored).await,
            own_prefixes: self
                .proxy
                .lookups
                .own_prefixes
                .keys(caller, &stored.heading.target.resource),
            ..Basis::default()
        };
        let body = stored.sighting.sent.body.clone();
        Some(Arc::new(Before {
            heading: Arc::clone(&stored.heading),
            basis,
            body,
            patch: stored.patch,
        }))
    }

    /// One version of the object, if the rate allows another lookup.
    async fn version(
        &mut self,
        stored: &Stored<'_>,
        version: &str,
        encoding: Encoding,
    ) -> Option<Bytes> {
        let (caller, target) = (
            Caller::of(&stored.sighting.head.headers),
            &stored.heading.target,
        );
        let right = (caller.identity, &target.resource, &target.namespace);
        (!self.forbidden.holds(right) && self.samples.take_turn(Instant::now())).then_some(())?;
        let lookups = &self.proxy.lookups;
        let allowance = &lookups.objects.allowance(0);
        let subject = Subject {
            caller,
            target,
            encoding,
            allowance,
        };
        let list = lookups.sample(subject, version, self.deadline()).await;
        if list == Err(Miss::Forbidden) {
            self.forbidden.learn(right);
        }
        let like = if encoding == stored.encoding {
            &stored.object
        } else {
            &stored.sighting.sent.body
        };
        Some(encoding.codec().only_item(&list.ok()?, like)?.into())
    }

    async fn schemas(&self, stored: &Stored<'_>) -> Option<Arc<Schemas>> {
        let caller = Caller::of(&stored.sighting.head.headers);
        let lookups = &self.proxy.lookups;
        lookups
            .schema(
                caller,
                &stored.heading.target,
                Freshness::Recent,
                self.deadline(),
            )
            .await
    }

    async fn types(&self, stored: &Stored<'_>) -> Programs {
        if !stored.heading.settings.uses_types() {
            return Programs::default();
        }
        self.proxy
            .types
            .of(&stored.sighting.link.peer, self.deadline())
            .await
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.proxy.lookup_timeout
    }
}

/// The object in a reply. The server compresses one of more than 128 KiB.
async fn read(reply: &ReplyBody) -> Option<(Bytes, ObjectMeta)> {
    let ReplyBody {
        encoding,
        is_compressed,
        ..
    } = *reply;
    let mut object = reply.bytes.clone();
    let size = if is_compressed {
        MAX_BODY
    } else {
        object.len()
    };
    let work = compute(size, move || {
        if is_compressed {
            let mut plain = Vec::new();
            GzDecoder::new(&object[..])
                .take(MAX_BODY as u64)
                .read_to_end(&mut plain)
                .ok()?;
            object = plain.into();
        }
        let meta = ObjectMeta::read(encoding, &object).ok()?;
        Some((object, meta))
    });
    work.await?
}

fn sent_version(sighting: &Sighting) -> Option<String> {
    let encoding = lookup::encoding(&sighting.head.headers)?;
    let body =
        Some(&sighting.sent.body).filter(|body| body.len() <= budgets::PER_WRITE_TURN * 8)?;
    Some(ObjectMeta::read(encoding, body).ok()?.version)
}

/// Whether a write that was not compared is worth a lookup, to see what it has erased.
fn could_erase_unseen(stored: &Stored<'_>) -> bool {
    let sent = &stored.sighting.sent;
    let could_remove = |kind: PatchKind| {
        Document::parse(&sent.body).is_ok_and(|patch| kind.could_remove(patch.root()))
    };
    !sent.was_compared
        && !stored.heading.target.is_status()
        && stored.patch.is_none_or(could_remove)
}
