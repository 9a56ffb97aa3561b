//! `scan --watch`: follows the chosen resources for a while, and finds the objects that keep changing.
//!
//! Only changes are read, never the objects at rest, so memory does not grow with the cluster.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures_util::future::join_all;
use http_body_util::BodyExt;
use serde::Serialize;
use tokio::time::{Instant, sleep, timeout_at};

use super::client::METADATA_ONLY;
use super::selection::Batch;
use super::{Client, Progress, ScanError, Selection, discovery};
use crate::kube::api::{Encoding, Target, encode};
use crate::kube::managed_fields;
use crate::kube::object::ObjectMeta;
use crate::kube::wire::json::{Document, Json};
use crate::kube::wire::watch::take_frame;
use crate::rules::loops::{Loop, Observer, Pattern, Provenance, Recreations, Sighted};

/// A watch is short, so fewer changes in a row make a loop than in a sidecar.
const ENOUGH_ROUNDS: usize = 5;
const MEMORY: usize = 16 << 20;
const MAX_ROWS: usize = 10_000;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// One object that keeps changing. This is also the form of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Changing {
    pub(crate) resource: String,
    pub(crate) namespace: String,
    /// For objects that come and go under a `generateName`: that, with a `*`.
    pub(crate) name: String,
    pub(crate) per_minute: f64,
    pub(crate) managers: BTreeSet<String>,
    pub(crate) paths: BTreeSet<String>,
    pub(crate) pattern: Pattern,
    /// See [`Loop::removes`].
    #[serde(skip)]
    pub(crate) removes: bool,
}

/// What all watches have shown so far.
struct Activity {
    started: Instant,
    observer: Observer,
    recreations: Recreations,
    events: u64,
    /// With how often each has changed.
    found: HashMap<Target, (Loop, u32)>,
}

/// Gives the busiest first.
pub(crate) async fn watch(
    client: &Client,
    selection: &Selection,
    progress: &mut Progress,
    span: Duration,
) -> Result<Vec<Changing>, ScanError> {
    client.log_in().await?;
    // The scan that follows tells of the APIs that cannot be read.
    let served = discovery::discover(client, &mut Progress::new(|_| ())).await?;
    let mut batches = selection.batches(&served)?;
    batches.retain(|batch| !batch.served.collection.resource.is_exempt());

    let started = Instant::now();
    let changes = RefCell::new(Activity {
        started,
        observer: Observer::new(MEMORY, ENOUGH_ROUNDS),
        recreations: Recreations::default(),
        events: 0,
        found: HashMap::new(),
    });
    let watches = batches
        .iter()
        .map(|batch| timeout_at(started + span, follow(client, batch, &changes)));
    let tell = progress.tell;
    let show_progress = async {
        loop {
            let (events, left) = (
                changes.borrow().events,
                span.saturating_sub(started.elapsed()),
            );
            tell(&format!(
                "putpatch: watching {} collections: {events} changes so far, {:.0} s to go\n",
                batches.len(),
                left.as_secs_f64()
            ));
            sleep(PROGRESS_INTERVAL).await;
        }
    };
    let results = tokio::select! {
        results = join_all(watches) => results,
        never = show_progress => never,
    };
    for (batch, result) in batches.iter().zip(results) {
        let what = format!("the changes of {}", batch.served.collection.resource);
        progress.unless_unreached(what, result.unwrap_or(Ok(())))?;
    }

    let found = changes.into_inner().found.into_iter();
    let mut rows = Vec::from_iter(found.map(|(object, (found, changes))| Changing {
        resource: object.resource.to_string(),
        namespace: object.namespace,
        name: object.name,
        per_minute: (f64::from(changes) * 600.0 / span.as_secs_f64()).round() / 10.0,
        paths: found.pointers(),
        managers: found.managers,
        pattern: found.pattern,
        removes: found.removes,
    }));
    rows.sort_by(|one, other| {
        other
            .per_minute
            .total_cmp(&one.per_minute)
            .then_with(|| one.name.cmp(&other.name))
    });
    Ok(rows)
}

/// Watches one collection from now on, and again whenever the server ends the watch.
async fn follow(
    client: &Client,
    batch: &Batch<'_>,
    changes: &RefCell<Activity>,
) -> Result<(), ScanError> {
    let mut collection = batch.served.collection.clone();
    collection.namespace = encode(&batch.namespace);
    let path = collection.collection_path();
    loop {
        let page = client
            .get_bytes(&format!("{path}?limit=1"), METADATA_ONLY)
            .await?;
        let page = Document::parse(&page).or(Err(ScanError::Reply))?;
        let version = page
            .root()
            .pointer("/metadata/resourceVersion")
            .map(Json::text);
        let query = format!(
            "watch=true&resourceVersion={}",
            encode(&version.unwrap_or_default())
        );
        let mut body = client.watch(&format!("{path}?{query}")).await?;

        let mut unread = Vec::new();
        while let Some(Ok(frame)) = body.frame().await {
            unread.extend(frame.into_data().unwrap_or_default());
            let mut rest = &unread[..];
            while let Some(line) = take_frame(Encoding::Json, &mut rest) {
                changes.borrow_mut().take(batch, line);
            }
            unread.drain(..unread.len() - rest.len());
        }
        sleep(Duration::from_secs(1)).await;
    }
}

impl Activity {
    /// Takes in one event.
    fn take(&mut self, batch: &Batch<'_>, line: &[u8]) -> Option<()> {
        let event = Document::parse(line).ok()?;
        let content = event.root().get("object")?;
        let meta = ObjectMeta::of_json(content).ok()?;
        let is_chosen = batch
            .names
            .as_ref()
            .is_none_or(|names| names.contains(&meta.name));
        (is_chosen && !meta.is_leader_lock).then_some(())?;
        let mut object = Target {
            namespace: meta.namespace,
            name: meta.name,
            ..batch.served.collection.clone()
        };
        let now = self.started.elapsed();
        self.events += 1;

        let (found, changes) = match &*event.root().text_at("type") {
            "MODIFIED" => {
                if let Some((_, changes)) = self.found.get_mut(&object) {
                    *changes += 1;
                }
                self.observer.arrive(&object, &meta.version, now);
                let Sighted::Looping(found) =
                    self.observer.see(&object, content, Provenance::Watch)
                else {
                    return None;
                };
                (found, self.observer.last(&object)?.1)
            }
            "ADDED" => {
                let cycles = self
                    .recreations
                    .created(&object, &meta.generate_name, now)?;
                if !meta.generate_name.is_empty() {
                    object.name = meta.generate_name + "*";
                }
                let managers =
                    managed_fields::entries(content).map(|entry| entry.manager.into_owned());
                let found = Loop {
                    pattern: Pattern::Recreation,
                    paths: BTreeSet::new(),
                    managers: managers.collect(),
                    removes: true,
                };
                (found, cycles)
            }
            "DELETED" => {
                self.recreations.deleted(&object, now);
                return None;
            }
            _ => return None,
        };
        let known = self.found.get(&object).map(|(_, changes)| *changes);
        if known.is_some() || self.found.len() < MAX_ROWS {
            self.found
                .insert(object, (found, changes.max(known.unwrap_or(0))));
        }
        Some(())
    }
}
