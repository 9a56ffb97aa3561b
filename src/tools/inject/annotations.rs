//! The `putpatch/*` annotations, by which one pod overrides the flags. The policy reads the same ones.

use clap::ValueEnum;

use super::Sidecar;
use super::error::PodError;
use super::options::is_config_map_name;
use super::tree::Node;
use crate::defaults::{INJECT_KEY, is_enabling};
use crate::rules::config::{Mode, Preset};

const MODE: &str = "putpatch/mode";
const PRESET: &str = "putpatch/preset";
const READ_TYPES: &str = "putpatch/read-types";
const CONFIG_MAP: &str = "putpatch/config-map";

fn annotation<'a>(template: &'a Node, key: &str) -> Option<&'a str> {
    template.text_at(&["metadata", "annotations", key])
}

/// The value by which a pod says that it wants no sidecar, if it does.
pub(super) fn opt_out(template: &Node) -> Option<&str> {
    let label = template.text_at(&["metadata", "labels", INJECT_KEY]);
    annotation(template, INJECT_KEY)
        .or(label)
        .filter(|value| !is_enabling(value))
}

/// The sidecar for one pod: the one that the flags describe, with that pod's own wishes.
pub(super) fn apply(flags: &Sidecar, template: &Node) -> Result<Sidecar, PodError> {
    let mut sidecar = flags.clone();
    // These go last, since the last of two arguments counts.
    if let Some(mode) = choice::<Mode>(template, MODE)? {
        sidecar.mode = None;
        sidecar.arguments.push(format!("--mode={mode}"));
    }
    if let Some(preset) = choice::<Preset>(template, PRESET)? {
        sidecar.preset = None;
        sidecar.arguments.push(format!("--preset={preset}"));
    }
    if let Some(value) = annotation(template, READ_TYPES) {
        sidecar.reads_types = is_enabling(value);
    }
    if let Some(name) = annotation(template, CONFIG_MAP).filter(|name| !name.is_empty()) {
        if !is_config_map_name(name) {
            return Err(wrong(
                CONFIG_MAP,
                name,
                "the name of a ConfigMap".to_owned(),
            ));
        }
        if sidecar
            .arguments
            .iter()
            .any(|argument| argument.starts_with("--config"))
        {
            return Err(PodError::TwoConfigs);
        }
        sidecar.config = None;
        sidecar.config_map = Some(name.to_owned());
    }
    Ok(sidecar)
}

fn choice<T: ValueEnum>(template: &Node, key: &'static str) -> Result<Option<T>, PodError> {
    let Some(value) = annotation(template, key).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    T::from_str(value, false).map(Some).map_err(|_| {
        let known = T::value_variants().iter().filter_map(T::to_possible_value);
        let names: Vec<_> = known
            .filter(|known| !known.is_hide_set())
            .map(|known| known.get_name().to_owned())
            .collect();
        wrong(key, value, format!("one of {}", names.join(", ")))
    })
}

fn wrong(key: &'static str, value: &str, wanted: String) -> PodError {
    PodError::WrongAnnotation {
        key,
        value: value.to_owned(),
        wanted,
    }
}
