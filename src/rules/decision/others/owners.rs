//! Who owns one place in the stored object: the caller, others, both or nobody.

use std::borrow::Cow;

use crate::kube::api::Resource;
use crate::kube::managed_fields::{self, FieldSet, Step};
use crate::kube::wire::json::Json;

/// The server's own entries for fields whose writers it no longer knows: see `capmanagers.go` and
/// `skipnonapplied.go` in
/// <https://github.com/kubernetes/apimachinery/tree/v0.34.3/pkg/util/managedfields/internal>.
const FORGOTTEN: [&str; 2] = ["ancient-changes", "before-first-apply"];

/// Whether an entry of `managedFields` is the caller's, or could be.
pub(crate) fn may_be_the_caller(manager: &str, caller: &str) -> bool {
    manager == caller || FORGOTTEN.contains(&manager)
}

/// All that is owned in one object.
pub(super) struct Managers<'a> {
    own: FieldSet,
    others: Vec<(Cow<'a, str>, FieldSet)>,
}

impl<'a> Managers<'a> {
    pub(super) fn of(stored: Json<'a>, caller: &str, resource: &Resource) -> Self {
        let mut managers = Self {
            own: FieldSet::default(),
            others: Vec::new(),
        };
        for entry in managed_fields::entries(stored) {
            let mut fields = entry.fields().unwrap_or_default();
            if resource.holds_secrets() {
                fields = fields.with_string_data_moved();
            }
            if may_be_the_caller(&entry.manager, caller) {
                managers.own.add(fields);
            } else {
                managers.others.push((entry.manager, fields));
            }
        }
        managers
    }

    pub(super) fn owners(&self) -> Owners<'_> {
        Owners {
            own: Some(&self.own),
            others: self
                .others
                .iter()
                .map(|(name, fields)| (&**name, fields))
                .collect(),
        }
    }
}

/// The managers that own one place, or anything beneath it.
pub(super) struct Owners<'a> {
    own: Option<&'a FieldSet>,
    others: Vec<(&'a str, &'a FieldSet)>,
}

impl<'a> Owners<'a> {
    /// The owners one step further down. Any of `steps` leads there.
    pub(super) fn beneath(&self, steps: &[Step]) -> Self {
        let others = self
            .others
            .iter()
            .filter_map(|(name, fields)| Some((*name, follow(fields, steps)?)));
        Self {
            own: self.own.and_then(|own| follow(own, steps)),
            others: others.collect(),
        }
    }

    pub(super) fn has_caller(&self) -> bool {
        self.own.is_some()
    }

    /// Whether the caller owns this very element, and not only a value in it.
    pub(super) fn is_callers_own(&self) -> bool {
        self.own.is_some_and(FieldSet::owns_itself)
    }

    /// One of the other owners.
    pub(super) fn other(&self) -> Option<&'a str> {
        let maker = self.others.iter().find(|(_, fields)| fields.owns_itself());
        maker.or(self.others.first()).map(|(name, _)| *name)
    }

    /// The steps that anyone owns here. There are none in a value that is owned as a whole.
    pub(super) fn steps(&self) -> impl Iterator<Item = &'a Step> {
        let all = self
            .own
            .into_iter()
            .chain(self.others.iter().map(|(_, fields)| *fields));
        all.flat_map(FieldSet::steps).map(|(step, _)| step)
    }
}

fn follow<'a>(fields: &'a FieldSet, steps: &[Step]) -> Option<&'a FieldSet> {
    steps.iter().find_map(|step| fields.get(step))
}
