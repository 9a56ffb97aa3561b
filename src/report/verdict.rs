//! The lines with which a report opens: protected or not, why, and the one thing to do next.

use serde::Serialize;

use super::concerns::{Concern, Trouble};
use super::{Report, ResourceReport, count};
use crate::kube::api::Resource;
use crate::rules::config::{Config, Mode};
use crate::rules::decision::Action;

/// How well a controller is protected.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    #[strum(to_string = "Protected")]
    Protected,
    #[strum(to_string = "Partly protected")]
    PartlyProtected,
    #[strum(to_string = "Not protected")]
    NotProtected,
}

impl Standing {
    /// `concerns` has the gravest first.
    pub(crate) fn of(concerns: &[Concern], rewrites: bool) -> Self {
        match concerns.first() {
            _ if !rewrites => Self::NotProtected,
            Some(gravest) if gravest.code <= Trouble::NoTraffic => Self::NotProtected,
            Some(_) => Self::PartlyProtected,
            None => Self::Protected,
        }
    }
}

impl Report {
    pub(crate) fn uptime(&self) -> String {
        crate::kube::scalar::duration::format((self.seconds as i64).saturating_mul(1_000_000_000))
    }

    /// The settings with `--mode` applied.
    pub(crate) fn config_in_force(&self) -> Config {
        let mut config = self.config.clone();
        if let Some(mode) = self.mode_flag {
            config.set_mode(mode);
        }
        config
    }

    /// Whether any resource that the controller writes is in rewrite mode. Before its first write, any at all.
    pub(crate) fn rewrites(&self) -> bool {
        let config = self.config_in_force();
        if self.written().next().is_none() {
            return config.has_mode(Mode::Rewrite);
        }
        let mut resources = self
            .written()
            .map(|resource| Resource::from(resource.resource.as_str()));
        resources.any(|resource| config.settings(&resource).mode == Mode::Rewrite)
    }

    /// The resources that have had PUTs, but for Leases and Events.
    fn written(&self) -> impl Iterator<Item = &ResourceReport> {
        self.resources
            .iter()
            .filter(|resource| !resource.is_exempt() && resource.total() > 0)
    }

    pub(super) fn verdict(&self, concerns: &[Concern]) -> String {
        let standing = Standing::of(concerns, self.rewrites());
        let gravest = concerns.first();
        let (cause, next) = match gravest {
            Some(concern) if concern.code <= Trouble::ConfigRefused || self.rewrites() => {
                (concern.problem.clone(), concern.remedy.as_str())
            }
            _ if self.rewrites() && self.has_advice() => (
                self.activity(),
                "Weigh the suggested rules. `putpatch report -o config` prints each with its risk.",
            ),
            _ if self.rewrites() => (self.activity(), "Nothing."),
            _ if !self.observes() => (
                "The mode is off for what the controller writes.".to_owned(),
                "Set `mode: rewrite`.",
            ),
            _ => (
                format!(
                    "putpatch only observes, and sends every write as it came. {}",
                    self.activity()
                ),
                match gravest {
                    Some(concern) if concern.code < Trouble::FieldsTaken => concern.remedy.as_str(),
                    _ => {
                        "Switch to rewrite mode. `putpatch report -o config` prints a config file that does."
                    }
                },
            ),
        };
        format!("{standing}. {cause}\nNext: {next}\n")
    }

    fn observes(&self) -> bool {
        self.config_in_force().has_mode(Mode::Observe)
    }

    fn has_advice(&self) -> bool {
        self.resources
            .iter()
            .any(|resource| !resource.advice(self).is_empty())
    }

    /// One or two sentences on what the controller has done.
    fn activity(&self) -> String {
        let uptime = self.uptime();
        if self.written().next().is_some() {
            let all = count(self.written().map(ResourceReport::total).sum(), "PUT");
            let (mode, verb) = if self.rewrites() {
                (Mode::Rewrite, "has rewritten")
            } else {
                (Mode::Observe, "would have rewritten")
            };
            let rewritten: u64 = self
                .written()
                .map(|resource| resource.rewritten_in(mode))
                .sum();
            return format!("In {uptime}, putpatch {verb} {rewritten} of {all}.");
        }

        let silence = format!("No PUT to an object has reached putpatch in {uptime}.");
        let holds_a_lease = self
            .resources
            .iter()
            .any(|resource| resource.resource.starts_with("leases."));
        if self.lease_reads > 0 && !holds_a_lease {
            return format!(
                "{silence} The controller reads a Lease that it does not hold, so this is a standby replica."
            );
        }
        format!(
            "{silence} The controller is connected ({}; open watches: {}), but is idle or writes in other ways.",
            count(self.requests, "request"),
            self.open_watches,
        )
    }
}

impl ResourceReport {
    fn rewritten_in(&self, mode: Mode) -> u64 {
        let rows = self
            .writes
            .iter()
            .filter(|row| row.action != Action::Forward && row.mode == mode);
        rows.map(|row| row.count).sum()
    }
}
