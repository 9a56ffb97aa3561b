//! What the report leads with: what became of the user's fields, and of the controller's writes.

use super::{OthersEntry, PathCount, Report, ResourceReport, count};
use crate::config::Mode;
use crate::damage::{Fate, NextApply};

impl Report {
    /// Why there is nothing to tell, if there is not.
    pub(super) fn silence(&self, span: &str) -> Option<String> {
        if self.resources.iter().any(|resource| !resource.is_exempt()) {
            return None;
        }
        let holds_a_lease = self
            .resources
            .iter()
            .any(|resource| resource.resource.starts_with("leases."));
        let Some(requests) = self.requests else {
            return Some(format!(
                "No PUT has reached putpatch in the {span} since it started."
            ));
        };
        Some(if requests == 0 {
            format!(
                "No request has reached putpatch in the {span} since it started. The controller is \
                 not running, or it bypasses the proxy."
            )
        } else if self.lease_reads > 0 && !holds_a_lease {
            format!(
                "No PUT has reached putpatch in the {span} since it started. The controller reads a \
                 Lease that it does not hold, so this is a standby replica: ask the leader."
            )
        } else {
            format!(
                "No PUT to an object has reached putpatch in the {span} since it started. The controller \
                 is connected ({}; open watches: {}), but is idle or writes in other ways.",
                count(requests, "request"),
                self.open_watches,
            )
        })
    }
}

impl ResourceReport {
    pub(super) fn taken_rows(&self) -> Vec<String> {
        let mut rows = Vec::new();
        for taken in &self.taken {
            let consequence = match taken.next_apply {
                _ if taken.conflicts => "will conflict",
                Some(NextApply::Forces) => "will force its value back",
                Some(NextApply::Leaves) => "will leave it, unless the chart changes it",
                _ => "will overwrite it",
            };
            let writes = count(taken.writes, "write");
            rows.push(format!(
                "{}: took {} from {}: its next apply {consequence} ({writes})",
                self.resource, taken.path, taken.from
            ));
        }
        rows
    }

    /// A value that was overwritten once is an edit, and no fight.
    pub(super) fn fight_rows(&self) -> Vec<String> {
        self.others_rows(|entry| {
            entry.fate == Fate::Erased || entry.fate == Fate::Overwritten && entry.repeats > 0
        })
    }

    pub(super) fn kept_rows(&self) -> Vec<String> {
        self.others_rows(|entry| entry.fate == Fate::Kept)
    }

    fn others_rows(&self, is_shown: fn(&&OthersEntry) -> bool) -> Vec<String> {
        let mut rows = Vec::new();
        for entry in self.others.iter().filter(is_shown) {
            let verb = match entry.fate {
                Fate::Kept if entry.mode == Mode::Observe => "would keep",
                Fate::Kept => "kept",
                Fate::Erased => "erased",
                Fate::Overwritten => "overwrote",
            };
            let owner = if entry.owner.is_empty() {
                "no manager"
            } else {
                &entry.owner
            };
            let writes = count(entry.writes, "write");
            rows.push(format!(
                "{}: {verb} {} of {owner} ({writes})",
                self.resource, entry.path
            ));
        }
        rows
    }

    pub(super) fn reading_rows(&self) -> Vec<String> {
        let mut rows = Vec::new();
        for row in &self.read_differently {
            rows.push(format!(
                "{}: {} ({})",
                self.resource,
                row.path,
                count(row.writes, "write")
            ));
        }
        rows
    }

    pub(super) fn obstacle_rows(&self) -> Vec<String> {
        let mut rows = Vec::new();
        for obstacle in &self.obstacles {
            rows.push(format!(
                "{}: the rule `{}` kept a change out of {} that then looped or failed. Narrow or remove it",
                self.resource,
                obstacle.rule,
                count(obstacle.writes, "write"),
            ));
        }
        rows
    }

    pub(super) fn conflict_rows(&self) -> Vec<String> {
        self.failure_rows(self.conflicts.returned, "got 409", &self.conflicts.paths)
    }

    pub(super) fn refusal_rows(&self) -> Vec<String> {
        self.failure_rows(self.refused, "refused", &self.refused_paths)
    }

    /// Replicas race for a Lease as a matter of course.
    fn failure_rows(&self, writes: u64, what: &str, paths: &[PathCount]) -> Vec<String> {
        if writes == 0 || self.is_exempt() {
            return Vec::new();
        }
        let heading = format!("{}: {} {what}", self.resource, count(writes, "write"));
        let paths = paths
            .iter()
            .map(|row| format!("{:>6}  {}", row.writes, row.path));
        std::iter::once(heading).chain(paths).collect()
    }
}
