//! The report as a config file: the running one, switched on, with the suggested rules added.

use serde_saphyr::SerializeError;

use super::advice::{Advice, Setting};
use super::{Report, ResourceReport};
use crate::kube::wire::json::quote;
use crate::rules::config::Mode;

const HEADER: &str = "\
# The running settings with observe mode switched off, and the rules that the traffic suggests.
# Read each suggestion's risk before you use this file.
";

impl Report {
    pub(crate) fn suggested_config(&self) -> Result<String, SerializeError> {
        let mut text = HEADER.to_owned();
        if let Some(warning) = self.lack_of_evidence() {
            text += &format!("# Warning: {warning}.\n");
        }
        if self
            .resources
            .iter()
            .any(|resource| resource.on_needed_types().is_some())
        {
            text += "# No rule is suggested for empty values. The controller's Go types settle those: inject without --no-read-types, or use --types.\n";
        }

        let mut settings = self.config.clone();
        settings.mode = switched_on(settings.mode);
        let mut running = std::mem::take(&mut settings.resources);
        for rule in &mut running {
            rule.mode = rule.mode.map(switched_on);
        }
        let settings = serde_saphyr::to_string(&settings)?;
        text.extend(
            settings
                .split_inclusive('\n')
                .filter(|line| !line.starts_with("resources:")),
        );

        let mut rules = String::new();
        if !running.is_empty() {
            rules += &indented(&serde_saphyr::to_string(&running)?, "  ");
        }
        for resource in &self.resources {
            rules += &suggestion(&resource.resource, resource.advice(self));
        }
        text += if rules.is_empty() {
            "resources: []\n"
        } else {
            "resources:\n"
        };
        Ok(text + &rules)
    }

    pub(crate) fn lack_of_evidence(&self) -> Option<&'static str> {
        let has_seen_none = self.resources.iter().all(ResourceReport::is_exempt);
        has_seen_none.then_some("putpatch has seen no write yet, so it has nothing to suggest")
    }
}

fn switched_on(mode: Mode) -> Mode {
    match mode {
        Mode::Observe | Mode::Rewrite => Mode::Rewrite,
        Mode::Off => Mode::Off,
    }
}

/// One rule, with each comment above its key. The YAML library can put one only after a key.
///
/// Names and paths are the callers' text, so they are written as JSON strings.
fn suggestion(resource: &str, mut all: Vec<Advice>) -> String {
    if all.is_empty() {
        return String::new();
    }
    all.sort_by_key(|advice| advice.setting.key());

    let mut text = format!("  - resource: {}\n", quote(resource));
    for same_key in all.chunk_by(|one, next| one.setting.key() == next.setting.key()) {
        for advice in same_key {
            text += &indented(&advice.comment(), "    # ");
        }
        text += &format!("    {}:", same_key[0].setting.key());
        for advice in same_key {
            text += &match &advice.setting {
                Setting::Ignore(path)
                | Setting::IgnoreWithFinalizers(path)
                | Setting::IgnoreIfOwnedByOthers(path)
                | Setting::MayRemove(path)
                | Setting::Throttle(path) => {
                    format!("\n      - {}", quote(path))
                }
                other => format!(" {}", other.value()),
            };
        }
        text.push('\n');
    }
    text
}

/// Every character that YAML could take for the end of a line starts a new one, so a comment stays one.
fn indented(text: &str, prefix: &str) -> String {
    let lines = text.split(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'));
    lines
        .filter(|line| !line.is_empty())
        .map(|line| format!("{prefix}{line}\n"))
        .collect()
}
