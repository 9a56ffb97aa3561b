//! What the report leads with: what became of the user's fields, and of the controller's writes.

use super::{Conflicts, Looping, OthersEntry, PathCount, ResourceReport, count};
use crate::rules::config::Mode;
use crate::rules::damage::{Fate, NextApply};
use crate::rules::loops::Pattern;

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

impl Looping {
    /// What the controller does, as the rest of a sentence.
    pub(super) fn describe(&self, resource: &str) -> String {
        let Self {
            pattern,
            path,
            with,
            ..
        } = self;
        let deed = match pattern {
            Pattern::Timestamp => format!("writes a new time at {path} of {resource} on each pass"),
            Pattern::Stamp => format!("writes a new value at {path} of {resource} on each pass"),
            Pattern::Fight => format!("and {with} keep undoing each other at {path} of {resource}"),
            Pattern::Flip => format!("keeps changing {path} of {resource} back and forth"),
            Pattern::Growth => format!("adds to {path} of {resource} on each pass"),
            Pattern::Recreation => {
                format!("creates and deletes the same {resource} again and again")
            }
        };
        format!("{deed} ({pattern})")
    }
}

impl ResourceReport {
    pub(super) fn loop_rows(&self) -> Vec<String> {
        let row = |own: &Looping| {
            format!(
                "the controller {}: {}",
                own.describe(&self.resource),
                count(own.writes, "write")
            )
        };
        self.loops.iter().map(row).collect()
    }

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
        let Conflicts {
            contested,
            paths,
            returned,
            ..
        } = &self.conflicts;
        let others = paths
            .iter()
            .filter(|row| contested.iter().all(|own| own.path != row.path));
        let paths = Vec::from_iter(contested.iter().chain(others).cloned());
        self.failure_rows(*returned, "got 409", &paths)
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
