//! `putpatch explain`.

mod explanation;
mod input;
mod table;

use std::path::PathBuf;
use std::process::ExitCode;

use super::error::CommandError;
use super::flags::ConfigFlags;
use crate::sidecar::type_sources::load;
use explanation::Explanation;
use input::Scene;

/// Show, offline, what putpatch would do with one write
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl get widget demo -o yaml --show-managed-fields > stored.yaml
  kubectl get crd widgets.example.com -o yaml > crd.yaml
  putpatch explain stored.yaml sent.json --crd crd.yaml")]
pub(super) struct Explain {
    /// The object as the server has it, in YAML or JSON (- for standard input)
    stored: PathBuf,
    /// The body of the PUT
    sent: PathBuf,
    /// The kind's CustomResourceDefinition, or its document from `kubectl get --raw
    /// /openapi/v3/...`
    #[arg(long, env = "PUTPATCH_CRD", value_name = "FILE")]
    crd: Option<PathBuf>,
    /// The caller's Go executable, a file from `putpatch types`, or a folder of those. Can be
    /// repeated
    #[arg(long, env = "PUTPATCH_TYPES", value_name = "PATH")]
    types: Vec<PathBuf>,
    #[command(flatten)]
    config: ConfigFlags,
    /// The caller's field manager, which decides what in the stored object is its own
    #[arg(long, env = "PUTPATCH_FIELD_MANAGER", value_name = "NAME")]
    field_manager: Option<String>,
    /// How to print it
    #[arg(
        short,
        long,
        env = "PUTPATCH_OUTPUT",
        value_name = "FORMAT",
        default_value = "table"
    )]
    output: ExplainFormat,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum ExplainFormat {
    #[value(alias = "text")]
    Table,
    Json,
}

impl Explain {
    pub(super) fn run(self) -> Result<ExitCode, CommandError> {
        let mut scene = Scene::read(&self.stored, &self.sent, self.crd.as_deref())?;
        scene.use_types(load(&self.types)?);
        let settings = self.config.load()?.settings(&scene.target.resource);
        let manager = self.field_manager.unwrap_or_default();
        let explanation = Explanation::new(scene, settings, manager);
        match self.output {
            ExplainFormat::Json => super::print(explanation.json()),
            ExplainFormat::Table => super::print_styled(table::render(&explanation)),
        }
    }
}
