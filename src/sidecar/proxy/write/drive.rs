//! The loop that does what the policy for a PUT or a PATCH asks for, and hands it each result.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hyper::Response;
use hyper::http::request::Parts;
use tokio::time::{Instant, sleep};

use super::send::send;
use crate::client::upstream::{Lane, Payload};
use crate::rules::update::{Event, Heading, Next, Policy};
use crate::sidecar::lookup::{Allowance, Caller, History, Subject};
use crate::sidecar::proxy::sight::Sent;
use crate::sidecar::proxy::wake::NoRoom;
use crate::sidecar::proxy::{Proxy, Refusal, Reply};
use crate::sidecar::type_sources::Peer;
use crate::sync::{compute, lock};

/// What the steps of one write share.
#[derive(Clone, Copy)]
pub(super) struct Driver<'a> {
    pub(super) proxy: &'a Arc<Proxy>,
    pub(super) peer: &'a Peer,
    pub(super) head: &'a Parts,
    /// The policy's deadlines count from here.
    pub(super) arrived: Instant,
}

impl Driver<'_> {
    pub(super) fn subject<'a>(
        &'a self,
        heading: &'a Heading,
        allowance: &'a Allowance,
    ) -> Subject<'a> {
        Subject {
            caller: Caller::of(&self.head.headers),
            target: &heading.target,
            encoding: heading.encoding,
            allowance,
        }
    }

    /// Sends a write as it came, with no lookup.
    pub(super) async fn pass(self, payload: Payload) -> Result<Response<Reply>, Refusal> {
        let body = if payload.unread.is_none() {
            payload.read.clone()
        } else {
            Bytes::new()
        };
        let mut response = self.proxy.relay(self.head, payload, Lane::Request).await?;
        response.extensions_mut().insert(Sent {
            body,
            ..Sent::default()
        });
        Ok(response)
    }

    /// Runs a policy to its end, and gives the result of the last form that was sent.
    pub(super) async fn run(
        self,
        policy: &Arc<Mutex<impl Policy>>,
        heading: &Heading,
        subject: Subject<'_>,
    ) -> Result<Response<Reply>, Refusal> {
        let Self { proxy, arrived, .. } = self;
        let lookups = &proxy.lookups;
        // The watch that a rebase has opened, which serves its later attempts too.
        let mut history: Option<History> = None;
        // A policy sends at least once before it finishes.
        let mut last_reply = Err(Refusal::BrokenBody);
        let mut event = Event::Begin;
        loop {
            event = match self.handle(policy, event).await {
                Next::ReadLive { deadline } => {
                    Event::Live(lookups.live(subject, arrived + deadline).await)
                }
                Next::ReadCached { deadline } => {
                    Event::Live(lookups.cached(subject, arrived + deadline).await)
                }
                Next::ReadStatus { deadline } => {
                    Event::Live(lookups.status(subject, arrived + deadline).await)
                }
                Next::ReadVersion { version, deadline } => {
                    Event::Version(lookups.version(subject, &version, arrived + deadline).await)
                }
                Next::ReadHistory { span, deadline } => {
                    let versions =
                        lookups.history(subject, &mut history, &span, arrived + deadline);
                    Event::History(versions.await)
                }
                Next::GetSchema {
                    freshness,
                    deadline,
                } => {
                    let Subject { caller, target, .. } = subject;
                    let schemas = lookups.schema(caller, target, freshness, arrived + deadline);
                    Event::Schema(schemas.await)
                }
                Next::DryRun {
                    kind,
                    body,
                    deadline,
                } => {
                    let result = lookups.dry_run(subject, heading, kind, body, arrived + deadline);
                    Event::Tried(result.await)
                }
                Next::Send(form) => match send(self, &heading.target.resource, form).await {
                    Ok(result) => {
                        last_reply = result;
                        let status = last_reply.as_ref().map(|reply| reply.status().as_u16());
                        status.map_or(Event::Unanswered, Event::Replied)
                    }
                    Err(NoRoom) => Event::NoRoomForWake,
                },
                Next::Wait(pause) => {
                    sleep(pause).await;
                    Event::Waited
                }
                Next::Finish => return last_reply,
            };
        }
    }

    /// As [`Policy::handle`], but on another thread if there is much to do, and safe from a panic.
    async fn handle(self, policy: &Arc<Mutex<impl Policy>>, event: Event) -> Next {
        let now = self.arrived.elapsed();
        let workload = lock(policy).workload(&event);
        let shared = Arc::clone(policy);
        let next = compute(workload, move || lock(&shared).handle(event, now)).await;
        next.unwrap_or_else(|| lock(policy).handle(Event::Panicked, now))
    }
}
