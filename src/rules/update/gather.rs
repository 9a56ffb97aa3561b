//! Gathers what a write is compared with, up to a decision.
//!
//! The stored object comes from a copy if that is safe, from the server's watch cache if that has the
//! caller's version, and else from etcd. The schema may then be asked for up to three times: as it is
//! held, again if it lacks a field, and again if the decision rests on one of its defaults. A status
//! that is to be left out has its subresource confirmed.

use std::sync::Arc;

use bytes::Bytes;

use super::plan::Plan;
use super::steps::{Freshness, Miss, Next, RecentCopy};
use super::{Awaiting, CopyUse, Update};
use crate::kube::api::Encoding;
use crate::kube::object::ObjectMeta;
use crate::kube::schema::Schemas;
use crate::rules::decision::{
    Basis, Cause, Decision, Reason, Throttled, Verdict, may_show_defaults,
};

/// What a comparison is made for.
pub(super) enum Purpose {
    /// The write is compared with the live object, and sent if that is at its version.
    Send,
    /// The write is stale. It is compared with the version that it read, and then carried to this
    /// newer one.
    RebaseOnto(Bytes),
}

impl Update {
    pub(super) fn begin(&mut self) -> Next {
        if self.put.patch.is_some() {
            return self.adopt(Plan::forward(Reason::Edit));
        }
        if let Some(refusal) = self.refuse_if_unaware() {
            return refusal;
        }
        self.start_lookups();
        if self.put.heading.target.is_status() && !self.put.heading.throttles() {
            return self.begin_status();
        }
        match self.known.copy.take() {
            Some(copy) if self.uses_schemas() => {
                self.get_schema(Freshness::Recent, Awaiting::SchemaForCopy(copy))
            }
            Some(copy) => self.decide_from_copy(copy, None),
            None if self.known.is_listening && !self.put.sent.is_unlocked() => {
                let deadline = self.deadline;
                self.ask(Next::ReadCached { deadline }, Awaiting::Cached)
            }
            None => self.read_live(),
        }
    }

    /// A status write costs no lookup unless it has quantities that were shown respelled, or gets a 409.
    fn begin_status(&mut self) -> Next {
        if !self.put.heading.has_quantities_in(&self.put.body, None) {
            return self.adopt(Plan::forward(Reason::Subresource));
        }
        let copy = self.known.copy.take().map(|copy| copy.object);
        match copy.filter(|copy| self.is_at_sent_version(copy)) {
            Some(copy) => self.on_live_for_status(Ok(copy)),
            None => self.read_live(),
        }
    }

    fn is_at_sent_version(&self, object: &[u8]) -> bool {
        ObjectMeta::read(self.put.heading.encoding, object)
            .is_ok_and(|meta| meta.version == self.put.sent.version)
    }

    fn on_live_for_status(&mut self, live: Result<Bytes, Miss>) -> Next {
        let mut plan = Plan::forward(Reason::Subresource);
        let basis = self.basis(live.unwrap_or_default(), None);
        if let Some(body) = self
            .put
            .heading
            .with_stored_spelling(&self.put.body, None, &basis)
        {
            plan.verdict.decision = Decision::Repair(body);
        }
        self.adopt(plan)
    }

    /// Whether the comparison has names to look up in a schema. Protobuf has them only by types.
    fn uses_schemas(&self) -> bool {
        let heading = &self.put.heading;
        heading.encoding == Encoding::Json
            || heading.settings.uses_types() && !self.known.types.is_empty()
    }

    fn basis(&self, stored: Bytes, schemas: Option<Arc<Schemas>>) -> Basis {
        Basis {
            stored,
            schemas,
            doubts_defaults: false,
            doubts_subresource: false,
            types: self.known.types.clone(),
            keys_beyond_type: self.known.keys_beyond_type.clone(),
            own_prefixes: self.known.own_prefixes.clone(),
            quantities: self.put.heading.quantities.clone(),
        }
    }

    fn get_schema(&mut self, freshness: Freshness, awaiting: Awaiting) -> Next {
        let deadline = self.deadline;
        self.ask(
            Next::GetSchema {
                freshness,
                deadline,
            },
            awaiting,
        )
    }

    pub(super) fn read_live(&mut self) -> Next {
        let deadline = self.deadline;
        self.ask(Next::ReadLive { deadline }, Awaiting::Live)
    }

    pub(super) fn on_schema_for_copy(
        &mut self,
        copy: RecentCopy,
        schemas: Option<Arc<Schemas>>,
    ) -> Next {
        if schemas.is_none() || fingerprint(&schemas) != copy.schema {
            return self.read_live();
        }
        self.decide_from_copy(copy, schemas)
    }

    /// A copy is used only where a lookup could not decide otherwise.
    fn decide_from_copy(&mut self, copy: RecentCopy, schemas: Option<Arc<Schemas>>) -> Next {
        let basis = self.basis(copy.object.clone(), schemas);
        let schema = basis.schema(&self.put.heading.target);
        let crd = schema.filter(|schema| schema.root.is_custom());
        let has_crd = crd.is_some();
        let has_loose_defaults =
            !copy.written && crd.is_some_and(|crd| may_show_defaults(&copy.object, crd));
        let plan = Plan::decide(&self.put, basis);
        if !plan.verdict.is_compared() {
            return self.read_live();
        }
        if has_loose_defaults || has_crd && may_read_differently(&plan.verdict) {
            return self.get_schema(Freshness::Current, Awaiting::SchemaCheck(plan));
        }
        self.copy_use = CopyUse::Used;
        self.on_settled(plan, Purpose::Send)
    }

    pub(super) fn on_schema_check(&mut self, plan: Plan, schemas: Option<Arc<Schemas>>) -> Next {
        if fingerprint(&schemas) != fingerprint(&plan.basis.schemas) {
            return self.read_live();
        }
        self.copy_use = CopyUse::Used;
        self.on_settled(plan, Purpose::Send)
    }

    /// Unlike a copy, this needs no check of the schema. When a CRD changes, the server fills a new cache:
    /// `updateCustomResourceDefinition` in
    /// <https://github.com/kubernetes/apiextensions-apiserver/blob/v0.34.1/pkg/apiserver/customresource_handler.go>.
    pub(super) fn on_cached(&mut self, result: Result<Bytes, Miss>) -> Next {
        match result {
            Ok(cached) if self.is_at_sent_version(&cached) => {
                self.copy_use = CopyUse::FromServer;
                self.compare_with(cached, Purpose::Send)
            }
            Ok(_) | Err(Miss::NotFound | Miss::Gone | Miss::Failed) => self.read_live(),
            Err(Miss::Forbidden | Miss::Timeout | Miss::Busy) => self.on_live(result),
        }
    }

    pub(super) fn on_live(&mut self, result: Result<Bytes, Miss>) -> Next {
        match result {
            // Before its first attempt, a status write wants only the spelling of its quantities.
            _ if self.put.heading.target.is_status()
                && self.attempts.is_empty()
                && !self.put.heading.throttles() =>
            {
                self.on_live_for_status(result)
            }
            Ok(live) if self.put.patch.is_some() => self.read_version(live),
            Ok(live) => self.compare_with(live, Purpose::Send),
            Err(miss) => self.adopt(Plan::forward(miss.reason())),
        }
    }

    /// Compares the write with `stored`, once the schema is there.
    pub(super) fn compare_with(&mut self, stored: Bytes, purpose: Purpose) -> Next {
        let basis = self.basis(stored, None);
        if self.uses_schemas() {
            return self.get_schema(Freshness::Recent, Awaiting::Schema { basis, purpose });
        }
        self.on_schema(basis, purpose)
    }

    pub(super) fn on_schema(&mut self, basis: Basis, purpose: Purpose) -> Next {
        let plan = Plan::decide(&self.put, basis);
        if plan.verdict.has_cause(Cause::Undeclared) {
            return self.get_schema(Freshness::NewField, Awaiting::NewerSchema { plan, purpose });
        }
        self.on_decided(plan, purpose)
    }

    pub(super) fn on_newer_schema(
        &mut self,
        mut plan: Plan,
        schemas: Option<Arc<Schemas>>,
        purpose: Purpose,
    ) -> Next {
        if schemas.is_some() && fingerprint(&schemas) != fingerprint(&plan.basis.schemas) {
            plan = Plan::decide(
                &self.put,
                Basis {
                    schemas,
                    ..plan.basis
                },
            );
        }
        self.on_decided(plan, purpose)
    }

    fn on_decided(&mut self, plan: Plan, purpose: Purpose) -> Next {
        if plan.verdict.rests_on_default() {
            return self.get_schema(
                Freshness::Current,
                Awaiting::CurrentDefaults { plan, purpose },
            );
        }
        self.on_settled(plan, purpose)
    }

    /// Decides again if the CRD has changed. If that cannot be told, no default is relied on.
    pub(super) fn on_current_defaults(
        &mut self,
        mut plan: Plan,
        schemas: Option<Arc<Schemas>>,
        purpose: Purpose,
    ) -> Next {
        if fingerprint(&schemas) != fingerprint(&plan.basis.schemas) {
            let mut basis = plan.basis;
            match schemas {
                Some(_) => basis.schemas = schemas,
                None => basis.doubts_defaults = true,
            }
            plan = Plan::decide(&self.put, basis);
        }
        self.on_settled(plan, purpose)
    }

    /// Goes on with a plan that no further schema can change.
    fn on_settled(&mut self, plan: Plan, purpose: Purpose) -> Next {
        // The published schema lags behind a CRD's change. The handler that takes the write does not.
        if plan.verdict.rests_on_subresource() {
            let deadline = self.deadline;
            return self.ask(
                Next::ReadStatus { deadline },
                Awaiting::Subresource { plan, purpose },
            );
        }
        self.on_final(plan, purpose)
    }

    /// Unless the subresource has answered, the status is sent, and the server stores it or not.
    pub(super) fn on_subresource(
        &mut self,
        mut plan: Plan,
        is_there: bool,
        purpose: Purpose,
    ) -> Next {
        if !is_there {
            plan.basis.doubts_subresource = true;
            plan = Plan::decide(&self.put, plan.basis);
        }
        self.on_final(plan, purpose)
    }

    fn on_final(&mut self, mut plan: Plan, purpose: Purpose) -> Next {
        let write = self.put.write();
        if self.put.heading.throttles() {
            self.throttled = Throttled::among(plan.verdict.meant(), &write.settings.throttle);
        }
        let is_held = self.throttled == Throttled::All && self.known.is_throttled;
        if is_held {
            plan.verdict.hold_back(write, &plan.basis);
        }

        match purpose {
            Purpose::RebaseOnto(live) => self.start_rebase(plan, live),
            Purpose::Send if plan.verdict.reason == Reason::Stale => self.on_stale(plan),
            Purpose::Send if is_held => self.adopt(plan),
            // It was compared only for the throttle's sake.
            Purpose::Send if write.target.is_status() && self.attempts.is_empty() => {
                self.on_live_for_status(Ok(plan.basis.stored))
            }
            // A status write is compared only after its 409. If it is not stale, that 409 stands.
            Purpose::Send if self.put.heading.target.is_status() => Next::Finish,
            Purpose::Send => self.adopt(plan),
        }
    }
}

fn fingerprint(schemas: &Option<Arc<Schemas>>) -> Option<u64> {
    schemas.as_ref().map(|schemas| schemas.fingerprint)
}

/// Whether the verdict could rest on a CRD that has changed since the copy was made.
///
/// A new CRD changes how an object reads by defaulting and pruning, which adds and removes fields.
fn may_read_differently(verdict: &Verdict) -> bool {
    if verdict.rests_on_default() {
        return true;
    }
    // All of the copy is in etcd, so a patch stores what the PUT would.
    if matches!(verdict.decision, Decision::Patch(_)) {
        return false;
    }
    // A repair passes an empty value on, and then stores there what the PUT would.
    let is_repair = matches!(verdict.decision, Decision::Repair(_));
    verdict.differences.iter().any(|difference| {
        let is_passed_on =
            is_repair && difference.cause == Cause::EmptyAppears && !difference.withheld;
        difference.cause.comes_or_goes() && !is_passed_on
    })
}
