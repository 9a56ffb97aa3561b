//! A PUT's way through the proxy. Each is counted once, however it ends.

use std::sync::{Arc, Mutex};

use hyper::body::Incoming;
use hyper::{Response, StatusCode};

use super::after;
use super::counted::{CountedUpdate, Uninspected};
use super::drive::Driver;
use super::inspect::{self, Inspection, inspect};
use crate::kube::api::{Resource, Target};
use crate::kube::go_types::Programs;
use crate::kube::quantities::Quantities;
use crate::rules::config::Mode;
use crate::rules::update::Put;
use crate::sidecar::lookup::Principal;
use crate::sidecar::proxy::sight::Sent;
use crate::sidecar::proxy::{Refusal, Reply};
use crate::sync::lock;

pub(super) async fn put(
    driver: Driver<'_>,
    body: Incoming,
    quantities: Option<Arc<Quantities>>,
) -> Result<Response<Reply>, Refusal> {
    let Driver { proxy, head, .. } = driver;
    let target = Target::parse(head.uri.path());
    let config = proxy.config.in_force();
    let settings = match &target {
        Some(target) => config.settings(&target.resource),
        None => config.settings(&Resource::default()),
    };
    let principal = Principal::of(&head.headers);
    let unseen = target
        .as_ref()
        .and_then(|target| proxy.unseen.get(principal, target));
    let mut uninspected = Uninspected::new(&proxy.telemetry, target.as_ref(), &settings);

    let heading = inspect::heading(head, target.clone(), settings, unseen.is_some(), quantities);
    match inspect(proxy, head, body, heading).await? {
        Inspection::Forward(reason, body) => {
            uninspected.set_reason(reason);
            let response = driver.pass(body).await?;
            uninspected.set_status(response.status());
            Ok(response)
        }
        Inspection::Put(put) => {
            let types = types_of(driver, &put).await;
            uninspected.hand_over();
            update(driver, *put, principal, types).await
        }
    }
}

/// Runs a PUT's update to its end, and looks at the reply to the last form that was sent.
pub(super) async fn update(
    driver: Driver<'_>,
    put: Put,
    principal: Principal,
    types: Programs,
) -> Result<Response<Reply>, Refusal> {
    let proxy = driver.proxy;
    let (heading, body) = (Arc::clone(&put.heading), put.body.clone());
    let (target, mode) = (&heading.target, heading.settings.mode);
    // The stored object is usually a little larger than the body.
    let allowance = proxy.lookups.objects.allowance(put.body.len() * 9 / 8);
    let subject = driver.subject(&heading, &allowance);
    let counted = CountedUpdate::start(proxy, subject, put, principal, types);
    let counted = Arc::new(Mutex::new(counted));
    let mut response = driver.run(&counted, &heading, subject).await?;

    let update = &lock(&counted).update;
    if update.stores_throttled() {
        proxy.throttle.start(target);
    }
    let change = update.guard_change();
    proxy
        .unseen
        .follow(principal, target, change, &mut response);
    let spellings = update.kept_spellings();
    after::check_spelling(proxy, &target.resource, spellings, &mut response);
    let summary = update.summary();
    response.extensions_mut().insert(Sent {
        body,
        was_compared: summary
            .inspected
            .is_some_and(|write| write.verdict.is_compared()),
        before: update
            .before_write()
            .filter(|before| !before.basis.stored.is_empty())
            .map(Arc::new),
    });
    let may_update = response.status().is_success() || response.status() == StatusCode::CONFLICT;
    if mode == Mode::Observe && may_update {
        proxy.lookups.review_access(subject);
    }
    Ok(response)
}

/// The caller's Go types. Waiting for them may take half of the time that the lookups have.
async fn types_of(driver: Driver<'_>, put: &Put) -> Programs {
    if !put.heading.settings.uses_types() {
        return Programs::default();
    }
    let deadline = driver.arrived + put.heading.patience(driver.proxy.lookup_timeout) / 2;
    driver.proxy.types.of(driver.peer, deadline).await
}
