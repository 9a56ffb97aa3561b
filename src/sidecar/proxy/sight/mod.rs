//! Judges each write by what it did, whatever its verb and its size.
//!
//! [`look`] only sets the reply aside, so it adds no wait. One task then works through those, in `judge`.
//! If memory is short, a write goes unjudged.

mod judge;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};

use super::stream::Link;
use super::{Proxy, Reply};
use crate::kube::api::{self, Encoding, Target};
use crate::rules::config::Mode;
use crate::rules::damage::Before;
use crate::sidecar::lookup;
use crate::sync::lock;
pub(crate) use judge::judge_writes;

/// What a write costs in the queue beside its bodies.
const OVERHEAD: usize = 4 << 10;
const PATIENCE: Duration = Duration::from_secs(1);

/// What the write path has learnt of a write. It travels in the reply's extensions.
#[derive(Clone, Default)]
pub(super) struct Sent {
    /// Empty if it was not read whole.
    pub(super) body: Bytes,
    /// Whether it was compared with the stored object.
    pub(super) was_compared: bool,
    /// Set if it was, and may have taken or erased something of others'.
    pub(super) before: Option<Arc<Before>>,
}

/// One write and its reply.
struct Sighting {
    head: Parts,
    link: Arc<Link>,
    target: Target,
    sent: Sent,
    /// `None` after a 409 or a DELETE.
    reply: Option<ReplyBody>,
    _room: OwnedSemaphorePermit,
    _in_backlog: TaskTrackerToken,
}

struct ReplyBody {
    bytes: Bytes,
    encoding: Encoding,
    is_compressed: bool,
}

enum Task {
    Judge(Box<Sighting>),
    /// Answered once all that came before it has been judged.
    Flush(oneshot::Sender<()>),
}

/// The writes that wait to be judged. The memory for inspection bounds them.
pub(crate) struct Sight {
    queue: mpsc::UnboundedSender<Task>,
    backlog: TaskTracker,
    /// Until the task takes it.
    tasks: Mutex<Option<mpsc::UnboundedReceiver<Task>>>,
}

impl Default for Sight {
    fn default() -> Self {
        let (queue, tasks) = mpsc::unbounded_channel();
        Self {
            queue,
            backlog: TaskTracker::new(),
            tasks: Mutex::new(Some(tasks)),
        }
    }
}

impl Sight {
    /// Waits a moment for the writes so far, so that a report or a scrape has them.
    pub(crate) async fn catch_up(&self) {
        let (done, waiting) = oneshot::channel();
        self.queue.send(Task::Flush(done)).ok();
        tokio::time::timeout(PATIENCE, waiting).await.ok();
    }

    fn take_tasks(&self) -> Option<mpsc::UnboundedReceiver<Task>> {
        lock(&self.tasks).take()
    }
}

/// Has a write judged, once its reply has passed.
pub(super) fn look(
    proxy: &Arc<Proxy>,
    link: &Arc<Link>,
    head: Parts,
    response: &mut Response<Reply>,
) {
    let sent: Sent = response.extensions_mut().remove().unwrap_or_default();
    let Some(target) = Target::parse(head.uri.path()).filter(|target| !target.resource.is_exempt())
    else {
        return;
    };
    let is_status_conflict = response.status() == StatusCode::CONFLICT
        && head.method == Method::PUT
        && target.is_status();
    let is_judged = (response.status().is_success() || is_status_conflict)
        && matches!(&*target.subresource, "" | "status")
        && api::parameter(head.uri.query().unwrap_or_default(), "dryRun").is_none()
        && proxy.config.in_force().settings(&target.resource).mode != Mode::Off;
    if !is_judged {
        return;
    }

    let needs_no_reply = is_status_conflict || head.method == Method::DELETE;
    let (shared, link) = (Arc::clone(proxy), Arc::clone(link));
    let set_aside = move |reply: Option<ReplyBody>| {
        let bytes = OVERHEAD + reply.as_ref().map_or(0, |reply| reply.bytes.len());
        // The bodies of the write and of its lookup have been paid for, and stay so until it is judged.
        // A backlog must leave room for new writes.
        if !shared.sight.backlog.is_empty() && !shared.lookups.bodies.can_spare(0) {
            return;
        }
        if let Some(_room) = shared.lookups.objects.lend(bytes) {
            let sighting = Sighting {
                head,
                link,
                target,
                sent,
                reply,
                _room,
                _in_backlog: shared.sight.backlog.token(),
            };
            shared.sight.queue.send(Task::Judge(sighting.into())).ok();
        }
    };
    if needs_no_reply {
        return set_aside(None);
    }
    let is_compressed = lookup::is_compressed(response.headers());
    if let Some(encoding) = lookup::media_encoding(response.headers()) {
        Reply::copy_any_to(response, &proxy.lookups.objects, move |bytes| {
            set_aside(Some(ReplyBody {
                bytes,
                encoding,
                is_compressed,
            }))
        });
    }
}
