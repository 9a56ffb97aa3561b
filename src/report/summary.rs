//! The lines with which `run` ends.

use super::{Report, ResourceReport, count};
use crate::rules::config::Mode;
use crate::rules::decision::Action;

impl Report {
    /// A line for each resource with a rewritten write.
    pub(crate) fn summary(&self) -> String {
        if self.requests == 0 {
            return "putpatch: the command sent no request through putpatch. If it ignores KUBECONFIG, try:\n  \
putpatch run -- sh -c 'exec PROGRAM --kubeconfig \"$KUBECONFIG\"'\n".to_owned();
        }
        let lines: String = self
            .resources
            .iter()
            .filter_map(ResourceReport::summary)
            .collect();
        if lines.is_empty() {
            let all = self.resources.iter().map(ResourceReport::total).sum();
            return format!("putpatch: rewrote 0 of {}\n", count(all, "PUT"));
        }
        lines
    }
}

impl ResourceReport {
    pub(super) fn total(&self) -> u64 {
        self.writes.iter().map(|row| row.count).sum()
    }

    fn summary(&self) -> Option<String> {
        const PATHS_SHOWN: usize = 5;

        let rewritten: Vec<_> = self
            .writes
            .iter()
            .filter(|row| row.action != Action::Forward)
            .collect();
        let verb = match rewritten.first()?.mode {
            Mode::Observe => "would have rewritten",
            Mode::Rewrite | Mode::Off => "rewrote",
        };
        let done: u64 = rewritten.iter().map(|row| row.count).sum();
        let all = count(self.total(), "PUT");
        let kinds: Vec<_> = rewritten
            .iter()
            .map(|row| format!("{} {} ({})", row.count, row.action, row.reason))
            .collect();
        let mut line = format!(
            "putpatch: {verb} {done} of {all} to {}: {}",
            self.resource,
            kinds.join(", ")
        );

        if !self.protected.is_empty() {
            line.push_str("; protected");
        }
        for row in self.protected.iter().take(PATHS_SHOWN) {
            line.push(' ');
            line.push_str(&row.path);
        }
        if self.protected.len() > PATHS_SHOWN {
            line.push_str(" and more");
        }
        Some(line + "\n")
    }
}
