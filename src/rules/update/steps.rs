//! What an update asks for, and what it is told.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::kube::patch_kind::PatchKind;
use crate::kube::schema::Schemas;
use crate::rules::decision::{OwedWake, Reason};

/// The policy for one write, as a state machine.
pub(crate) trait Policy: Send + 'static {
    /// Takes in the answer to the last request, and says what to do next. `now` is the time since
    /// the write arrived.
    fn handle(&mut self, event: Event, now: Duration) -> Next;

    /// About how many bytes [`Self::handle`] has to go through for this event.
    fn workload(&self, event: &Event) -> usize;
}

/// Deadlines count from the request's arrival.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Next {
    /// Answered by [`Event::Live`].
    ReadLive { deadline: Duration },
    /// The same from the server's watch cache, which may lag.
    ReadCached { deadline: Duration },
    /// The live object, through the status subresource.
    ReadStatus { deadline: Duration },
    /// A list that holds the object as it was at `version`. Answered by [`Event::Version`].
    ReadVersion { version: String, deadline: Duration },
    /// Answered by [`Event::History`].
    ReadHistory { span: Span, deadline: Duration },
    /// Answered by [`Event::Schema`].
    GetSchema {
        freshness: Freshness,
        deadline: Duration,
    },
    /// What a patch would store. Answered by [`Event::Tried`].
    DryRun {
        kind: PatchKind,
        body: Bytes,
        deadline: Duration,
    },
    /// Answered by [`Event::Replied`], [`Event::Unanswered`] or [`Event::NoRoomForWake`].
    Send(Form),
    /// Answered by [`Event::Waited`].
    Wait(Duration),
    /// The caller gets the result of the last send.
    Finish,
}

#[derive(Debug, Clone)]
pub(crate) enum Event {
    Begin,
    Live(Result<Bytes, Miss>),
    Version(Result<Bytes, Miss>),
    /// Oldest first.
    History(Result<Vec<Bytes>, Miss>),
    Schema(Option<Arc<Schemas>>),
    /// The dry run's result, or its status if it was refused.
    Tried(Result<Bytes, Option<u16>>),
    Replied(u16),
    /// The write got no reply, and may or may not have been applied.
    Unanswered,
    /// The write was not sent, since its wake could not be remembered.
    NoRoomForWake,
    Waited,
    /// Handling the last event did not finish.
    Panicked,
}

/// The versions of an object that follow one, at least as far as another, and any that have come
/// since.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) after: String,
    pub(crate) until: String,
    /// Whether `until` is known not to be the newest.
    pub(crate) is_outdated: bool,
}

/// One way of making the caller's write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Form {
    pub(crate) kind: FormKind,
    pub(crate) body: Bytes,
    /// Set if the event of this write is to wake its caller.
    pub(crate) wake: Option<OwedWake>,
}

/// Each has the caller's own verb, but for the two patches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FormKind {
    Original,
    Repair,
    Patch,
    /// The stored object with the patch applied.
    StoredObject,
    /// The original, at the older version that its caller really read. The server refuses this.
    AtReadVersion,
    /// What a caller's own patch would store, with others' entries put back.
    JsonPatch,
}

/// How new a schema has to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freshness {
    /// One that was current within the last 25 s, or else the last that could be had.
    Recent,
    /// A field is unknown, and may have just been added. Callers can cause this at will, so it is
    /// rate-limited.
    NewField,
    /// One that is current now, or none.
    Current,
}

/// Why a lookup gave nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub(crate) enum Miss {
    NotFound,
    /// The version has been compacted, or is too old to watch from.
    Gone,
    Forbidden,
    Timeout,
    /// There was no memory for the reply.
    Busy,
    Failed,
}

impl Miss {
    pub(crate) fn of_status(status: u16) -> Self {
        match status {
            403 => Self::Forbidden,
            404 => Self::NotFound,
            410 => Self::Gone,
            _ => Self::Failed,
        }
    }

    pub(super) fn reason(self) -> Reason {
        match self {
            Self::NotFound => Reason::NotFound,
            Self::Forbidden => Reason::LookupForbidden,
            Self::Timeout => Reason::LookupTimeout,
            Self::Busy => Reason::Busy,
            Self::Gone | Self::Failed => Reason::LookupFailed,
        }
    }
}

/// An object that putpatch has just relayed.
#[derive(Debug, Clone)]
pub(crate) struct RecentCopy {
    pub(crate) object: Bytes,
    /// The fingerprint of the schema that was current: under another, the same version may read
    /// differently.
    pub(crate) schema: Option<u64>,
    /// Whether it is the reply to a write, or its event. Then all of it is in etcd, whereas a read
    /// may add defaults, which can change.
    pub(crate) written: bool,
}
