//! The report on one screen: the verdict, what became of users' fields, and a few lines for each resource.

use super::text::{OUTCOMES, OutcomeGroup};
use super::{Report, ResourceReport, Trouble, count};
use crate::rules::config::Mode;
use crate::rules::decision::{Action, Typing};

const MAX_ROWS: usize = 5;
const MAX_RESOURCES: usize = 4;

impl Report {
    pub(crate) fn brief(&self) -> String {
        let concerns = self.concerns();
        let mut text = self.verdict(&concerns);
        if self.resources.iter().all(ResourceReport::is_exempt) && concerns.len() < 2 {
            return text;
        }

        // The outcomes below say more of loops and of the last two kinds.
        let others = concerns.iter().skip(1).filter(|concern| {
            concern.code < Trouble::FieldsTaken && concern.code != Trouble::WriteLoop
        });
        text += &section(
            "Also",
            others.map(|concern| concern.problem.clone()).collect(),
        );
        for OutcomeGroup { title, rows } in OUTCOMES {
            text += &section(title, self.resources.iter().flat_map(rows).collect());
        }

        let mut resources: Vec<_> = self
            .resources
            .iter()
            .filter(|resource| !resource.is_routine())
            .collect();
        resources.sort_by_key(|resource| std::cmp::Reverse(resource.total() + resource.patches));
        for resource in resources.iter().take(MAX_RESOURCES) {
            text += &format!("\n{}\n", resource.resource);
            for line in resource.digest(self) {
                text += &format!("  {line}\n");
            }
        }
        match self.resources.len() - resources.len().min(MAX_RESOURCES) {
            0 => text + "\n--verbose shows everything.\n",
            more => {
                text + &format!(
                    "\n--verbose shows everything, and {}.\n",
                    count(more as u64, "more resource")
                )
            }
        }
    }
}

fn section(title: &str, rows: Vec<String>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    format!("\n{title}\n  {}\n", first_few(rows).join("\n  "))
}

fn first_few(mut rows: Vec<String>) -> Vec<String> {
    if rows.len() > MAX_ROWS + 1 {
        let more = rows.split_off(MAX_ROWS).len();
        rows.push(format!("and {more} more"));
    }
    rows
}

impl ResourceReport {
    fn digest(&self, report: &Report) -> Vec<String> {
        let is_observed = self.writes.iter().all(|row| row.mode == Mode::Observe);
        let mut lines = Vec::from_iter((self.total() > 0).then(|| self.writes_line(is_observed)));
        lines.extend(self.effect_line());
        for row in self.types.iter().filter(|row| row.types == Typing::Fitted) {
            let name = row.go_type.as_deref().unwrap_or_default();
            let hidden = if row.opaque.is_empty() {
                String::new()
            } else {
                format!(
                    ", which cannot be seen into at {}",
                    first_few(row.opaque.clone()).join(", ")
                )
            };
            lines.push(format!("Go type: {name}{hidden}"));
        }

        let mut paths: Vec<_> = self.protected.iter().map(|row| row.path.clone()).collect();
        paths.dedup();
        if !paths.is_empty() {
            let title = if is_observed {
                "Paths that would be protected"
            } else {
                "Paths protected"
            };
            lines.push(format!("{title}: {}", first_few(paths).join(", ")));
        }
        if self.woken > 0 {
            lines.push(format!(
                "The controller was woken by an extra watch event {}",
                count(self.woken, "time")
            ));
        }
        if self.not_woken > 0 {
            lines.push(format!(
                "It was not woken {}: if it filters events by generation, it may stall",
                count(self.not_woken, "time")
            ));
        }
        let advice = self.advice(report).into_iter();
        lines.extend(first_few(
            advice
                .map(|advice| format!("Suggested rule: {advice}"))
                .collect(),
        ));
        lines
    }

    fn writes_line(&self, is_observed: bool) -> String {
        let mut parts = Vec::new();
        for (action, what) in [
            (Action::Patch, "turned into patches"),
            (Action::Repair, "sent without their noise"),
            (Action::Forward, "sent as they came"),
        ] {
            let rows = self.writes.iter().filter(|row| row.action == action);
            let writes: u64 = rows.map(|row| row.count).sum();
            if writes > 0 {
                parts.push(format!("{writes} {what}"));
            }
        }
        let tense = if is_observed {
            ", of which rewrite mode would have had"
        } else {
            ":"
        };
        format!("{}{tense} {}", count(self.total(), "PUT"), parts.join(", "))
    }
}
