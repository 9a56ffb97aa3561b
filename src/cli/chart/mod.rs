//! `putpatch chart`: the files of the Helm chart that have to agree with this program, for `make generated`.

use std::collections::BTreeMap;

use clap::{Arg, Args};
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use strum::VariantArray;

use super::CommandError;
use super::serve::Serve;
use crate::kube::user_files::text;
use crate::rules::config::{Config, Preset};

/// The chart has values for these, which it can check.
const REPLACED_FLAGS: [&str; 2] = ["config", "config-text"];

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub(super) enum ChartFile {
    Schema,
    Presets,
}

impl ChartFile {
    pub(super) fn text(self) -> Result<String, CommandError> {
        let content = match self {
            Self::Schema => schema(),
            Self::Presets => presets(),
        };
        let content = content.map_err(CommandError::ConfigText)?;
        Ok(serde_json::to_string_pretty(&content)? + "\n")
    }
}

fn presets() -> Result<Value, text::TextError> {
    let mut rules = BTreeMap::new();
    for preset in Preset::VARIANTS {
        rules.insert(preset.to_string(), preset.config()?.resources);
    }
    Ok(json!(rules))
}

fn schema() -> Result<Value, text::TextError> {
    let mut schema: Value = text::document(include_str!("values.yaml"))?.unwrap_or_default();
    let presets = Vec::from_iter(Preset::VARIANTS.iter().map(Preset::to_string));
    let definitions = &mut schema["definitions"];
    definitions["preset"] = json!({"enum": presets});
    definitions["argument"] = argument();
    definitions["config"] = config();
    Ok(schema)
}

fn config() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut config = settings
        .into_generator()
        .into_root_schema_for::<Config>()
        .to_value();
    // Helm reads YAML 1.1, in which a bare `off` is false.
    for pointer in [
        "/properties/mode",
        "/properties/resources/items/properties/mode",
    ] {
        if let Some(mode) = config.pointer_mut(pointer) {
            *mode = json!({"anyOf": [mode.take(), {"const": false}]});
        }
    }
    config
}

/// One argument of `serve`, as `--flag=value`. The name is tested first, for a message that is short.
fn argument() -> Value {
    let serve = Serve::augment_args(clap::Command::new("serve"));
    let flags = serve
        .get_arguments()
        .filter_map(|flag| Some((flag.get_long()?, flag)));
    let flags = Vec::from_iter(flags.filter(|(name, _)| !REPLACED_FLAGS.contains(name)));
    let names = Vec::from_iter(flags.iter().map(|(name, _)| *name)).join("|");
    let values = flags.iter().map(|(name, flag)| {
        json!({
            "if": {"pattern": format!("^--{name}(=|$)")},
            "then": {"pattern": format!("^--{name}{}$", value_pattern(flag))},
        })
    });
    json!({"type": "string", "pattern": format!("^--({names})(=|$)"), "allOf": Vec::from_iter(values)})
}

/// What follows a flag's name.
fn value_pattern(flag: &Arg) -> String {
    if !flag.get_action().takes_values() {
        return String::new();
    }
    let choices = flag.get_possible_values();
    let choices = Vec::from_iter(choices.iter().map(|choice| choice.get_name())).join("|");
    let kind = flag.get_value_names().and_then(<[_]>::first);
    let value = match kind.map(|name| name.as_str()) {
        _ if !choices.is_empty() => &choices,
        _ if flag.get_id() == "max_reads" => "[4-9]|[1-9][0-9]+",
        Some("LEVEL") => "off|error|warn|info|debug|trace",
        Some("TIME") => "[0-9.]*[1-9][0-9.]*(ms|s|m|h)([0-9.]+(ms|s|m|h))*",
        Some("SIZE") => "[0-9]+([.][0-9]+)?(Ki|Mi|Gi|k|M|G)?",
        Some("N") => "[1-9][0-9]*",
        Some("ADDRESS") => ".*:[0-9]+",
        _ => ".+",
    };
    format!("=({value})")
}
