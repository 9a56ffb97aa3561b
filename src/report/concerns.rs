//! What is wrong with a putpatch, judged by its report, and what to do about each thing.
//!
//! The report's verdict and `putpatch check` both come from [`Report::concerns`].

use serde::Serialize;

use super::advice::Advice;
use super::{Permission, Report, ResourceReport, count};
use crate::kube::api::Resource;
use crate::rules::config::{Mode, Preset, Settings};
use crate::rules::damage::Fate;
use crate::rules::decision::{Class, Reason, Typing};
use crate::rules::loops::Pattern;

const GIVE_TYPES: &str =
    "Inject without --no-read-types, or give putpatch its executable with --types.";

/// The kinds of trouble, the gravest first. `check -o json` gives these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(test, derive(strum::VariantArray))]
pub(crate) enum Trouble {
    NoSidecars,
    SidecarMissing,
    SidecarNotReady,
    SidecarUnreachable,
    UpstreamUnreachable,
    NoTraffic,
    SidecarOutOfMemory,
    SidecarOutdated,
    SidecarUnwanted,
    ConfigRefused,
    RequestsRefused,
    ControllerHeldUp,
    DeletionHeld,
    WriteLoop,
    WritesUnprotected,
    TypesMissing,
    TypesNeeded,
    PresetMissing,
    TypesOpaque,
    TypesUnfitted,
    RespelledAnyway,
    FieldsTaken,
    EntriesLost,
}

/// One thing that is wrong. Both texts are whole sentences.
#[derive(Debug, Serialize)]
pub(crate) struct Concern {
    pub(crate) code: Trouble,
    pub(crate) problem: String,
    pub(crate) remedy: String,
}

impl Concern {
    pub(crate) fn new(
        code: Trouble,
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            code,
            problem: problem.into(),
            remedy: remedy.into(),
        }
    }

    fn of_missing_preset(preset: Preset) -> Self {
        Self::new(
            Trouble::PresetMissing,
            format!(
                "This is a known operator, and the rules of the preset {preset} are not in force."
            ),
            format!("Add --preset {preset}, or the pod annotation putpatch/preset: {preset}."),
        )
    }
}

impl Report {
    /// Everything that is wrong, the gravest first.
    pub(crate) fn concerns(&self) -> Vec<Concern> {
        let mut concerns = Vec::new();
        concerns.extend(self.on_traffic());
        concerns.extend(self.on_config());
        concerns.extend(self.on_missing_types());
        let recent = self.lately();
        concerns.extend(on_refused_requests(recent.refused_requests));
        for resource in recent.resources.iter().filter(|own| !own.is_exempt()) {
            let preset = Preset::for_resource(&Resource::from(resource.resource.as_str()));
            concerns.extend(preset.and_then(|preset| self.on_preset(preset)));
            if self.has_no_types() {
                concerns.extend(resource.on_needed_types());
            }
            let totals = self
                .resources
                .iter()
                .filter(|own| own.resource == resource.resource);
            let advice = Vec::from_iter(totals.flat_map(|totals| totals.advice(self)));
            let settings = self
                .config_in_force()
                .settings(&resource.resource.as_str().into());
            concerns.extend(resource.concerns(&advice, &settings, self.rewrites_without_types()));
        }
        concerns.sort_by_key(|concern| concern.code);
        concerns.dedup_by(|one, other| one.problem == other.problem);
        concerns
    }

    /// A known operator's preset is named only where it would change what is stored or what fails.
    pub(crate) fn on_preset(&self, preset: Preset) -> Option<Concern> {
        let helps = preset
            .resources()
            .any(|resource| !self.preset_advice(&resource).is_empty());
        (helps && !preset.is_covered_by(&self.config)).then(|| Concern::of_missing_preset(preset))
    }

    /// Whether there are no types, and no container is known to owe any.
    pub(crate) fn has_no_types(&self) -> bool {
        self.types.programs.is_empty() && self.types.missing.is_empty()
    }

    /// Whether a Go controller would read quantities as they are stored, while its own spelling is kept out.
    fn rewrites_without_types(&self) -> bool {
        self.types.programs.is_empty() && self.rewrites()
    }

    fn on_traffic(&self) -> Option<Concern> {
        if let Some(stage) = &self.upstream_failure {
            let remedy = match stage.as_str() {
                "tls" => "Check the CA bundle and the server's name. putpatch's log has the cause.",
                "credentials" => {
                    "Check the kubeconfig's credentials. putpatch's log has the cause."
                }
                _ => {
                    "Check the network, and HTTPS_PROXY and NO_PROXY in putpatch's environment. Its log has the cause."
                }
            };
            let problem = format!(
                "putpatch cannot reach the apiserver ({stage} fails), so neither can the controller."
            );
            return Some(Concern::new(Trouble::UpstreamUnreachable, problem, remedy));
        }
        (self.requests == 0).then(|| {
            Concern::new(
                Trouble::NoTraffic,
                format!("No request has reached putpatch in {}. The controller is not running, or it bypasses the proxy.", self.uptime()),
                "See whether it runs, and whether a kubeconfig or a flag sends it elsewhere. A pod that is no controller needs no sidecar.",
            )
        })
    }

    fn on_config(&self) -> Option<Concern> {
        self.is_config_refused.then(|| {
            Concern::new(
                Trouble::ConfigRefused,
                "The config file is missing or wrong, so what it says is not in force.",
                "Mend the file, or the key config.yaml of its ConfigMap. putpatch's log has the line and the cause.",
            )
        })
    }

    fn on_missing_types(&self) -> Option<Concern> {
        let missing = &self.types.missing;
        (!missing.is_empty()).then(|| {
            Concern::new(
                Trouble::TypesMissing,
                format!("Go types were asked for, and are missing ({}).", missing.join("; ")),
                "If the controller is not written in Go, use --no-read-types, or the pod annotation putpatch/read-types: \"false\". \
                 Otherwise, save them with `putpatch types`, and give the sidecar --types.",
            )
        })
    }
}

fn on_refused_requests(requests: u64) -> Option<Concern> {
    (requests > 0).then(|| {
        Concern::new(
            Trouble::RequestsRefused,
            format!(
                "putpatch itself has refused {}.",
                count(requests, "request")
            ),
            "Its log has the cause. For a 429, raise the sidecar's memory limit or --max-reads.",
        )
    })
}

/// The remedy that the suggested config has under this key, or else the other one.
fn remedy(advice: &[Advice], key: &str, otherwise: &str) -> String {
    match advice.iter().find(|own| own.setting.key() == key) {
        Some(own) => format!(
            "Add `{own}` to a rule for that resource. `putpatch report -o config` prints it, with its risk."
        ),
        None => otherwise.to_owned(),
    }
}

impl ResourceReport {
    fn concerns(
        &self,
        advice: &[Advice],
        settings: &Settings,
        rewrites_without_types: bool,
    ) -> impl Iterator<Item = Concern> + use<> {
        let each = [
            self.on_held_deletions(advice),
            self.on_loops(advice, settings, rewrites_without_types),
            self.on_unread_encodings(),
            self.on_obstacles(),
            self.on_failed_lookups(),
            self.on_refusals(),
            self.on_schema(),
            self.on_opaque_types(advice),
            self.on_unfitted_types(),
            self.on_webhooks(),
            self.on_taken_fields(),
            self.on_lost_entries(advice),
        ];
        each.into_iter().flatten()
    }

    fn writes_with(&self, reasons: &[Reason]) -> u64 {
        let rows = self
            .writes
            .iter()
            .filter(|row| reasons.contains(&row.reason));
        rows.map(|row| row.count).sum()
    }

    /// Such as `3 writes to widgets.example.com`.
    fn some_writes(&self, writes: u64) -> String {
        format!("{} to {}", count(writes, "write"), self.resource)
    }

    fn is_only_observed(&self) -> bool {
        self.total() > 0 && self.writes.iter().all(|row| row.mode == Mode::Observe)
    }

    fn on_obstacles(&self) -> Option<Concern> {
        let (problem, remedy) = match self.obstacles.first() {
            Some(obstacle) => (
                format!(
                    "The rule `{}` keeps a change out of {}, and the controller loops or fails.",
                    obstacle.rule, self.resource
                ),
                "Narrow or remove that rule.",
            ),
            None if self.repeated > 0 => (
                format!(
                    "{} repeated a change that putpatch leaves out, in a tight loop.",
                    self.some_writes(self.repeated)
                ),
                "Write the value in your manifest as the controller spells it, or give putpatch its Go types.",
            ),
            None => return None,
        };
        Some(Concern::new(Trouble::ControllerHeldUp, problem, remedy))
    }

    fn on_held_deletions(&self, advice: &[Advice]) -> Option<Concern> {
        let problem = format!(
            "`others: keep` has kept the finalizer {} on {} that are being deleted, although the controller left it out.",
            self.held_deletions.first()?.finalizer,
            self.resource
        );
        let remedy = remedy(
            advice,
            "mayRemove",
            "Remove it by hand if its owner is gone.",
        );
        Some(Concern::new(Trouble::DeletionHeld, problem, remedy))
    }

    /// A fight in which an entry is known to be lost is told of as that. A loop that a rule has ended since is none.
    fn on_loops(
        &self,
        advice: &[Advice],
        settings: &Settings,
        rewrites_without_types: bool,
    ) -> Option<Concern> {
        let has_lost_entries = self.others.iter().any(|entry| entry.is_lost());
        let loops = self
            .loops
            .iter()
            .filter(|own| own.pattern != Pattern::Fight || !has_lost_entries);
        let is_throttled = |path| {
            settings.mode == Mode::Rewrite
                && settings.throttle.iter().any(|rule| rule.contains(path))
        };
        let busiest = loops
            .filter(|own| !is_throttled(&own.path))
            .max_by_key(|own| own.writes)?;
        let otherwise = match busiest.pattern {
            Pattern::Timestamp | Pattern::Stamp => {
                "Run `putpatch scan --watch 60s` for the exact path, and add that to `throttle`."
            }
            Pattern::Fight => {
                "Let only one of the two set that value. No setting holds back an apply or a status write."
            }
            Pattern::Recreation if rewrites_without_types => &format!(
                "If the controller is written in Go, its types may end this. {GIVE_TYPES} `putpatch scan --watch 60s` names the objects."
            ),
            Pattern::Flip | Pattern::Growth | Pattern::Recreation => {
                "No setting ends this. `putpatch scan --watch 60s` names the objects."
            }
        };
        let key = if busiest.pattern.is_cured_by_throttle() {
            "throttle"
        } else {
            ""
        };
        let problem = format!("The controller {}.", busiest.describe(&self.resource));
        Some(Concern::new(
            Trouble::WriteLoop,
            problem,
            remedy(advice, key, otherwise),
        ))
    }

    fn on_unread_encodings(&self) -> Option<Concern> {
        let writes = self.writes_with(&[Reason::MediaType, Reason::Compressed]);
        (writes > 0).then(|| {
            Concern::new(
                Trouble::WritesUnprotected,
                format!("{} came in an encoding that putpatch cannot read, such as CBOR.", self.some_writes(writes)),
                "Let the controller send JSON or protobuf. For client-go, set KUBE_FEATURE_ClientsAllowCBOR=false.",
            )
        })
    }

    fn on_failed_lookups(&self) -> Option<Concern> {
        if let Some(missing) = self
            .missing_permissions
            .iter()
            .find(|missing| missing.verb == Permission::Get)
        {
            return Some(Concern::new(
                Trouble::WritesUnprotected,
                format!(
                    "The controller may not get {}, so its writes to them are not protected.",
                    self.resource
                ),
                format!("Add this rule to its role: {}", missing.rule),
            ));
        }
        let writes = self.writes_with(&[Reason::LookupTimeout, Reason::LookupFailed, Reason::Busy]);
        (writes > 0).then(|| {
            Concern::new(
                Trouble::WritesUnprotected,
                format!(
                    "{} went unprotected, because the stored object could not be read in time.",
                    self.some_writes(writes)
                ),
                "If that goes on, raise --lookup-timeout, or the sidecar's memory limit.",
            )
        })
    }

    fn on_refusals(&self) -> Option<Concern> {
        let path = &self.unprotected.first()?.path;
        Some(Concern::new(
            Trouble::WritesUnprotected,
            format!(
                "The server refused to keep {path} of {} as it was, and took the controller's own write.",
                self.resource
            ),
            "Look for a validation rule or a webhook that the stored value does not pass.",
        ))
    }

    fn on_schema(&self) -> Option<Concern> {
        (self.without_schema > 0).then(|| {
            Concern::new(
                Trouble::WritesUnprotected,
                format!(
                    "{} had no schema, so respelled values counted as edits.",
                    self.some_writes(self.without_schema)
                ),
                "Let the controller read /openapi/v3. A server has that from Kubernetes 1.24.",
            )
        })
    }

    pub(super) fn on_needed_types(&self) -> Option<Concern> {
        let is_at_risk = self.untyped_go_writes > 0 && !self.sent_empties.is_empty();
        (self.wanted_types > 0 || is_at_risk).then(|| {
            Concern::new(
                Trouble::TypesNeeded,
                format!("The controller's writes to {} add, drop or respell values in ways that take its Go types to protect.", self.resource),
                GIVE_TYPES,
            )
        })
    }

    /// An edit beneath a type with a decoder of its own may be that decoder's work.
    fn on_opaque_types(&self, advice: &[Advice]) -> Option<Concern> {
        let mut opaque = self.types.iter().flat_map(|row| &row.opaque);
        let (hidden, changed) = opaque.find_map(|hidden| {
            let beneath = format!("{hidden}/");
            let changed = self.blocking.iter().find(|row| {
                row.path.starts_with(&beneath)
                    && (row.with_finalizers > 0 || row.class == Class::Empty)
            });
            Some((hidden, &changed?.path))
        })?;
        Some(Concern::new(
            Trouble::TypesOpaque,
            format!(
                "Go types cannot see into {hidden} of {}, which has its own decoder. So a change to {changed} was sent as an edit.",
                self.resource
            ),
            remedy(
                advice,
                "ignoreWithFinalizers",
                "If the controller does not mean that change, add an `ignoreWithFinalizers` rule for it.",
            ),
        ))
    }

    /// A controller may well build its children as unstructured objects, which need no types.
    fn on_unfitted_types(&self) -> Option<Concern> {
        let is_never_fitted = self.types.iter().all(|row| row.types != Typing::Fitted);
        let is_unfitted = self.types.iter().any(|row| row.types == Typing::Unfitted);
        (is_unfitted && is_never_fitted && self.untyped_go_writes > 0).then(|| {
            Concern::new(
                Trouble::TypesUnfitted,
                format!("None of the Go types fits the controller's writes to {}, so they are from another program or build.", self.resource),
                "Save the types again from the executable that is running, or leave --types out.",
            )
        })
    }

    fn on_webhooks(&self) -> Option<Concern> {
        (self.respelled_anyway > 0).then(|| {
            Concern::new(
                Trouble::RespelledAnyway,
                format!(
                    "{} came back respelled, although putpatch kept the values.",
                    self.some_writes(self.respelled_anyway)
                ),
                "Look for a mutating webhook on that resource. putpatch cannot undo what one does.",
            )
        })
    }

    fn on_taken_fields(&self) -> Option<Concern> {
        let first = self.taken.first()?;
        let more = match self.taken.len() - 1 {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let remedy = if self.is_only_observed() {
            "Switch to rewrite mode. Then run `putpatch reclaim`, which gives back what was only noise."
        } else {
            "Run `putpatch scan` for the objects. Where the controller means the change, leave that field out of your manifest."
        };
        let problem = format!(
            "The controller took {}{more} of {} from {}.",
            first.path, self.resource, first.from
        );
        Some(Concern::new(Trouble::FieldsTaken, problem, remedy))
    }

    fn on_lost_entries(&self, advice: &[Advice]) -> Option<Concern> {
        let lost = self.others.iter().find(|entry| entry.is_lost())?;
        let (verb, remedy) = match lost.fate {
            Fate::Overwritten => (
                "keeps overwriting",
                remedy(advice, "ignoreIfOwnedByOthers", "Let only one of the two set that value."),
            ),
            Fate::Doubted => (
                "keeps erasing",
                "Both operators write as \"manager\", so putpatch cannot tell whose such a key is. Rename one's executable, \
                 which renames its field manager, and set `others: keep` for that resource.".to_owned(),
            ),
            _ => (
                "erased",
                remedy(advice, "others", "`others: keep` could not be applied to those writes. See \"Where entries are not kept\" in the manual."),
            ),
        };
        let problem = format!(
            "The controller {verb} {} of {}, which {} put there.",
            lost.path,
            self.resource,
            lost.owner_name()
        );
        Some(Concern::new(Trouble::EntriesLost, problem, remedy))
    }
}
