//! What the report leads with: what became of the user's fields, and of the controller's writes.

use super::{OthersEntry, PathCount, ResourceReport, count};
use crate::rules::config::Mode;
use crate::rules::damage::{Fate, NextApply};

impl OthersEntry {
    /// A value that was overwritten once is an edit, and no fight. A key that is removed twice has come back.
    pub(super) fn is_lost(&self) -> bool {
        self.fate == Fate::Erased || self.fate != Fate::Kept && self.repeats > 0
    }

    pub(super) fn owner_name(&self) -> &str {
        if self.owner.is_empty() {
            "no manager"
        } else {
            &self.owner
        }
    }
}

impl ResourceReport {
    pub(super) fn taken_rows(&self) -> Vec<String> {
        let mut rows = Vec::new();
        for taken in &self.taken {
            let consequence = match taken.next_apply {
                NextApply::Conflicts => "will conflict",
                NextApply::Forces => "will force its value back",
                NextApply::Leaves => "will leave it, unless the chart changes it",
                NextApply::Overwrites => "will overwrite it",
            };
            let writes = count(taken.writes, "write");
            rows.push(format!(
                "{}: took {} from {}: its next apply {consequence} ({writes})",
                self.resource, taken.path, taken.from
            ));
        }
        rows
    }

    pub(super) fn fight_rows(&self) -> Vec<String> {
        self.others_rows(|entry| entry.is_lost())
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
                Fate::Erased | Fate::Doubted => "erased",
                Fate::Overwritten => "overwrote",
            };
            let owner = entry.owner_name();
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
