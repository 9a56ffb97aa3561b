//! The report as a config file: the running one, switched on, with the suggested rules added.

use serde::Serialize;
use serde_saphyr::{CommentPosition, Commented, SerializeError};

use super::advice::Setting;
use super::{Report, ResourceReport};
use crate::config::{
    Config, Edits, Empties, Mode, Others, OwnStatus, Rebase, Rule, SendAs, TypeUse, Wake,
};

const HEADER: &str = "\
# The running settings with observe mode switched off, and the rules that the traffic suggests.
# Read each suggestion's risk before you use this file.
";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SuggestedConfig<'a> {
    mode: Mode,
    empties: Empties,
    edits: Edits,
    rebase: Rebase,
    send: SendAs,
    types: TypeUse,
    own_status: OwnStatus,
    wake: Wake,
    others: Others,
    resources: Vec<AnyRule<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum AnyRule<'a> {
    Running(Rule),
    Suggested(Suggestion<'a>),
}

/// A rule with a comment beside each value.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Suggestion<'a> {
    resource: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    send: Option<Commented<SendAs>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    empties: Option<Commented<Empties>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rebase: Option<Commented<Rebase>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    own_status: Option<Commented<OwnStatus>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignore: Vec<Commented<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignore_with_finalizers: Vec<Commented<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    others: Option<Commented<Others>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignore_if_owned_by_others: Vec<Commented<String>>,
}

impl Report {
    pub(crate) fn suggested_config(&self) -> Result<String, SerializeError> {
        let mut resources = Vec::new();
        for mut rule in self.config.resources.iter().cloned() {
            rule.mode = rule.mode.map(switched_on);
            resources.push(AnyRule::Running(rule));
        }
        resources.extend(
            self.resources
                .iter()
                .filter_map(|report| suggestion(report, &self.config))
                .map(AnyRule::Suggested),
        );
        let config = SuggestedConfig {
            mode: switched_on(self.config.mode),
            empties: self.config.empties,
            edits: self.config.edits,
            rebase: self.config.rebase,
            send: self.config.send,
            types: self.config.types,
            own_status: self.config.own_status,
            wake: self.config.wake,
            others: self.config.others,
            resources,
        };
        // A comment above a value would come between it and its key.
        let options = serde_saphyr::ser_options! { comment_position: CommentPosition::Inline };
        let yaml = serde_saphyr::to_string_with_options(&config, options)?;
        let warning = self
            .lack_of_evidence()
            .map(|text| format!("# Warning: {text}.\n"))
            .unwrap_or_default();
        Ok(format!("{HEADER}{warning}{yaml}"))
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

fn suggestion<'a>(report: &'a ResourceReport, config: &Config) -> Option<Suggestion<'a>> {
    let all = Some(report.advice(config)).filter(|all| !all.is_empty())?;
    let mut rule = Suggestion {
        resource: &report.resource,
        ..Suggestion::default()
    };
    for advice in all {
        let comment = advice.comment();
        match advice.setting {
            Setting::SendPut => rule.send = Some(Commented(SendAs::Put, comment)),
            Setting::DropEmpties => rule.empties = Some(Commented(Empties::Drop, comment)),
            Setting::Rebase(level) => rule.rebase = Some(Commented(level, comment)),
            Setting::OverwriteOwnStatus => {
                rule.own_status = Some(Commented(OwnStatus::Overwrite, comment))
            }
            Setting::KeepOthers => rule.others = Some(Commented(Others::Keep, comment)),
            Setting::IgnoreIfOwnedByOthers(path) => rule
                .ignore_if_owned_by_others
                .push(Commented(path, comment)),
            Setting::Ignore(path) => rule.ignore.push(Commented(path, comment)),
            Setting::IgnoreWithFinalizers(path) => {
                rule.ignore_with_finalizers.push(Commented(path, comment))
            }
        }
    }
    Some(rule)
}
