//! Gathers what a write is compared with, up to a decision.

use std::sync::Arc;

use bytes::Bytes;

use super::plan::Plan;
use super::steps::{Freshness, Miss, Next, RecentCopy};
use super::{Awaiting, CopyUse, Update};
use crate::api::Encoding;
use crate::decision::{Basis, Cause, Class, Decision, Reason, Verdict, may_show_defaults};
use crate::schema::Schemas;

impl Update {
    pub(super) fn begin(&mut self) -> Next {
        if let Some(refusal) = self.refuse_if_unaware() {
            return refusal;
        }
        // A status write costs no lookup unless it gets a 409.
        if self.put.heading.target.is_status() {
            return self.adopt(Plan::forward(Reason::Subresource));
        }
        self.start_lookups();
        match self.known.copy.take() {
            Some(copy) if self.uses_schemas() => {
                self.get_schema(Freshness::Recent, Awaiting::SchemaForCopy(copy))
            }
            Some(copy) => self.decide_from_copy(copy, None),
            None => self.read_live(),
        }
    }

    pub(super) fn uses_schemas(&self) -> bool {
        let heading = &self.put.heading;
        heading.encoding == Encoding::Json
            || heading.settings.uses_types() && !self.known.types.is_empty()
    }

    fn basis(&self, stored: Bytes, schemas: Option<Arc<Schemas>>) -> Basis {
        Basis {
            stored,
            schemas,
            doubts_defaults: false,
            types: self.known.types.clone(),
            keys_beyond_type: self.known.keys_beyond_type.clone(),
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
        self.adopt(plan)
    }

    pub(super) fn on_schema_check(&mut self, plan: Plan, schemas: Option<Arc<Schemas>>) -> Next {
        if fingerprint(&schemas) != fingerprint(&plan.basis.schemas) {
            return self.read_live();
        }
        self.copy_use = CopyUse::Used;
        self.adopt(plan)
    }

    pub(super) fn on_live(&mut self, result: Result<Bytes, Miss>) -> Next {
        match result {
            Ok(live) => self.compare_with(live, None),
            Err(miss) => self.adopt(Plan::forward(miss.reason())),
        }
    }

    /// `live` is set if `stored` is an older version.
    pub(super) fn compare_with(&mut self, stored: Bytes, live: Option<Bytes>) -> Next {
        let basis = self.basis(stored, None);
        if self.uses_schemas() {
            return self.get_schema(Freshness::Recent, Awaiting::Schema { basis, live });
        }
        self.on_schema(basis, live)
    }

    pub(super) fn on_schema(&mut self, basis: Basis, live: Option<Bytes>) -> Next {
        let plan = Plan::decide(&self.put, basis);
        let mut causes = plan
            .verdict
            .differences
            .iter()
            .map(|difference| difference.cause);
        if causes.any(|cause| cause == Cause::Undeclared) {
            return self.get_schema(Freshness::NewField, Awaiting::NewerSchema { plan, live });
        }
        self.on_decided(plan, live)
    }

    pub(super) fn on_newer_schema(
        &mut self,
        mut plan: Plan,
        schemas: Option<Arc<Schemas>>,
        live: Option<Bytes>,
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
        self.on_decided(plan, live)
    }

    fn on_decided(&mut self, plan: Plan, live: Option<Bytes>) -> Next {
        if plan.verdict.rests_on_default() {
            return self.get_schema(Freshness::Current, Awaiting::CurrentDefaults { plan, live });
        }
        self.on_settled(plan, live)
    }

    pub(super) fn on_current_defaults(
        &mut self,
        mut plan: Plan,
        schemas: Option<Arc<Schemas>>,
        live: Option<Bytes>,
    ) -> Next {
        if fingerprint(&schemas) != fingerprint(&plan.basis.schemas) {
            let mut basis = plan.basis;
            match schemas {
                Some(_) => basis.schemas = schemas,
                None => basis.doubts_defaults = true,
            }
            plan = Plan::decide(&self.put, basis);
        }
        self.on_settled(plan, live)
    }

    fn on_settled(&mut self, plan: Plan, live: Option<Bytes>) -> Next {
        match live {
            Some(live) => {
                self.plan = Some(plan);
                self.rebase_onto(live)
            }
            None if plan.verdict.reason == Reason::Stale => self.on_stale(plan),
            None if self.put.heading.target.is_status() => Next::Finish,
            None => self.adopt(plan),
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
    verdict
        .differences
        .iter()
        .any(|difference| comes_or_goes(difference.cause))
}

fn comes_or_goes(cause: Cause) -> bool {
    cause.class() == Class::Empty
        || cause.is_by_type()
        || matches!(
            cause,
            Cause::Added
                | Cause::FillsDefaults
                | Cause::Removed
                | Cause::Withdrawn
                | Cause::Undeclared
        )
}
