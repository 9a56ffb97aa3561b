//! The report as `/report` serves it, and the ways to show it.
//!
//! `concerns` says what is wrong, and `verdict` sums that up. `brief` is the usual text, `text` the whole
//! one, and `rules` the config file with what `advice` suggests.

mod advice;
mod brief;
mod concerns;
mod outcomes;
mod recent;
mod replicas;
mod rules;
mod summary;
mod text;
mod verdict;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::kube::api::Resource;
use crate::rules::config::{Config, Mode, Pointer};
use crate::rules::damage::{Fate, NextApply};
use crate::rules::decision::{Action, Cause, Class, Reason, Typing};
use crate::rules::loops::Pattern;

pub(crate) use concerns::{Concern, Trouble};
pub(crate) use recent::Recent;
pub(crate) use verdict::Standing;

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// On how many objects a path must have come along with finalizer writes.
const ENOUGH_OBJECTS: usize = 3;

/// The verbs that putpatch uses beyond the caller's own `update`.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub(crate) enum Permission {
    Get,
    List,
    Watch,
    Patch,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    /// Since the start.
    pub(crate) seconds: u64,
    /// Of the putpatch that serves it.
    pub(crate) version: String,
    pub(crate) commit: String,
    /// `--mode`, which overrules `config`.
    pub(crate) mode_flag: Option<Mode>,
    /// The stage at which requests to the apiserver fail, if they do.
    pub(crate) upstream_failure: Option<String>,
    pub(crate) types: TypesReport,
    /// As it was given, before `--mode`.
    pub(crate) config: Config,
    /// Whether the config file now holds something else, which cannot be used.
    #[serde(rename = "configRefused")]
    pub(crate) is_config_refused: bool,
    /// Of any verb.
    pub(crate) requests: u64,
    pub(crate) open_watches: u64,
    pub(crate) lease_reads: u64,
    /// By putpatch itself, for lack of room or of its token.
    pub(crate) refused_requests: u64,
    pub(crate) resources: Vec<ResourceReport>,
    /// What the findings are made from. `None` while that is all of the above.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) recent: Option<Recent>,
}

/// The Go types that a putpatch has.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct TypesReport {
    /// Whether it was told to use any.
    pub(crate) asked: bool,
    /// The names of the executables that they are from.
    pub(crate) programs: Vec<String>,
    /// A sentence for each container whose types were asked for, and are not there.
    pub(crate) missing: Vec<String>,
}

/// What has been seen of the writes to one resource.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ResourceReport {
    pub(crate) resource: String,
    pub(crate) writes: Vec<Writes>,
    /// The field managers that the callers' PUTs were recorded under.
    pub(crate) managers: Vec<String>,
    /// Accepted patches and applies.
    pub(crate) patches: u64,
    /// Accepted PUTs and patches, by whether they changed the object.
    pub(crate) stored_writes: u64,
    pub(crate) noop_writes: u64,
    pub(crate) loops: Vec<Looping>,
    pub(crate) held_deletions: Vec<HeldDeletion>,
    pub(crate) finalizer_writes: u64,
    /// Compared writes to objects that another object controls.
    pub(crate) child_writes: u64,
    pub(crate) taken: Vec<Taken>,
    pub(crate) others: Vec<OthersEntry>,
    pub(crate) conflicts: Conflicts,
    /// By validation, admission or authorization.
    pub(crate) refused: u64,
    pub(crate) refused_paths: Vec<PathCount>,
    pub(crate) obstacles: Vec<Obstacle>,
    pub(crate) protected: Vec<Protected>,
    /// In observe mode: what any write that changes no finalizer would lose.
    pub(crate) protected_with_finalizers: Vec<Protected>,
    /// Empty values that appeared or vanished, and were sent.
    pub(crate) sent_empties: Vec<PathCount>,
    /// Protected paths at which the controller reads something else than it would directly.
    pub(crate) read_differently: Vec<PathCount>,
    /// In writes whose rewritten form the server refused.
    pub(crate) unprotected: Vec<Protected>,
    pub(crate) blocking: Vec<Blocking>,
    pub(crate) suggested_ignore: Vec<String>,
    pub(crate) missing_permissions: Vec<MissingPermission>,
    pub(crate) without_schema: u64,
    pub(crate) respelled_anyway: u64,
    pub(crate) repeated: u64,
    /// Accepted writes to which an `ignore` rule could not be applied.
    pub(crate) ignore_bypassed: u64,
    /// Writes after which the controller got an extra watch event.
    pub(crate) woken: u64,
    /// Those after which it got none, because its client library could take harm.
    pub(crate) not_woken: u64,
    pub(crate) types: Vec<Typed>,
    /// Writes without types, in which those could have turned a difference into noise.
    pub(crate) wanted_types: u64,
    /// Writes that look like a Go struct's, and that no type fitted.
    pub(crate) untyped_go_writes: u64,
}

/// Writes that went on a loop at one path.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Looping {
    pub(crate) pattern: Pattern,
    /// Empty where whole objects come and go.
    pub(crate) path: String,
    /// The other manager in a fight.
    pub(crate) with: String,
    pub(crate) writes: u64,
}

/// A finalizer that `others: keep` has kept on objects that were being deleted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct HeldDeletion {
    pub(crate) finalizer: String,
    pub(crate) writes: u64,
}

/// A path that the controller has taken from a user's tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Taken {
    pub(crate) path: String,
    pub(crate) from: String,
    /// Whether that tool's next apply will conflict.
    pub(crate) conflicts: bool,
    pub(crate) next_apply: NextApply,
    pub(crate) writes: u64,
}

/// What writes did, or would have done, to one manager's entries at one path.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OthersEntry {
    pub(crate) path: String,
    /// Empty if nobody owned them.
    pub(crate) owner: String,
    pub(crate) fate: Fate,
    pub(crate) mode: Mode,
    pub(crate) writes: u64,
    /// How many of those writes went to an object that had had one before. That shows a fight.
    pub(crate) repeats: u64,
}

/// The 409s that callers got.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Conflicts {
    pub(crate) returned: u64,
    /// What those writes changed.
    pub(crate) paths: Vec<PathCount>,
    /// Those of the paths that others had changed too.
    pub(crate) contested: Vec<PathCount>,
    /// By the lowest `rebase` level that would have carried them.
    pub(crate) passing_with_always: u64,
    pub(crate) passing_with_merge: u64,
    /// Status writes, which were not compared.
    pub(crate) in_status: u64,
    /// Those of them that were older than the caller's own last write.
    pub(crate) behind_own_status: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PathCount {
    pub(crate) path: String,
    pub(crate) writes: u64,
}

/// A rule that kept a change out of writes which were then refused, or repeated in a loop.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Obstacle {
    pub(crate) rule: String,
    pub(crate) writes: u64,
}

/// Writes that were compared.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Typed {
    pub(crate) types: Typing,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) go_type: Option<String>,
    /// The paths in that type whose content its own decoder or encoder decides.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) opaque: Vec<String>,
    pub(crate) writes: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Writes {
    pub(crate) action: Action,
    pub(crate) reason: Reason,
    pub(crate) mode: Mode,
    pub(crate) count: u64,
}

/// A path whose stored value was kept.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Protected {
    pub(crate) path: String,
    pub(crate) noise: Cause,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) go_type: Option<String>,
    pub(crate) writes: u64,
}

/// A path that kept writes from being patches.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Blocking {
    pub(crate) path: String,
    pub(crate) class: Class,
    pub(crate) writes: u64,
    /// How many of those writes changed finalizers, and on how many objects at least.
    pub(crate) with_finalizers: u64,
    pub(crate) objects: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct MissingPermission {
    pub(crate) verb: Permission,
    /// The RBAC rule that grants it.
    pub(crate) rule: String,
}

/// Why an answer cannot be read as a report.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("its answer is not a report")]
    NotAReport,
    #[error(
        "it runs putpatch {0}, and needs a restart with the version of this command, {VERSION}"
    )]
    OtherVersion(String),
}

impl Report {
    /// Only a report of this very version is read, since what another leaves out is not known to be well.
    pub(crate) fn parse(answer: &[u8]) -> Result<Self, Unreadable> {
        let json: serde_json::Value = serde_json::from_slice(answer).unwrap_or_default();
        json.get("resources").ok_or(Unreadable::NotAReport)?;
        let version = json["version"].as_str().unwrap_or("0.1.0").to_owned();
        let report = Self::deserialize(&json).ok().filter(|_| version == VERSION);
        report.ok_or(Unreadable::OtherVersion(version))
    }
}

impl MissingPermission {
    pub(crate) fn new(Resource { group, plural }: &Resource, verb: Permission) -> Self {
        Self {
            verb,
            rule: format!(
                r#"{{apiGroups: ["{group}"], resources: ["{plural}"], verbs: ["{verb}"]}}"#
            ),
        }
    }
}

impl Blocking {
    /// A path that mostly rides along with finalizer changes is likely the decoder's doing. No rule
    /// is suggested that would cover a whole top-level field, every entry of a map or list,
    /// metadata, or protobuf, which rules cannot reach.
    pub(crate) fn suggests_ignore(&self) -> bool {
        let too_broad = self.path.matches('/').count() < 2
            || self.path.ends_with("/*")
            || self.path.starts_with("/metadata/");
        // Where other writes have an empty value too, `empties: drop` is the milder rule.
        let rides_along = match self.class {
            Class::Edit => 2 * self.with_finalizers > self.writes,
            _ => self.with_finalizers == self.writes,
        };
        rides_along
            && self.objects >= ENOUGH_OBJECTS
            && !too_broad
            && Pointer::try_from(self.path.clone()).is_ok()
    }
}

/// `1 write` or `2 writes`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
