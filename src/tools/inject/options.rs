//! What the user asks `inject` for.

use super::resources::Amounts;
use crate::rules::config::{Config, Mode, Preset};

#[derive(Clone, Default)]
pub(crate) struct Sidecar {
    pub(crate) image: String,
    /// The containers to redirect. None named means all but the init containers.
    pub(crate) containers: Vec<String>,
    pub(crate) config: Option<Config>,
    /// The name of a ConfigMap that holds the config, in place of `config`.
    pub(crate) config_map: Option<String>,
    pub(crate) mode: Option<Mode>,
    pub(crate) preset: Option<Preset>,
    /// Whether it is an init container with `restartPolicy: Always`, and not an ordinary container.
    pub(crate) native: bool,
    pub(crate) reads_types: bool,
    pub(crate) requests: Amounts,
    pub(crate) limits: Amounts,
    /// More arguments for `serve`.
    pub(crate) arguments: Vec<String>,
    pub(crate) pull_secrets: Vec<String>,
}

impl Sidecar {
    /// Whether it gets a preset, or rules that may stand in for one.
    pub(super) fn has_rules_for(&self, preset: Preset) -> bool {
        let mut arguments = self.arguments.iter();
        self.preset == Some(preset)
            || self.config_map.is_some()
            || self
                .config
                .as_ref()
                .is_some_and(|config| preset.is_covered_by(config))
            || arguments.any(|argument| {
                argument.starts_with("--preset") || argument.starts_with("--config")
            })
    }
}

/// Whether this is a DNS subdomain, as the name of a ConfigMap has to be: `IsDNS1123Subdomain` in
/// <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/util/validation/validation.go>.
pub(crate) fn is_config_map_name(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_label)
}

fn is_dns_label(label: &str) -> bool {
    let has_only_allowed = label
        .bytes()
        .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    has_only_allowed && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
}

pub(crate) struct Request<'a> {
    /// Each is `NAME` or `KIND/NAME`. None means all.
    pub(crate) workloads: &'a [String],
    /// `None` takes the sidecar out.
    pub(crate) sidecar: Option<&'a Sidecar>,
    /// Whether to give a patch for each workload, in place of the manifests.
    pub(crate) wants_patches: bool,
}
