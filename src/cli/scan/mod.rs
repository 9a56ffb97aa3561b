//! `putpatch scan` and `putpatch reclaim`.

mod rows;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::BoolishValueParser;

use super::{Error, block_on, print, tell};
use crate::damage::FieldClass;
use crate::defaults::SERVICE_ACCOUNT;
use crate::scan::{
    Client, Finding, Manifests, Progress, ScanError, Selection, give_back, scan, workloads,
};
use crate::upstream_config::Choice;
use rows::{Listing, ObjectRow, Outcome};

/// Find the fields that controllers have taken from your manifests
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  putpatch scan -A
  putpatch scan rabbitmqclusters -n queues -o json
  helm template my-release ./chart | putpatch scan -f -")]
pub(super) struct Scan {
    #[command(flatten)]
    flags: Flags,
}

/// Give respelled fields back to the tool that applies them, and leave real edits
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  putpatch reclaim -n queues
  putpatch reclaim -f widget.yaml --yes")]
pub(super) struct Reclaim {
    #[command(flatten)]
    flags: Flags,
    /// Make the changes, and do not only show them
    #[arg(short, long)]
    yes: bool,
}

#[derive(Debug, clap::Args)]
struct Flags {
    /// As kubectl names them, with or without /NAME [default: all]
    #[arg(value_name = "RESOURCE", value_delimiter = ',')]
    resources: Vec<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, env = "PUTPATCH_NAMESPACE", value_name = "NAME")]
    namespace: Option<String>,
    /// Every namespace, and what is in none
    #[arg(short = 'A', long, env = "PUTPATCH_ALL_NAMESPACES", value_parser = BoolishValueParser::new(), conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only the objects of these manifests: a file, a folder or -. Can be repeated
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// The field manager of your tool [default: found in each object]
    #[arg(long, env = "PUTPATCH_FIELD_MANAGER", value_name = "NAME")]
    field_manager: Option<String>,
    /// The kubeconfig [default: $KUBECONFIG, else ~/.kube/config, else in-cluster]
    #[arg(long, env = "PUTPATCH_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, env = "PUTPATCH_CONTEXT", value_name = "NAME")]
    context: Option<String>,
    /// How to print it
    #[arg(
        short,
        long,
        env = "PUTPATCH_OUTPUT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    output: Output,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

impl Scan {
    pub(super) fn run(self) -> Result<ExitCode, Error> {
        print(block_on(1, async {
            let (client, listing) = self.flags.examine(false).await?;
            if self.flags.output == Output::Json {
                return json(&listing);
            }
            let mut candidates = Vec::new();
            if !listing.objects.is_empty() {
                candidates = workloads::candidates(&client).await;
            }
            Ok(listing.for_scan(&candidates, &self.flags.as_arguments()))
        })?)
    }
}

impl Reclaim {
    pub(super) fn run(self) -> Result<ExitCode, Error> {
        let (_, listing) = block_on(1, async { Ok(self.flags.examine(self.yes).await?) })?;
        print(match self.flags.output {
            Output::Json => json(&listing)?,
            Output::Text => listing.for_reclaim(self.yes),
        })?;
        let has_failed = listing
            .objects
            .iter()
            .any(|object| matches!(object.outcome, Some(Outcome::Error(_))));
        Ok(if has_failed {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}

fn json(listing: &Listing) -> Result<String, Error> {
    Ok(serde_json::to_string_pretty(listing)? + "\n")
}

impl Flags {
    async fn examine(&self, gives_back: bool) -> Result<(Client, Listing), ScanError> {
        let mut manifests = None;
        if !self.filename.is_empty() {
            manifests = Some(Manifests::read(&self.filename)?);
        }
        let choice = Choice {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            url: None,
            ca: None,
            service_account: SERVICE_ACCOUNT.into(),
            like_kubectl: true,
        };
        let upstream_config = choice.resolve()?;
        let client = Client::new(&upstream_config)?;
        let namespace = self
            .namespace
            .clone()
            .or(upstream_config.namespace)
            .unwrap_or("default".to_owned());
        let selection = Selection {
            resources: self.resources.clone(),
            namespace: (!self.all_namespaces).then_some(namespace),
            manifests,
            field_manager: self.field_manager.clone(),
        };

        let mut objects = Vec::new();
        let mut progress = Progress::new(tell);
        let found = async |finding: Finding<'_>| {
            let mut row = ObjectRow::of(&finding);
            let noise = row.count(FieldClass::Noise);
            if gives_back && noise > 0 {
                row.outcome = Some(match give_back(&client, &finding).await {
                    Ok(()) => Outcome::Reclaimed(noise),
                    Err(error) => Outcome::Error(error.to_string()),
                });
            }
            objects.push(row);
        };
        scan(&client, &selection, &mut progress, found).await?;
        Ok((
            client,
            Listing {
                objects,
                read: progress.objects,
                skipped: progress.skipped,
            },
        ))
    }

    /// For a shell, with a space before each.
    fn as_arguments(&self) -> String {
        let mut words = self.resources.clone();
        if self.all_namespaces {
            words.push("-A".to_owned());
        }
        let path = |path: &PathBuf| path.to_string_lossy().into_owned();
        let files = self.filename.iter().map(|file| ("-f", Some(path(file))));
        let others = [
            ("-n", self.namespace.clone()),
            ("--field-manager", self.field_manager.clone()),
            ("--kubeconfig", self.kubeconfig.as_ref().map(path)),
            ("--context", self.context.clone()),
        ];
        for (flag, value) in files.chain(others) {
            words.extend(value.into_iter().flat_map(|value| [flag.to_owned(), value]));
        }
        words
            .iter()
            .map(|word| format!(" {}", shlex::try_quote(word).unwrap_or_default()))
            .collect()
    }
}
