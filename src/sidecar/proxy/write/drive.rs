//! The loop that does what an update asks for, and hands it each result.

use std::sync::Arc;

use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use tokio::time::{Instant, sleep};

use super::after;
use super::counted::{SharedUpdate, Writer};
use super::send::{Waking, head_for, send};
use crate::rules::config::Mode;
use crate::rules::update::{Event, Next, Put};
use crate::sidecar::lookup::{Caller, History, Subject};
use crate::sidecar::proxy::wake::NoRoom;
use crate::sidecar::proxy::{Proxy, Refusal, Reply};

/// Runs a PUT's update to its end, and gives the reply to the last form that was sent.
pub(super) async fn drive(
    proxy: &Arc<Proxy>,
    head: &Parts,
    put: Put,
    writer: Writer,
    arrived: Instant,
) -> Result<Response<Reply>, Refusal> {
    let target = put.heading.target.clone();
    let mode = put.heading.settings.mode;
    let principal = writer.principal;
    let is_go = writer.is_go;
    // The stored object is usually a little larger than the body.
    let allowance = proxy
        .lookups
        .objects
        .allowance(put.body.len() + put.body.len() / 8);
    let subject = Subject {
        caller: Caller::of(&head.headers),
        target: &target,
        encoding: put.heading.encoding,
        allowance: &allowance,
    };
    let update = SharedUpdate::start(proxy, subject, put, writer);
    let mut driver = Driver {
        proxy,
        head,
        subject,
        is_go,
        arrived,
        history: None,
        last_reply: None,
    };

    let mut event = Some(Event::Begin);
    while let Some(current) = event {
        let next = update.handle(current, arrived.elapsed()).await;
        driver.is_go |= update.get().is_typed();
        event = driver.carry_out(next).await;
    }
    // An update sends at least once before it finishes.
    let mut response = driver.last_reply.unwrap_or(Err(Refusal::BrokenBody))?;

    let update = update.get();
    proxy
        .unseen
        .follow(principal, &target, update.guard_change(), &mut response);
    after::check_spelling(
        proxy,
        &target.resource,
        update.kept_spellings(),
        &mut response,
    );
    if let Some(before) = update.before_write() {
        after::check_ownership(proxy, before, mode, &mut response);
    }
    let may_update = response.status().is_success() || response.status() == StatusCode::CONFLICT;
    if mode == Mode::Observe && may_update {
        proxy.lookups.review_access(subject);
    }
    Ok(response)
}

/// What the steps of one update share.
struct Driver<'a> {
    proxy: &'a Proxy,
    head: &'a Parts,
    subject: Subject<'a>,
    /// See [`Waking::is_go`].
    is_go: bool,
    /// The update's deadlines count from here.
    arrived: Instant,
    /// The watch that a rebase has opened, which serves its later attempts too.
    history: Option<History>,
    last_reply: Option<Result<Response<Reply>, Refusal>>,
}

impl Driver<'_> {
    /// Does one step, and gives its result. `None` once the update has finished.
    async fn carry_out(&mut self, next: Next) -> Option<Event> {
        let lookups = &self.proxy.lookups;
        let subject = self.subject;
        let arrived = self.arrived;
        Some(match next {
            Next::ReadLive { deadline } => {
                Event::Live(lookups.live(subject, arrived + deadline).await)
            }
            Next::ReadVersion { version, deadline } => {
                Event::Version(lookups.version(subject, &version, arrived + deadline).await)
            }
            Next::ReadHistory { span, deadline } => {
                let versions =
                    lookups.history(subject, &mut self.history, &span, arrived + deadline);
                Event::History(versions.await)
            }
            Next::GetSchema {
                freshness,
                deadline,
            } => Event::Schema(
                lookups
                    .schema(
                        subject.caller,
                        subject.target,
                        freshness,
                        arrived + deadline,
                    )
                    .await,
            ),
            Next::Send(form) => {
                let head = head_for(&form, self.head);
                let waking = Waking {
                    wake: form.wake,
                    resource: &subject.target.resource,
                    is_go: self.is_go,
                };
                match send(self.proxy, &head, form.body, waking).await {
                    Ok(result) => match self.last_reply.insert(result) {
                        Ok(response) => Event::Replied(response.status().as_u16()),
                        Err(_) => Event::Unanswered,
                    },
                    Err(NoRoom) => Event::NoRoomForWake,
                }
            }
            Next::Wait(pause) => {
                sleep(pause).await;
                Event::Waited
            }
            Next::Finish => return None,
        })
    }
}
