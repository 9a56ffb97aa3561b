//! Counts and logs one PUT, from its summary.

use std::collections::BTreeSet;

use super::Telemetry;
use super::page::Page;
use crate::kube::api::Resource;
use crate::report::Permission;
use crate::rules::config::Mode;
use crate::rules::decision::{Action, Cause, Class, Reason};
use crate::rules::update::{CopyUse, Inspected, PatchOutcome, Summary};
use crate::sync::lock;

/// The label for resources that the server has not shown to exist, and for those past the limit.
const OTHER: &str = "other.other";
const PATHS_IN_LOG: usize = 10;
const CONFLICT: u16 = 409;

impl Telemetry {
    pub(crate) fn record(&self, summary: &Summary<'_>) {
        if summary.is_patch {
            return self.record_finalizer_patch(summary);
        }
        if let Some(write) = &summary.inspected {
            if matches!(write.copy_use, CopyUse::Used | CopyUse::Outdated) {
                self.metrics.saved_lookup();
            }
            if let Some(allowed) = write.may_patch {
                self.permission(&write.object.resource, Permission::Patch, allowed);
            }
        }
        self.count(summary);
        log(summary);
    }

    /// One that was not stale is a patch like any other.
    fn record_finalizer_patch(&self, summary: &Summary<'_>) {
        let is_absorbed = is_absorbed(summary);
        let Some(resource) = summary
            .resource
            .filter(|_| is_absorbed || summary.status == Some(CONFLICT))
        else {
            return;
        };
        if let Some(page) = lock(&self.ledger).page(resource, true) {
            let (patch, conflict) = if is_absorbed {
                (PatchOutcome::Rebased, "absorbed")
            } else {
                (PatchOutcome::Passed, "returned")
            };
            let mode = summary.mode.into_str();
            self.metrics
                .patches
                .inc(resource, &[patch.into_str(), mode]);
            self.metrics.conflicts.inc(resource, &[conflict, mode]);
            if !is_absorbed {
                page.add_conflict(summary);
            }
        }
    }

    fn count(&self, summary: &Summary<'_>) {
        let mut ledger = lock(&self.ledger);
        let page = summary
            .resource
            .and_then(|resource| ledger.page(resource, shows_resource_exists(summary)));
        let Some((resource, page)) = summary.resource.zip(page) else {
            return self.count_update(&OTHER.into(), summary);
        };
        self.count_update(resource, summary);
        if page.writes.is_empty() {
            self.warn_of_near_misses(resource);
        }
        *page
            .writes
            .entry((summary.action, summary.reason, summary.mode))
            .or_default() += 1;

        if summary
            .inspected
            .as_ref()
            .is_some_and(|write| write.dry_run)
        {
            return;
        }
        if summary.status == Some(CONFLICT) && !is_absorbed(summary) {
            page.add_conflict(summary);
        }
        if is_refused(summary) {
            page.add_refusal(summary);
        }
        if summary.bypasses_ignore && summary.is_accepted() && summary.mode == Mode::Rewrite {
            self.count_bypass(resource, summary.reason, page);
        }
        let Some(write) = &summary.inspected else {
            return;
        };
        self.count_troubles(summary, write, page);
        if write.verdict.is_compared() {
            let typing = write.verdict.typing.into_str();
            self.metrics.typed.inc(resource, &[typing]);
            page.add_comparison(write);
        }
        if summary.is_accepted() {
            page.add(write, summary.reason);
            self.count_protection(summary, write);
            if summary.action != Action::Forward {
                self.count_kept(page, write.object, summary.mode, &write.verdict.kept);
            }
        }
    }

    fn count_bypass(&self, resource: &Resource, reason: Reason, page: &mut Page) {
        self.metrics.ignore_bypassed.inc(resource, &[]);
        page.totals.ignore_bypassed += 1;
        if page.totals.ignore_bypassed == 1 {
            tracing::warn!(%resource, %reason, "an ignore rule could not be applied to a write, so its path may have changed");
        }
    }

    fn warn_of_near_misses(&self, resource: &Resource) {
        for rule in &self.config.given().resources {
            if rule.resource.misses_only_by_group(resource) {
                tracing::warn!(
                    rule = rule.resource.as_str(),
                    %resource,
                    "a rule has this resource's plural but not its group, so it does not apply"
                );
            }
        }
    }

    fn count_update(&self, resource: &Resource, summary: &Summary<'_>) {
        let labels = [
            summary.action.into_str(),
            summary.reason.into_str(),
            summary.mode.into_str(),
        ];
        self.metrics.updates.inc(resource, &labels);
    }

    /// Each counter is touched, if only to add zero.
    fn count_troubles(&self, summary: &Summary<'_>, write: &Inspected<'_>, page: &mut Page) {
        let resource = &write.object.resource;
        let mode = summary.mode.into_str();
        let absorbed = is_absorbed(summary);
        let returned = summary.status == Some(CONFLICT) && !absorbed;
        let rewrites = summary.mode == Mode::Rewrite;
        let repeated = summary.is_accepted() && rewrites && self.repeats.extend_streak(write);
        page.totals.repeated += u64::from(repeated);
        if repeated || rewrites && is_refused(summary) {
            name_obstacles(write, page);
        }

        let metrics = &self.metrics;
        for (counter, labels, counts) in [
            (&metrics.conflicts, &["absorbed", mode][..], absorbed),
            (&metrics.conflicts, &["returned", mode], returned),
            (&metrics.repeated, &[], repeated),
            (&metrics.without_schema, &[], write.lacked_schema),
            (&metrics.taken, &[mode], false),
            (&metrics.respelled_anyway, &[], false),
            (&metrics.others, &["erased", mode], false),
            (&metrics.patches, &["composed", mode], false),
            (&metrics.ignore_bypassed, &[], false),
            (&metrics.wakes, &["woken"], false),
        ] {
            counter.add(resource, labels, counts);
        }
    }

    fn count_protection(&self, summary: &Summary<'_>, write: &Inspected<'_>) {
        if summary.action == Action::Forward {
            return;
        }
        let metrics = &self.metrics;
        let resource = &write.object.resource;
        let mode = summary.mode.into_str();

        let mut effect = if write.verdict.kept.is_empty() {
            "harmless"
        } else {
            "protected"
        };
        for difference in write.verdict.withheld() {
            effect = "protected";
            let noise = difference.cause.into_str();
            match difference.cause.class() {
                Class::Empty => metrics.empties.inc(resource, &[mode]),
                _ => metrics.preserved.inc(resource, &[noise, mode]),
            }
        }
        metrics.rewrites.inc(resource, &[effect, mode]);
    }
}

/// In observe mode, whether it would have been.
fn is_absorbed(summary: &Summary<'_>) -> bool {
    let would_have_passed = summary.mode == Mode::Observe && summary.status == Some(CONFLICT);
    summary.reason == Reason::Rebased && (summary.is_accepted() || would_have_passed)
}

fn is_refused(summary: &Summary<'_>) -> bool {
    matches!(summary.status, Some(400 | 403 | 422))
}

/// For a write that is getting nowhere: the rules that keep a part of it out.
fn name_obstacles(write: &Inspected<'_>, page: &mut Page) {
    let ignored = write
        .verdict
        .withheld()
        .filter(|difference| difference.cause == Cause::Rule);
    let rules: BTreeSet<_> = ignored
        .filter_map(|difference| write.settings.rule_for(&difference.path.pointer))
        .collect();
    for rule in rules {
        if page.add_obstacle(&rule) {
            tracing::warn!(resource = %write.object.resource, rule, "a rule keeps out a change that the controller needs, so it may be stuck");
        }
    }
}

/// Callers can send any path, so a resource gets its own label only once the server has shown that
/// it exists.
fn shows_resource_exists(summary: &Summary<'_>) -> bool {
    let was_found = summary
        .inspected
        .as_ref()
        .is_some_and(|write| write.verdict.is_compared());
    was_found
        || summary.reason == Reason::Stale
        || matches!(summary.status, Some(200..300 | CONFLICT | 415 | 422))
}

fn log(summary: &Summary<'_>) {
    let Some(resource) = summary.resource else {
        return;
    };
    let action = summary.action.into_str();
    let reason = summary.reason.into_str();
    let mode = summary.mode.into_str();
    let code = summary.status;
    let is_unprotected = summary.reason == Reason::Refused && summary.is_accepted();
    let write = match &summary.inspected {
        Some(write) if summary.action != Action::Forward || is_unprotected => write,
        _ => return tracing::debug!(%resource, reason, mode, code, "forwarded a write"),
    };

    let withheld = write
        .verdict
        .withheld()
        .map(|difference| difference.path.masked.as_str());
    let kept = write
        .verdict
        .kept
        .iter()
        .map(|kept| kept.path.masked.as_str());
    let mut paths: Vec<_> = withheld.chain(kept).take(PATHS_IN_LOG).collect();
    paths.dedup();
    let protected = paths.join(" ");
    let namespace = &write.object.namespace;
    let name = &write.object.name;
    if is_unprotected {
        let message = "the server refused the rewritten write, and took the original";
        return tracing::warn!(%resource, namespace, name, unprotected = protected, "{message}");
    }
    let message = match summary.mode {
        Mode::Observe => "would rewrite a write",
        Mode::Rewrite | Mode::Off => "rewrote a write",
    };
    tracing::info!(%resource, namespace, name, action, reason, mode, code, protected, "{message}");
}
