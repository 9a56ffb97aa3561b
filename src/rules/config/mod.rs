//! The config file: settings, and rules that override them per resource.

mod pointer;
mod preset;
mod resource_pattern;
mod schema;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use crate::kube::api::Resource;
use crate::kube::user_files::text::{self, TextError, null_as_default};

pub use pointer::{Pointer, Removable};
pub use preset::Preset;
pub use resource_pattern::ResourcePattern;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    IntoStaticStr,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Mode {
    /// Turn PUTs into patches and repairs.
    #[default]
    Rewrite,
    /// Decide and count, but forward every original.
    Observe,
    /// Do not inspect.
    Off,
}

/// When empty values count as noise.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Empties {
    /// Only where the caller's Go type proves it.
    #[default]
    Auto,
    Keep,
    Drop,
    /// As `Drop` in a write that no Go type fits, and as `Auto` in one that a type does.
    DropUntyped,
}

impl Empties {
    /// Whether empty values can count as noise without proof.
    pub fn may_drop(self) -> bool {
        matches!(self, Self::Drop | Self::DropUntyped)
    }
}

/// What is sent for a write that has an edit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Edits {
    #[default]
    Repair,
    Forward,
}

/// Which stale writes are carried to the live version.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Rebase {
    /// A change of finalizers, over other changes of finalizers.
    #[default]
    #[serde(alias = "finalizers")]
    Auto,
    Never,
    /// A change of finalizers, over anything.
    Always,
    /// As `Always`, and also any write that touches nothing that has changed.
    Merge,
}

/// The verb for a write that has no edit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SendAs {
    #[default]
    Patch,
    Put,
}

/// Whether the caller's Go types are used, where they are known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TypeUse {
    #[default]
    Use,
    Ignore,
}

/// What a stale status write does where it meets its own manager's changes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OwnStatus {
    /// It gets a 409, as it does over anyone else's.
    #[default]
    Conflict,
    /// It replaces them, as a patch would.
    Overwrite,
}

/// Whether a controller gets the watch event that its withheld noise would have caused.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wake {
    /// After a write that stores something, if its client library is known to take no harm.
    #[default]
    Auto,
    Never,
}

/// What a write does to entries that other field managers own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Others {
    /// It removes those that it leaves out, as it does directly.
    #[default]
    Overwrite,
    Keep,
}

/// What applies to one resource.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub mode: Mode,
    pub empties: Empties,
    pub edits: Edits,
    pub rebase: Rebase,
    pub send: SendAs,
    pub types: TypeUse,
    pub own_status: OwnStatus,
    pub wake: Wake,
    pub others: Others,
    /// What may be removed in spite of `others: keep`.
    pub may_remove: Vec<Removable>,
    pub ignore_if_owned_by_others: Vec<Pointer>,
    pub ignore: Vec<Pointer>,
    /// For a write that adds or removes a finalizer.
    pub ignore_with_finalizers: Vec<Pointer>,
    /// A write that changes nothing but these is stored at most once a minute.
    pub throttle: Vec<Pointer>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    pub mode: Mode,
    pub empties: Empties,
    pub edits: Edits,
    pub rebase: Rebase,
    pub send: SendAs,
    pub types: TypeUse,

    pub own_status: OwnStatus,

    pub wake: Wake,

    pub others: Others,
    #[serde(deserialize_with = "null_as_default")]
    pub resources: Vec<Rule>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Rule {
    pub resource: ResourcePattern,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empties: Option<Empties>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edits: Option<Edits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebase: Option<Rebase>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub send: Option<SendAs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub types: Option<TypeUse>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_status: Option<OwnStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wake: Option<Wake>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub others: Option<Others>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub may_remove: Vec<Removable>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore_if_owned_by_others: Vec<Pointer>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<Pointer>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore_with_finalizers: Vec<Pointer>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub throttle: Vec<Pointer>,
}

impl Settings {
    /// The settings for a write that adds or removes a finalizer.
    pub fn with_finalizers(&self) -> Self {
        let mut settings = self.clone();
        settings.ignore.append(&mut settings.ignore_with_finalizers);
        settings
    }

    /// The rule that covers a JSON pointer, as a config file has it.
    pub fn rule_for(&self, path: &str) -> Option<String> {
        let lists = [
            ("ignore", &self.ignore),
            ("ignoreWithFinalizers", &self.ignore_with_finalizers),
        ];
        lists.into_iter().find_map(|(key, rules)| {
            let rule = rules.iter().find(|rule| rule.covers(path))?;
            Some(format!("{key}: {}", String::from(rule.clone())))
        })
    }

    /// Whether anything that other managers own is protected.
    pub fn guards_others(&self) -> bool {
        self.others == Others::Keep || !self.ignore_if_owned_by_others.is_empty()
    }

    /// `empties: keep` promises that what is stored equals the PUT but for spelling.
    pub fn uses_types(&self) -> bool {
        self.types == TypeUse::Use && self.empties != Empties::Keep
    }
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, TextError> {
        // One at the end of a path would make another path, to which the rule would then apply.
        text::refuse_no_break_spaces(text)?;
        text::document(text).map(Option::unwrap_or_default)
    }

    /// Puts a preset's rules before this config's own, which can then override them.
    pub fn with_preset(mut self, preset: Option<Preset>) -> Result<Self, TextError> {
        if let Some(preset) = preset {
            self.resources.splice(..0, preset.config()?.resources);
        }
        Ok(self)
    }

    /// Applies `--mode`. Asking to observe overrules the resources too, so that the flag alone
    /// makes a trial safe.
    pub fn set_mode(&mut self, mode: Mode) {
        self.mode = mode;
        for rule in &mut self.resources {
            rule.mode
                .take_if(|own| *own == Mode::Rewrite && mode != Mode::Rewrite);
        }
    }

    /// Whether this is the mode at the top of the file, or that of any rule.
    pub fn has_mode(&self, mode: Mode) -> bool {
        self.mode == mode || self.resources.iter().any(|rule| rule.mode == Some(mode))
    }

    /// Whether that is so for any resource: see [`Settings::guards_others`].
    pub fn guards_others(&self) -> bool {
        let mut rules = self.resources.iter();
        self.others == Others::Keep
            || rules.any(|rule| {
                rule.others == Some(Others::Keep) || !rule.ignore_if_owned_by_others.is_empty()
            })
    }

    /// Every matching rule applies: patterns first, then exact names, each in the file's order.
    pub fn settings(&self, resource: &Resource) -> Settings {
        let mut settings = Settings {
            mode: self.mode,
            empties: self.empties,
            edits: self.edits,
            rebase: self.rebase,
            send: self.send,
            types: self.types,
            own_status: self.own_status,
            wake: self.wake,
            others: self.others,
            ..Settings::default()
        };
        let mut rules: Vec<_> = self
            .resources
            .iter()
            .filter(|rule| rule.resource.matches(resource))
            .collect();
        rules.sort_by_key(|rule| rule.resource.is_exact());
        for rule in rules {
            settings.mode = rule.mode.unwrap_or(settings.mode);
            settings.empties = rule.empties.unwrap_or(settings.empties);
            settings.edits = rule.edits.unwrap_or(settings.edits);
            settings.rebase = rule.rebase.unwrap_or(settings.rebase);
            settings.send = rule.send.unwrap_or(settings.send);
            settings.types = rule.types.unwrap_or(settings.types);
            settings.own_status = rule.own_status.unwrap_or(settings.own_status);
            settings.wake = rule.wake.unwrap_or(settings.wake);
            settings.others = rule.others.unwrap_or(settings.others);
            settings.may_remove.extend_from_slice(&rule.may_remove);
            settings
                .ignore_if_owned_by_others
                .extend_from_slice(&rule.ignore_if_owned_by_others);
            settings.ignore.extend_from_slice(&rule.ignore);
            settings.throttle.extend_from_slice(&rule.throttle);
            settings
                .ignore_with_finalizers
                .extend_from_slice(&rule.ignore_with_finalizers);
        }
        settings
    }
}
