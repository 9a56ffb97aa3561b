//! The settings that the traffic suggests, each with its evidence and its risk.
//!
//! A path is suggested once it has changed on three objects, and a level once it would have prevented three 409s.
//! No `ignore` rule is suggested for metadata, for a whole top-level field, or for all entries of a map or list.

use std::fmt;

use strum::VariantArray;

use super::{
    Blocking, HeldDeletion, Looping, OthersEntry, Permission, Report, ResourceReport, count,
};
use crate::kube::api::Resource;
use crate::kube::wire::json::push_step;
use crate::rules::config::{
    Empties, Others, OwnStatus, Pointer, Preset, Rebase, Removable, SendAs, Settings,
};
use crate::rules::damage::Fate;
use crate::rules::decision::Typing;

/// Every controller meets a conflict now and then.
const ENOUGH_CONFLICTS: u64 = 3;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Setting {
    SendPut,
    DropEmpties,
    DropUntypedEmpties,
    Rebase(Rebase),
    OverwriteOwnStatus,
    Ignore(String),
    IgnoreWithFinalizers(String),
    KeepOthers,
    IgnoreIfOwnedByOthers(String),
    MayRemove(String),
    Throttle(String),
}

pub(super) struct Advice {
    pub(super) setting: Setting,
    evidence: String,
    preset: Option<Preset>,
}

impl Advice {
    fn new(setting: Setting, evidence: String) -> Self {
        Self {
            setting,
            evidence,
            preset: None,
        }
    }

    pub(super) fn comment(&self) -> String {
        let risk = match self.setting {
            Setting::SendPut => "none. It saves the refused attempt, and stores the same",
            Setting::DropEmpties => "the controller can no longer set or clear an empty value",
            Setting::DropUntypedEmpties => {
                "without its Go types, the controller can no longer set or clear an empty value"
            }

            Setting::Rebase(Rebase::Merge) => {
                "the controller may have decided on a field that has since changed. \
                 It must not take locks by Update"
            }
            Setting::Rebase(_) => {
                "a change of finalizers can act on an old view of the object, and can pass twice"
            }
            Setting::KeepOthers => {
                "a controller whose job is to strip others' labels or keys then needs mayRemove. Protobuf writes need its Go types"
            }
            Setting::IgnoreIfOwnedByOthers(_) => {
                "once anyone else has set this value, also by hand, the controller can no longer change it"
            }
            Setting::MayRemove(_) => {
                "if this finalizer is not the controller's own, its owner gets no time to clean up"
            }
            Setting::Throttle(_) => {
                "a write that changes nothing else is dropped, unless a minute has passed since the last"
            }
            Setting::OverwriteOwnStatus => "a counter in the status can lose an increment",
            Setting::Ignore(_) => {
                "no PUT through putpatch can change this path any more, also when the controller means to. \
                 A controller that waits to read its value back will stall or loop"
            }
            Setting::IgnoreWithFinalizers(_) => {
                "a change here is lost if the controller means it in a write that changes finalizers"
            }
        };
        format!("Evidence: {}.\nRisk: {risk}.", self.evidence)
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.setting.key(), self.setting.value())?;
        self.preset
            .map_or(Ok(()), |preset| write!(f, "  (as --preset {preset} does)"))
    }
}

impl Setting {
    /// Its key in a rule.
    pub(super) fn key(&self) -> &'static str {
        match self {
            Self::SendPut => "send",
            Self::DropEmpties | Self::DropUntypedEmpties => "empties",
            Self::Rebase(_) => "rebase",
            Self::OverwriteOwnStatus => "ownStatus",
            Self::Ignore(_) => "ignore",
            Self::IgnoreWithFinalizers(_) => "ignoreWithFinalizers",
            Self::KeepOthers => "others",
            Self::IgnoreIfOwnedByOthers(_) => "ignoreIfOwnedByOthers",
            Self::MayRemove(_) => "mayRemove",
            Self::Throttle(_) => "throttle",
        }
    }

    /// Its value, or the one path that it adds to a list.
    pub(super) fn value(&self) -> String {
        match self {
            Self::SendPut => "put".to_owned(),
            Self::DropEmpties => "drop".to_owned(),
            Self::DropUntypedEmpties => "drop_untyped".to_owned(),
            Self::Rebase(level) => level.to_string(),
            Self::OverwriteOwnStatus => "overwrite".to_owned(),
            Self::KeepOthers => "keep".to_owned(),
            Self::Ignore(path)
            | Self::IgnoreWithFinalizers(path)
            | Self::IgnoreIfOwnedByOthers(path)
            | Self::MayRemove(path)
            | Self::Throttle(path) => path.clone(),
        }
    }
    fn is_in_effect(&self, settings: &Settings) -> bool {
        match self {
            Self::SendPut => settings.send == SendAs::Put,
            Self::KeepOthers => settings.others == Others::Keep,
            Self::IgnoreIfOwnedByOthers(path) => settings
                .ignore_if_owned_by_others
                .iter()
                .any(|rule| rule.covers(path)),
            Self::MayRemove(path) => settings.may_remove.iter().any(|rule| rule.0.contains(path)),
            Self::Throttle(path) => settings.throttle.iter().any(|rule| rule.contains(path)),
            Self::DropEmpties => settings.empties == Empties::Drop,
            Self::DropUntypedEmpties => settings.empties.may_drop(),
            Self::Rebase(level) => settings.rebase == *level || settings.rebase == Rebase::Merge,
            Self::OverwriteOwnStatus => settings.own_status == OwnStatus::Overwrite,
            Self::Ignore(path) | Self::IgnoreWithFinalizers(path) => {
                settings.rule_for(path).is_some()
            }
        }
    }

    fn clashes_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Rebase(_), Self::Rebase(_)) => true,
            (Self::DropUntypedEmpties, Self::DropEmpties) => true,
            (Self::Ignore(own), Self::IgnoreWithFinalizers(theirs)) => own == theirs,
            _ => self == other,
        }
    }
}

impl ResourceReport {
    pub(super) fn advice(&self, report: &Report) -> Vec<Advice> {
        let resource = Resource::from(self.resource.as_str());
        if resource.is_exempt() {
            return Vec::new();
        }
        let settings = report.config.settings(&resource);
        let mut candidates = report.preset_advice(&resource);
        candidates.extend(self.loops.iter().filter_map(on_loop));
        candidates.extend(self.held_deletions.iter().filter_map(on_held_deletion));
        candidates.extend(self.on_sending());
        candidates.extend(self.on_erasures());
        candidates.extend(self.others.iter().filter_map(on_overwriting));
        // These two were chosen on purpose.
        if settings.empties != Empties::Keep {
            candidates.extend(self.on_empties());
        }
        if settings.rebase != Rebase::Never {
            candidates.extend(self.on_own_status());
            candidates.extend(self.on_conflicts());
        }
        let suggested = self
            .blocking
            .iter()
            .filter(|path| self.suggested_ignore.contains(&path.path));
        candidates.extend(suggested.map(|path| self.on_path(path)));

        let mut advice: Vec<Advice> = Vec::new();
        for candidate in candidates {
            let is_settled = advice
                .iter()
                .any(|earlier| earlier.setting.clashes_with(&candidate.setting));
            if !is_settled && !candidate.setting.is_in_effect(&settings) {
                advice.push(candidate);
            }
        }
        advice
    }

    fn on_sending(&self) -> Option<Advice> {
        let may_not_patch = self
            .missing_permissions
            .iter()
            .any(|missing| missing.verb == Permission::Patch);
        may_not_patch.then(|| Advice::new(Setting::SendPut, "the caller may not patch".to_owned()))
    }

    fn on_erasures(&self) -> Option<Advice> {
        let erased = self
            .others
            .iter()
            .filter(|entry| entry.fate == Fate::Erased);
        let most = erased.max_by_key(|entry| entry.writes)?;
        let evidence = format!(
            "{} erased {} of {:?}",
            count(most.writes, "write"),
            most.path,
            most.owner
        );
        Some(Advice::new(Setting::KeepOthers, evidence))
    }

    /// This setting can lose an edit. So it is not suggested for a Go controller, whose types can settle
    /// it, nor where rules for single paths are.
    fn on_empties(&self) -> Option<Advice> {
        let has_types = self.types.iter().any(|row| row.types == Typing::Fitted);
        if has_types || self.untyped_go_writes > 0 {
            return None;
        }
        let sent = self.sent_empties.iter().map(|row| &row.path);
        let paths: Vec<_> = sent
            .filter(|path| *path != "/*" && !self.suggested_ignore.contains(path))
            .map(String::as_str)
            .take(5)
            .collect();
        let evidence = format!("empty values appear or vanish at {}", paths.join(", "));
        (!paths.is_empty()).then(|| Advice::new(Setting::DropEmpties, evidence))
    }

    fn on_own_status(&self) -> Option<Advice> {
        let writes = self.conflicts.behind_own_status;
        let evidence = format!(
            "{} to /status got 409 behind the controller's own write",
            count(writes, "write")
        );
        (writes >= ENOUGH_CONFLICTS).then(|| Advice::new(Setting::OverwriteOwnStatus, evidence))
    }

    fn on_conflicts(&self) -> Option<Advice> {
        let conflicts = &self.conflicts;
        let with_always = conflicts.passing_with_always;
        let in_status = conflicts
            .in_status
            .saturating_sub(conflicts.behind_own_status);
        let only_with_merge = conflicts.passing_with_merge + in_status;
        let (level, helped) = if only_with_merge >= ENOUGH_CONFLICTS {
            (Rebase::Merge, with_always + conflicts.passing_with_merge)
        } else if with_always >= ENOUGH_CONFLICTS {
            (Rebase::Always, with_always)
        } else {
            return None;
        };
        let mut evidence = format!(
            "of {} that got 409, {helped} would have passed",
            count(conflicts.returned, "write")
        );
        if level == Rebase::Merge && in_status > 0 {
            evidence += &format!(", and {in_status} to /status may have");
        }
        Some(Advice::new(Setting::Rebase(level), evidence))
    }

    fn on_path(&self, path: &Blocking) -> Advice {
        let other_writes = path.writes - path.with_finalizers;
        let evidence = format!(
            "it changed in {} of {}, on {} objects or more, and in {}",
            path.with_finalizers,
            count(self.finalizer_writes, "finalizer write"),
            path.objects,
            count(other_writes, "other write"),
        );
        let setting = if other_writes == 0 {
            Setting::IgnoreWithFinalizers
        } else {
            Setting::Ignore
        };
        Advice::new(setting(path.path.clone()), evidence)
    }
}

fn on_overwriting(entry: &OthersEntry) -> Option<Advice> {
    let is_a_fight = entry.fate == Fate::Overwritten && entry.is_lost();
    let is_a_rule = Pointer::try_from(entry.path.clone()).is_ok();
    let evidence = format!(
        "{:?} set it back, and {} overwrote it",
        entry.owner,
        count(entry.writes, "write")
    );
    (is_a_fight && is_a_rule)
        .then(|| Advice::new(Setting::IgnoreIfOwnedByOthers(entry.path.clone()), evidence))
}

/// No rule is suggested that would throttle every entry of a map, and so real changes too.
fn on_loop(row: &Looping) -> Option<Advice> {
    let is_a_rule = !row.path.ends_with("/*") && Pointer::try_from(row.path.clone()).is_ok();
    let evidence = format!(
        "{} in a row changed nothing but stamps",
        count(row.writes, "more write")
    );
    (row.pattern.is_cured_by_throttle() && is_a_rule)
        .then(|| Advice::new(Setting::Throttle(row.path.clone()), evidence))
}

fn on_held_deletion(row: &HeldDeletion) -> Option<Advice> {
    let mut path = "/metadata/finalizers".to_owned();
    push_step(&mut path, &row.finalizer);
    Removable::try_from(path.clone()).ok()?;
    let evidence = format!(
        "{} left it out during a deletion, and it was kept",
        count(row.writes, "write")
    );
    Some(Advice::new(Setting::MayRemove(path), evidence))
}

impl Report {
    /// The settings of a resource's preset that would change something. `send: put` only saves a refused
    /// attempt, and `drop_untyped` is for a controller without types.
    pub(super) fn preset_advice(&self, resource: &Resource) -> Vec<Advice> {
        let settings = self.config.settings(resource);
        let mut rows = self.resources.iter().flat_map(|own| &own.types);
        let has_types =
            !self.types.programs.is_empty() || rows.any(|row| row.types == Typing::Fitted);
        let mut advice = of_presets(resource);
        advice.retain(|advice| match &advice.setting {
            Setting::SendPut => false,
            Setting::DropUntypedEmpties if has_types && settings.uses_types() => false,
            setting => !setting.is_in_effect(&settings),
        });
        advice
    }
}

fn of_presets(resource: &Resource) -> Vec<Advice> {
    let mut advice = Vec::new();
    for preset in Preset::VARIANTS {
        let theirs = preset.config().unwrap_or_default().settings(resource);
        let mut settings: Vec<_> = theirs
            .ignore
            .iter()
            .map(|path| Setting::Ignore(path.clone().into()))
            .collect();
        let others = [
            Setting::SendPut,
            Setting::DropEmpties,
            Setting::DropUntypedEmpties,
            Setting::Rebase(theirs.rebase),
            Setting::OverwriteOwnStatus,
        ];
        let is_set =
            |own: &Setting| own.is_in_effect(&theirs) && !own.is_in_effect(&Settings::default());
        settings.extend(others.into_iter().filter(is_set));
        advice.extend(settings.into_iter().map(|setting| Advice {
            setting,
            evidence: format!(
                "this is a known operator's resource, for which --preset {preset} sets the same"
            ),
            preset: Some(*preset),
        }));
    }
    advice
}
