//! `putpatch explain`.

mod explanation;
mod input;
mod table;

use std::path::PathBuf;
use std::process::ExitCode;

use super::cluster_flags::KubeconfigFlags;
use super::error::CommandError;
use super::flags::{ConfigFlags, SPECIAL};
use crate::sidecar::type_sources::load;
use crate::tools::scan::{Client, ScanError, published_schemas};
use explanation::Explanation;
use input::Scene;

const NO_SCHEMA: &str = "Without a schema, respelled values, defaults, empty values and status count as edits. Give one with --crd.";

/// Show what putpatch would do with one write, and send nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl get widget demo -o yaml --show-managed-fields > stored.yaml
  putpatch explain stored.yaml sent.json
  putpatch explain stored.yaml sent.json --crd crd.yaml")]
pub(super) struct Explain {
    /// The object as the server has it, in YAML or JSON (- for standard input)
    stored: PathBuf,
    /// The body of the PUT
    sent: PathBuf,
    /// The kind's CustomResourceDefinition, or its document from `kubectl get --raw
    /// /openapi/v3/...` [default: the cluster's]
    #[arg(long, env = "PUTPATCH_CRD", value_name = "FILE")]
    crd: Option<PathBuf>,
    #[command(flatten)]
    cluster: KubeconfigFlags,
    /// The caller's Go executable, a file from `putpatch types`, or a folder of those. Can be
    /// repeated
    #[arg(long, env = "PUTPATCH_TYPES", value_name = "PATH", help_heading = SPECIAL)]
    types: Vec<PathBuf>,
    #[command(flatten)]
    config: ConfigFlags,
    /// The caller's field manager, which decides what in the stored object is its own
    #[arg(long, env = "PUTPATCH_FIELD_MANAGER", value_name = "NAME", help_heading = SPECIAL)]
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
        let mut scene = Scene::read(&self.stored, &self.sent)?;
        match &self.crd {
            Some(file) => scene.read_schema(file)?,
            None => self.ask_cluster(&mut scene)?,
        }
        scene.use_types(load(&self.types)?);
        let settings = self.config.load()?.settings(&scene.target.resource);
        let manager = self.field_manager.unwrap_or_default();
        let explanation = Explanation::new(scene, settings, manager);
        match self.output {
            ExplainFormat::Json => super::print(explanation.json()),
            ExplainFormat::Table => super::print_styled(table::render(&explanation)),
        }
    }

    /// A cluster that nobody has named may be another, or out of reach, so its failure is only noted.
    fn ask_cluster(&self, scene: &mut Scene) -> Result<(), CommandError> {
        let is_named = self.cluster.names_a_cluster();
        let choice = self.cluster.choice();
        if !is_named && !choice.is_at_hand() {
            scene
                .notes
                .push(format!("There is no kubeconfig. {NO_SCHEMA}").into());
            return Ok(());
        }
        let fetch = async {
            let config = choice.resolve().map_err(ScanError::from)?;
            let found =
                published_schemas(&Client::new(&config)?, &scene.target, &scene.kind).await?;
            Ok((config.server, found))
        };
        let note = match super::block_on(1, fetch) {
            Ok((server, found)) => {
                scene.use_schema(found);
                format!("The schema is that of the cluster at {server}")
            }
            Err(error) if is_named => return Err(error),
            Err(error) => format!("The cluster gave no schema: {error}. {NO_SCHEMA}"),
        };
        scene.notes.push(super::printable(&note).into());
        Ok(())
    }
}
