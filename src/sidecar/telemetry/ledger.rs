//! The running totals behind the report, bounded whatever callers send.

use std::collections::{BTreeMap, BTreeSet};

use strum::VariantArray;

use super::page::Page;
use crate::kube::api::Resource;
use crate::report::{MissingPermission, Permission, ResourceReport};
use crate::rules::config::{Config, Rebase, SendAs, Settings};
use crate::rules::decision::{Action, Reason};

const MAX_RESOURCES: usize = 200;

#[derive(Default)]
pub(super) struct Ledger {
    pages: BTreeMap<Resource, Page>,
    /// Kept apart, since a refusal does not show that the resource exists.
    refused: BTreeSet<(Resource, Permission)>,
    warned: BTreeSet<Resource>,
}

impl Ledger {
    pub(super) fn page(&mut self, resource: &Resource, exists: bool) -> Option<&mut Page> {
        if exists && self.pages.len() < MAX_RESOURCES && !self.pages.contains_key(resource) {
            self.pages.insert(resource.clone(), Page::default());
        }
        self.pages.get_mut(resource)
    }

    pub(super) fn permission(
        &mut self,
        resource: &Resource,
        permission: Permission,
        allowed: bool,
    ) {
        if allowed {
            self.page(resource, true);
            self.refused
                .retain(|(other, refused)| (other, *refused) != (resource, permission));
            return;
        }
        if self.refused.len() >= 4 * MAX_RESOURCES {
            self.refused
                .retain(|(resource, _)| self.pages.contains_key(resource));
        }
        self.refused.insert((resource.clone(), permission));
    }

    /// Says whether a missing `get` is news, and if so takes it for told.
    pub(super) fn claim_warning(&mut self, resource: &Resource) -> bool {
        self.warned.len() < MAX_RESOURCES && self.warned.insert(resource.clone())
    }

    pub(super) fn resources(&self, config: &Config) -> Vec<ResourceReport> {
        let mut reports = Vec::new();
        for (resource, page) in self.pages.iter().filter(|(_, page)| page.is_in_use()) {
            let mut report = page.report(resource);
            let settings = config.settings(resource);
            for permission in Permission::VARIANTS.iter().copied() {
                if self.refused.contains(&(resource.clone(), permission))
                    && would_be_used(permission, page, &settings)
                {
                    report
                        .missing_permissions
                        .push(MissingPermission::new(resource, permission));
                }
            }
            reports.push(report);
        }
        reports
    }
}

fn would_be_used(permission: Permission, page: &Page, settings: &Settings) -> bool {
    match permission {
        Permission::Get => true,
        Permission::List | Permission::Watch => {
            settings.rebase != Rebase::Never
                && page.has_writes(|_, reason| matches!(reason, Reason::Stale | Reason::Rebased))
        }
        Permission::Patch => {
            settings.send == SendAs::Patch
                && page.has_writes(|action, reason| {
                    action == Action::Patch
                        || matches!(reason, Reason::PatchForbidden | Reason::Rebased)
                })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::config::Mode;

    fn resource(number: usize) -> Resource {
        Resource {
            group: "t.test".to_owned(),
            plural: format!("things{number}"),
        }
    }

    #[test]
    fn only_so_many_resources_that_exist_get_a_page() {
        let mut ledger = Ledger::default();
        assert!(ledger.page(&resource(0), false).is_none());
        let pages = (0..2 * MAX_RESOURCES).filter(|n| ledger.page(&resource(*n), true).is_some());
        assert_eq!(pages.count(), MAX_RESOURCES);
        assert!(ledger.page(&resource(0), false).is_some());
    }

    #[test]
    fn refusals_are_bounded_and_end_when_the_verb_is_granted() {
        let mut ledger = Ledger::default();
        ledger
            .page(&resource(0), true)
            .unwrap()
            .writes
            .insert((Action::Patch, Reason::Noop, Mode::Rewrite), 1);
        for number in 0..20 * MAX_RESOURCES {
            ledger.permission(&resource(number), Permission::Get, false);
        }
        assert!(ledger.refused.len() <= 4 * MAX_RESOURCES);
        assert_eq!(
            ledger.resources(&Config::default())[0]
                .missing_permissions
                .len(),
            1
        );
        ledger.permission(&resource(0), Permission::Get, true);
        assert!(
            ledger.resources(&Config::default())[0]
                .missing_permissions
                .is_empty()
        );
    }
}
