//! The files in `config/`, built in.

use std::sync::LazyLock;

use strum::{Display, VariantArray};

use super::{Config, Rule};
use crate::kube::api::Resource;
use crate::kube::user_files::text::TextError;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray, clap::ValueEnum,
)]
#[strum(serialize_all = "lowercase")]
pub enum Preset {
    Kubefed,
    Rabbitmq,
    Skyhook,
}

/// Every preset's rules. A test shows that each file parses.
static RULES: LazyLock<Vec<(Preset, Rule)>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for preset in Preset::VARIANTS {
        let rules = preset.config().unwrap_or_default().resources;
        all.extend(rules.into_iter().map(|rule| (*preset, rule)));
    }
    all
});

impl Preset {
    /// The preset of the operator that this resource belongs to.
    pub(crate) fn for_resource(resource: &Resource) -> Option<Self> {
        let mut rules = RULES.iter();
        rules
            .find(|(_, rule)| rule.resource.matches(resource))
            .map(|(preset, _)| *preset)
    }

    /// The preset of the operator that this image holds, under any registry and tag.
    pub(crate) fn for_image(image: &str) -> Option<Self> {
        match image {
            _ if image.contains("rabbitmq") && image.contains("cluster-operator") => {
                Some(Self::Rabbitmq)
            }
            _ if image.contains("skyhook/operator") || image.contains("skyhook-operator") => {
                Some(Self::Skyhook)
            }
            _ if image.contains("/kubefed:") || image.contains("/kubefed@") => Some(Self::Kubefed),
            _ => None,
        }
    }

    /// A resource that each of its rules matches.
    pub(crate) fn resources(self) -> impl Iterator<Item = Resource> {
        let own = RULES.iter().filter(move |(preset, _)| *preset == self);
        own.map(|(_, rule)| rule.resource.as_str().into())
    }

    /// Whether a config has a rule for this preset's resource, be it the preset's own or the user's.
    pub(crate) fn is_covered_by(self, config: &Config) -> bool {
        let mut own = RULES.iter().filter(|(preset, _)| *preset == self);
        own.any(|(_, own)| {
            config
                .resources
                .iter()
                .any(|rule| rule.resource == own.resource)
        })
    }
    pub fn config(self) -> Result<Config, TextError> {
        Config::parse(match self {
            Self::Kubefed => include_str!("../../../config/kubefed.yaml"),
            Self::Rabbitmq => include_str!("../../../config/rabbitmq.yaml"),
            Self::Skyhook => include_str!("../../../config/skyhook.yaml"),
        })
    }
}
