//! The files in `config/`, built in.

use super::Config;
use crate::user_files::text::TextError;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray, clap::ValueEnum,
)]
#[strum(serialize_all = "lowercase")]
pub enum Preset {
    Default,
    Kubefed,
    Rabbitmq,
    Skyhook,
}

impl Preset {
    pub fn config(self) -> Result<Config, TextError> {
        Config::parse(match self {
            Self::Default => include_str!("../../config/default.yaml"),
            Self::Kubefed => include_str!("../../config/kubefed.yaml"),
            Self::Rabbitmq => include_str!("../../config/rabbitmq.yaml"),
            Self::Skyhook => include_str!("../../config/skyhook.yaml"),
        })
    }
}
