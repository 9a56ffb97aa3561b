//! The whole report for a person to read, as `--verbose` prints it.

use std::fmt;

use super::{Permission, Protected, Report, ResourceReport, Typed, Writes, count};
use crate::kube::api::Resource;
use crate::rules::config::Mode;
use crate::rules::decision::{Class, Typing};

const READ_DIFFERENTLY: &str = "\
Paths that the controller will read differently
  Directly, its own write changes these. Once they are protected, it keeps reading what you wrote,
  such as an empty list where it had none, or your false where it had the default.";

/// A heading, and the rows that one resource has under it.
pub(super) struct OutcomeGroup {
    pub(super) title: &'static str,
    pub(super) rows: fn(&ResourceReport) -> Vec<String>,
}

/// What became of users' fields and of the controller's writes. Both forms of the report have these.
pub(super) const OUTCOMES: [OutcomeGroup; 6] = [
    OutcomeGroup {
        title: "Loops",
        rows: ResourceReport::loop_rows,
    },
    OutcomeGroup {
        title: "Fields taken",
        rows: ResourceReport::taken_rows,
    },
    OutcomeGroup {
        title: "Others' entries lost",
        rows: ResourceReport::fight_rows,
    },
    OutcomeGroup {
        title: "Others' entries kept",
        rows: ResourceReport::kept_rows,
    },
    OutcomeGroup {
        title: "Conflicts returned",
        rows: ResourceReport::conflict_rows,
    },
    OutcomeGroup {
        title: "Writes refused",
        rows: ResourceReport::refusal_rows,
    },
];

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let concerns = self.concerns();
        writeln!(f, "{}", self.verdict(&concerns))?;
        for concern in concerns.iter().skip(1) {
            writeln!(f, "Also: {}\nThen: {}\n", concern.problem, concern.remedy)?;
        }
        if self.resources.is_empty() {
            return Ok(());
        }

        for OutcomeGroup { title, rows } in OUTCOMES {
            self.outcome(f, title, rows)?;
        }
        self.outcome(
            f,
            "Rules that hold the controller up",
            ResourceReport::obstacle_rows,
        )?;
        self.outcome(f, READ_DIFFERENTLY, ResourceReport::reading_rows)?;
        writeln!(f, "PUTs in the {} since putpatch started", self.uptime())?;
        let mut folded = Vec::new();
        for resource in &self.resources {
            if resource.is_routine() {
                folded.push(format!("{} ({})", resource.resource, resource.total()));
                continue;
            }
            write!(f, "\n{resource}")?;
            let advice = resource.advice(self).into_iter();
            let title =
                "Suggested rules (`putpatch report -o config` prints them with their risks)";
            section(f, title, advice.map(|advice| format!("  {advice}")))?;
        }
        if !folded.is_empty() {
            writeln!(
                f,
                "\nChild objects, Leases and Events (see -o json): {}",
                folded.join(", ")
            )?;
        }
        Ok(())
    }
}

impl Report {
    fn outcome(
        &self,
        f: &mut fmt::Formatter<'_>,
        title: &str,
        rows: fn(&ResourceReport) -> Vec<String>,
    ) -> fmt::Result {
        let rows: Vec<_> = self.resources.iter().flat_map(rows).collect();
        if rows.is_empty() {
            return Ok(());
        }
        writeln!(f, "{title}\n  {}\n", rows.join("\n  "))
    }
}

impl ResourceReport {
    pub(super) fn is_exempt(&self) -> bool {
        Resource::from(self.resource.as_str()).is_exempt()
    }

    /// What its PUTs and patches did, if there is more to say than for the PUTs.
    pub(super) fn effect_line(&self) -> Option<String> {
        (self.patches + self.noop_writes > 0).then(|| {
            let all = count(self.stored_writes + self.noop_writes, "accepted write");
            format!(
                "{all}, {} of them by a patch or an apply: {} stored nothing",
                self.patches, self.noop_writes
            )
        })
    }

    fn wake_rows(&self) -> Vec<String> {
        let mut rows = Vec::new();
        if self.woken > 0 {
            rows.push(format!("{:>6}  woken by an extra watch event, since the withheld noise would have raised the generation", self.woken));
        }
        if self.not_woken > 0 {
            rows.push(format!("{:>6}  not woken, since an extra event could harm its client: if it filters by generation, it may stall", self.not_woken));
        }
        rows
    }

    /// Whether these are the controller's own objects, and nothing is amiss with them.
    pub(super) fn is_routine(&self) -> bool {
        let compared: u64 = self.types.iter().map(|row| row.writes).sum();
        let has_only_children = compared > 0 && self.child_writes == compared;
        let is_amiss = !self.taken.is_empty()
            || !self.fight_rows().is_empty()
            || !self.loops.is_empty()
            || self.repeated > 0
            || self.ignore_bypassed > 0
            || !self.missing_permissions.is_empty();
        self.is_exempt() || has_only_children && !is_amiss
    }
}

impl fmt::Display for ResourceReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.resource)?;
        section(f, "Writes", self.writes.iter().map(writes_row))?;
        section(
            f,
            "Of any verb",
            self.effect_line()
                .map(|line| format!("  {line}"))
                .into_iter(),
        )?;
        section(f, "Waking the controller", self.wake_rows().into_iter())?;
        section(f, "Go types", self.types.iter().map(typed_row))?;
        let title = if self.writes.iter().all(|row| row.mode == Mode::Observe) {
            "Paths that would be protected"
        } else {
            "Paths protected"
        };
        section(f, title, self.protected.iter().map(noise_row))?;
        section(
            f,
            "Paths that the next write without a change of finalizers would lose",
            self.protected_with_finalizers.iter().map(noise_row),
        )?;
        section(
            f,
            "Paths not protected: the server refused the rewritten write, and took the original",
            self.unprotected.iter().map(noise_row),
        )?;
        section(
            f,
            "Empty values that were sent",
            self.sent_empties
                .iter()
                .map(|row| format!("{:>6}  {}", row.writes, row.path)),
        )?;
        let blocking = self.blocking.iter().map(|row| {
            let class = match (row.class, row.path.as_str()) {
                (Class::Empty, _) => "an empty value",
                (_, "/*") => "outside metadata, in protobuf, which has no names without types",
                _ => "an edit",
            };
            format!(
                "{:>6}  {}  ({class}; {} with finalizers)",
                row.writes, row.path, row.with_finalizers
            )
        });
        section(f, "Paths that kept a write from being a patch", blocking)?;
        let missing = self.missing_permissions.iter().map(|missing| {
            let effect = match missing.verb {
                Permission::Get => "writes are not protected",
                Permission::List | Permission::Watch => "stale finalizer writes are not rebased",
                Permission::Patch => "an equivalent PUT is sent instead",
            };
            format!(
                "  {}: {effect}. To grant it, add to the role:\n      - {}",
                missing.verb, missing.rule
            )
        });
        section(f, "Missing permissions", missing)?;
        let warnings = [
            (
                self.wanted_types,
                "had differences that the controller's Go types could explain: inject without --no-read-types, or use --types",
            ),
            (
                self.without_schema,
                "had no schema, so respelled values, defaults, empty values and status counted as edits",
            ),
            (
                self.ignore_bypassed,
                "may have changed a path that a rule ignores: see \"Where a rule cannot hold\" in the manual",
            ),
            (
                self.respelled_anyway,
                "came back respelled anyway: look for a mutating webhook",
            ),
            (
                if self.obstacles.is_empty() {
                    self.repeated
                } else {
                    0
                },
                "repeated a suppressed change in a tight loop: the controller may compare spellings",
            ),
        ];
        let warnings = warnings
            .into_iter()
            .filter(|(writes, _)| *writes > 0)
            .map(|(writes, what)| format!("  {} {what}", count(writes, "write")));
        section(f, "Not helping", warnings)
    }
}

fn writes_row(row: &Writes) -> String {
    let remark = match row.mode {
        Mode::Observe => " (observed: the original was sent)",
        Mode::Rewrite | Mode::Off => "",
    };
    format!("{:>6}  {:<8} {}{remark}", row.count, row.action, row.reason)
}

fn typed_row(row: &Typed) -> String {
    let what = match row.types {
        Typing::Fitted if !row.opaque.is_empty() => format!(
            "written by {}, whose own decoders hide {}",
            row.go_type.as_deref().unwrap_or_default(),
            row.opaque.join(", ")
        ),
        Typing::Fitted => format!("written by {}", row.go_type.as_deref().unwrap_or_default()),
        Typing::Unfitted => "fitted none of the types, like any unstructured write".to_owned(),
        Typing::None => "had no types".to_owned(),
        Typing::Ignored => "left them unused, by `types: ignore` or `empties: keep`".to_owned(),
    };
    format!("{:>6}  {what}", row.writes)
}

fn noise_row(row: &Protected) -> String {
    format!(
        "{:>6}  {}  ({})",
        row.writes,
        row.path,
        row.noise.explain(row.go_type.as_deref())
    )
}

fn section(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    rows: impl Iterator<Item = String>,
) -> fmt::Result {
    let mut rows = rows.peekable();
    if rows.peek().is_some() {
        writeln!(f, "  {title}")?;
    }
    rows.try_for_each(|row| writeln!(f, "  {row}"))
}
