//! The lines with which a report opens: protected or not, why, and the one thing to do next.

use serde::Serialize;

use super::concerns::{Concern, Trouble};
use super::{Report, ResourceReport, count};
use crate::config::Mode;
use crate::decision::Action;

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
        crate::scalar::duration::format((self.seconds as i64).saturating_mul(1_000_000_000))
    }

    /// An older putpatch does not say its mode, but each of its counts does.
    pub(crate) fn mode_in_force(&self) -> Mode {
        let counted = self
            .resources
            .iter()
            .flat_map(|resource| &resource.writes)
            .next();
        self.mode
            .or(counted.map(|row| row.mode))
            .unwrap_or(self.config.mode)
    }

    /// Whether any resource is in rewrite mode, as far as the report shows.
    pub(crate) fn rewrites(&self) -> bool {
        let mode = self.mode_in_force();
        // `--mode` overrules the rules too.
        let rules_count = mode == self.config.mode;
        mode == Mode::Rewrite
            || rules_count
                && self
                    .config
                    .resources
                    .iter()
                    .any(|rule| rule.mode == Some(Mode::Rewrite))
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
            _ if self.mode_in_force() == Mode::Off => {
                ("The mode is off.".to_owned(), "Set `mode: rewrite`.")
            }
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

    fn has_advice(&self) -> bool {
        self.resources
            .iter()
            .any(|resource| !resource.advice(&self.config).is_empty())
    }

    /// One or two sentences on what the controller has done.
    fn activity(&self) -> String {
        let uptime = self.uptime();
        let written: Vec<_> = self
            .resources
            .iter()
            .filter(|resource| !resource.is_exempt())
            .collect();
        if !written.is_empty() {
            let all = count(written.iter().map(|resource| resource.total()).sum(), "PUT");
            let rewritten: u64 = written.iter().map(|resource| resource.rewritten()).sum();
            let verb = if self.rewrites() {
                "has rewritten"
            } else {
                "would have rewritten"
            };
            return format!("In {uptime}, putpatch {verb} {rewritten} of {all}.");
        }

        let silence = format!("No PUT to an object has reached putpatch in {uptime}.");
        let holds_a_lease = self
            .resources
            .iter()
            .any(|resource| resource.resource.starts_with("leases."));
        match self.requests {
            Some(_) if self.lease_reads > 0 && !holds_a_lease => {
                format!(
                    "{silence} The controller reads a Lease that it does not hold, so this is a standby replica."
                )
            }
            Some(requests) => format!(
                "{silence} The controller is connected ({}; open watches: {}), but is idle or writes in other ways.",
                count(requests, "request"),
                self.open_watches,
            ),
            None => silence,
        }
    }
}

impl ResourceReport {
    pub(super) fn rewritten(&self) -> u64 {
        let rows = self
            .writes
            .iter()
            .filter(|row| row.action != Action::Forward);
        rows.map(|row| row.count).sum()
    }
}
