//! Does for a PUT what its [`Update`] says, and has it counted once, however it ends.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, USER_AGENT};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};
use tokio::time::{Instant, sleep};

use super::inspect::{Inspection, inspect};
use super::wake::Audience;
use super::{Proxy, Refusal, Reply, after_write};
use crate::api::{MERGE_PATCH, Resource, Target};
use crate::config::Mode;
use crate::copies::Key;
use crate::decision::{Reason, can_be_woken};
use crate::go_types::Programs;
use crate::lookup::{self, Caller, Principal, Subject};
use crate::sync::{compute, lock};
use crate::telemetry::Telemetry;
use crate::type_sources::Peer;
use crate::update::{
    Circumstances, CopyUse, Event, Form, FormKind, Next, Put, Summary, Unseen, Update,
};
use crate::upstream::Lane;

pub(super) async fn put(
    proxy: &Arc<Proxy>,
    peer: &Peer,
    head: Parts,
    body: Incoming,
) -> Result<Response<Reply>, Refusal> {
    let arrived = Instant::now();
    let target = Target::parse(head.uri.path());
    let resource = target.as_ref().map(|target| target.resource.clone());
    let settings = proxy
        .config
        .settings(resource.as_ref().unwrap_or(&Resource::default()));
    let mut uninspected = Uninspected {
        telemetry: &proxy.telemetry,
        summary: Some(Summary::forwarded(
            resource.as_ref(),
            settings.mode,
            Reason::Incomplete,
        )),
    };

    let is_status = target.as_ref().is_some_and(Target::is_status);
    uninspected.note(|summary| summary.is_status = is_status);
    let is_to_an_object = target
        .as_ref()
        .is_some_and(|target| target.subresource.is_empty());
    let has_rules = is_to_an_object && !settings.ignore.is_empty();
    uninspected.note(|summary| summary.bypasses_ignore = has_rules);

    let principal = Principal::of(&head.headers);
    let unseen = target
        .as_ref()
        .and_then(|target| proxy.unseen.get(principal, target));

    let mut response = match inspect(proxy, &head, body, target, settings, unseen.is_some()).await?
    {
        Inspection::Forward(reason, body) => {
            uninspected.note(|summary| summary.reason = reason);
            let response = proxy.relay(&head, body, Lane::Request).await?;
            uninspected.note(|summary| summary.status = Some(response.status().as_u16()));
            response
        }
        Inspection::Put(put) => {
            let mut types = Programs::default();
            if put.heading.settings.uses_types() {
                let deadline = arrived + put.heading.patience(proxy.lookup_timeout) / 2;
                types = proxy.types.of(peer, deadline).await;
            }
            // From here on, the update has the summary.
            uninspected.summary = None;
            let writer = Writer {
                principal,
                types,
                unseen,
            };
            update(proxy, &head, *put, writer, arrived).await?
        }
    };
    proxy.keep_copy(&head, &mut response);
    Ok(response)
}

/// Counts a PUT that never became an update, also when its caller goes away half-way.
struct Uninspected<'a> {
    telemetry: &'a Telemetry,
    summary: Option<Summary<'a>>,
}

impl<'a> Uninspected<'a> {
    fn note(&mut self, change: impl FnOnce(&mut Summary<'a>)) {
        if let Some(summary) = &mut self.summary {
            change(summary);
        }
    }
}

impl Drop for Uninspected<'_> {
    fn drop(&mut self) {
        if let Some(summary) = &self.summary {
            self.telemetry.record(summary);
        }
    }
}

/// What is known of a PUT's caller.
struct Writer {
    principal: Principal,
    types: Programs,
    unseen: Option<Arc<Unseen>>,
}

async fn update(
    proxy: &Arc<Proxy>,
    head: &Parts,
    put: Put,
    writer: Writer,
    arrived: Instant,
) -> Result<Response<Reply>, Refusal> {
    let target = put.heading.target.clone();
    let mode = put.heading.settings.mode;
    let lookups = &proxy.lookups;
    // The stored object is usually a little larger than the body.
    let allowance = lookups
        .objects
        .allowance(put.body.len() + put.body.len() / 8);
    let subject = Subject {
        caller: Caller::of(&head.headers),
        target: &target,
        encoding: put.heading.encoding,
        allowance: &allowance,
    };
    let run = SharedUpdate::start(proxy, subject, put, writer);

    let mut event = Event::Begin;
    let mut watch = None;
    // An update sends at least once before it finishes.
    let mut last_result = Err(Refusal::BrokenBody);
    loop {
        event = match run.handle(event, arrived.elapsed()).await {
            Next::ReadLive { deadline } => {
                Event::Live(lookups.live(subject, arrived + deadline).await)
            }
            Next::ReadVersion { version, deadline } => {
                Event::Version(lookups.version(subject, &version, arrived + deadline).await)
            }
            Next::ReadHistory { span, deadline } => Event::History(
                lookups
                    .history(subject, &mut watch, &span, arrived + deadline)
                    .await,
            ),
            Next::GetSchema {
                freshness,
                deadline,
            } => Event::Schema(lookups.schema(subject, freshness, arrived + deadline).await),
            Next::Send(form) => {
                let audience = (run.principal, target.resource.clone());
                last_result = send_and_wake(proxy, head, form, &audience).await;
                match &last_result {
                    Ok(response) => Event::Replied(response.status().as_u16()),
                    Err(_) => Event::Unanswered,
                }
            }
            Next::Wait(pause) => {
                sleep(pause).await;
                Event::Waited
            }
            Next::Finish => break,
        };
    }

    let mut response = last_result?;
    let sequel = lock(&run.update).sequel();
    proxy
        .unseen
        .follow(run.principal, &target, sequel, &mut response);
    let kept = lock(&run.update).kept_spellings();
    after_write::check_spelling(proxy, &target.resource, kept, &mut response);
    let before = lock(&run.update).before_write();
    if let Some(before) = before {
        after_write::check_ownership(proxy, before, mode, &mut response);
    }
    let may_update = response.status().is_success() || response.status() == StatusCode::CONFLICT;
    if mode == Mode::Observe && may_update {
        lookups.review_access(subject);
    }
    Ok(response)
}

/// Sends one form of the write. If that is to wake its caller, its event is expected first.
async fn send_and_wake(
    proxy: &Proxy,
    head: &Parts,
    mut form: Form,
    audience: &Audience,
) -> Result<Response<Reply>, Refusal> {
    let Some(write) = form.wake.take() else {
        return send(proxy, head, form).await;
    };
    let agent = head.headers.get(USER_AGENT).map(|agent| agent.as_bytes());
    if !can_be_woken(agent.unwrap_or_default()) {
        let response = send(proxy, head, form).await?;
        if response.status().is_success() {
            proxy.telemetry.did_not_wake(&audience.1);
        }
        return Ok(response);
    }
    let expected = proxy.wakes.expect(audience, write);
    let mut response = send(proxy, head, form).await?;
    let Some(expected) = expected else {
        return Ok(response);
    };
    if response.status().is_client_error() {
        proxy.wakes.withdraw(audience, &expected);
    } else if let Some(encoding) = lookup::encoding(response.headers()) {
        Reply::copy_to(&mut response, move |reply| {
            expected.see_reply(encoding, &reply)
        });
    }
    Ok(response)
}

/// The caller's request, with its query and headers, around another method and body.
async fn send(proxy: &Proxy, head: &Parts, form: Form) -> Result<Response<Reply>, Refusal> {
    let mut head = head.clone();
    if form.kind == FormKind::Patch {
        head.method = Method::PATCH;
        head.headers
            .insert(CONTENT_TYPE, HeaderValue::from_static(MERGE_PATCH));
    }
    head.headers.insert(CONTENT_LENGTH, form.body.len().into());
    proxy.relay(&head, form.body.into(), Lane::Request).await
}

/// An update, shared with the thread that works on large objects. Its last owner reads its summary.
struct SharedUpdate {
    proxy: Arc<Proxy>,
    key: Key,
    principal: Principal,
    update: Mutex<Update>,
}

impl SharedUpdate {
    fn start(proxy: &Arc<Proxy>, subject: Subject<'_>, put: Put, writer: Writer) -> Arc<Self> {
        let key = Key {
            caller: subject.caller.identity,
            target: subject.target.clone(),
            encoding: subject.encoding,
        };
        let known = Circumstances {
            lookup_timeout: proxy.lookup_timeout,
            copy: proxy.lookups.copies.get(&key),
            may_not_patch: proxy
                .lookups
                .permissions
                .may_not_patch(key.caller, &key.target),
            types: writer.types,
            unseen: writer.unseen,
            keys_beyond_type: proxy
                .types
                .other_builds
                .keys(writer.principal, &key.target.resource),
            seed: fastrand::u64(..),
        };
        Arc::new(Self {
            proxy: Arc::clone(proxy),
            key,
            principal: writer.principal,
            update: Mutex::new(Update::new(put, known)),
        })
    }

    async fn handle(self: &Arc<Self>, event: Event, now: Duration) -> Next {
        let workload = lock(&self.update).workload(&event);
        let run = Arc::clone(self);
        match compute(workload, move || lock(&run.update).handle(event, now)).await {
            Some(next) => next,
            None => lock(&self.update).handle(Event::Panicked, now),
        }
    }
}

impl Drop for SharedUpdate {
    fn drop(&mut self) {
        let update = lock(&self.update);
        let summary = update.summary();
        self.proxy.telemetry.record(&summary);

        let Some(inspected) = summary.inspected else {
            return;
        };
        let keys = &inspected.verdict.keys_beyond_type;
        if !keys.is_empty() {
            self.proxy
                .types
                .other_builds
                .note(self.principal, &self.key.target.resource, keys);
        }
        let lookups = &self.proxy.lookups;
        if inspected.copy_use == CopyUse::Outdated {
            lookups.copies.forget(&self.key);
        }
        if inspected.may_patch == Some(false) {
            lookups
                .permissions
                .note_patch_forbidden(self.key.caller, &self.key.target);
        }
    }
}
