//! `putpatch scan` and `putpatch reclaim`.

mod advice;
mod changing;
mod operators;
mod rows;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::BoolishValueParser;

use super::cluster_flags::ClusterFlags;
use super::flags::SPECIAL;
use super::{CommandError, FINDINGS, TextOrJson, block_on, print, printable, tell};
use crate::sidecar::type_sources;
use crate::tools::fleet::{Controllers, Writers};
use crate::tools::scan::{
    Client, Finding, Manifests, Progress, ScanError, Selection, give_back, scan, watch,
};
use rows::{ControllerRow, Listing, ObjectRow, Outcome};

/// Find the fields that controllers have taken from your manifests
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  putpatch scan -A
  putpatch scan -A --watch 60s
  putpatch scan rabbitmqclusters -n queues -o json
  helm template my-release ./chart | putpatch scan -f -")]
pub(super) struct Scan {
    #[command(flatten)]
    flags: Flags,
    /// First watch for so long, such as 60s, and list the objects that keep changing
    #[arg(long, env = "PUTPATCH_WATCH", value_name = "TIME", value_parser = super::flags::time)]
    watch: Option<Duration>,
    /// Exit with 3 if a field is known to have been taken, or any object keeps changing
    #[arg(long, env = "PUTPATCH_EXIT_CODE", value_parser = BoolishValueParser::new())]
    exit_code: bool,
}

/// Give fields that differ only by noise back to the tool that applies them, and leave the rest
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
    /// Also give back empty values that came or went in custom resources, without proof
    #[arg(long, help_heading = SPECIAL)]
    empties: bool,
}

/// What is done with the objects that are found.
#[derive(Clone, Copy, Default)]
struct Mending {
    writes: bool,
    with_empties: bool,
}

#[derive(Debug, clap::Args)]
struct Flags {
    /// As kubectl names them, with or without /NAME [default: all]
    #[arg(value_name = "RESOURCE", value_delimiter = ',')]
    resources: Vec<String>,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// Only the objects of these manifests: a file, a folder or -. Can be repeated
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// The field manager of your tool [default: found in each object]
    #[arg(long, env = "PUTPATCH_FIELD_MANAGER", value_name = "NAME", help_heading = SPECIAL)]
    field_manager: Option<String>,
    /// The controller's Go executable, a file from `putpatch types`, or a folder of those. Can be
    /// repeated [default: those that its sidecar has]
    #[arg(long, env = "PUTPATCH_TYPES", value_name = "PATH", help_heading = SPECIAL)]
    types: Vec<PathBuf>,

    /// How to print it
    #[arg(
        short,
        long,
        env = "PUTPATCH_OUTPUT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    output: TextOrJson,
}

impl Scan {
    pub(super) fn run(self) -> Result<ExitCode, CommandError> {
        let listing = block_on(1, async {
            let (client, namespace) = self.flags.cluster.connect()?;
            let mut listing = self
                .flags
                .examine(&client, namespace, Mending::default(), self.watch)
                .await?;
            if !listing.controllers.is_empty() {
                listing.add_operators(&Writers::read(&client).await);
            }
            Ok(listing)
        })?;
        print(match self.flags.output {
            TextOrJson::Json => json(&listing)?,
            TextOrJson::Text => listing.for_scan(&self.flags.as_arguments()),
        })?;

        let is_taken = listing
            .fields()
            .any(|field| field.grounds.is_known_to_be_taken());
        let has_loops = listing.changing.iter().any(|all| !all.is_empty());
        Ok(if self.exit_code && (has_loops || is_taken) {
            ExitCode::from(FINDINGS)
        } else if self.exit_code && !listing.unreached.is_empty() {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}

impl Reclaim {
    pub(super) fn run(self) -> Result<ExitCode, CommandError> {
        let mending = Mending {
            writes: self.yes,
            with_empties: self.empties,
        };
        let listing = block_on(1, async {
            let (client, namespace) = self.flags.cluster.connect()?;
            Ok(self
                .flags
                .examine(&client, namespace, mending, None)
                .await?)
        })?;
        print(match self.flags.output {
            TextOrJson::Json => json(&listing)?,
            TextOrJson::Text => listing.for_reclaim(self.yes),
        })?;
        for warning in listing.relapses() {
            tell(&printable(&format!("putpatch: warning: {warning}\n")));
        }
        let has_failed = listing
            .objects
            .iter()
            .any(|object| matches!(object.outcome, Some(Outcome::Error(_))));
        Ok(if has_failed || !listing.unreached.is_empty() {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}

/// Gives a finding's noise back if that is asked for, and says what came of it.
async fn mend(client: &Client, finding: &Finding<'_>, mending: Mending) -> ObjectRow {
    let mut row = ObjectRow::of(finding, mending.with_empties);
    if mending.writes && row.reclaimable() > 0 {
        row.outcome = Some(
            match give_back(client, finding, mending.with_empties).await {
                Ok(()) => Outcome::Reclaimed(row.reclaimable()),
                Err(error) => Outcome::Error(error.to_string()),
            },
        );
    }
    row
}

fn json(listing: &Listing) -> Result<String, CommandError> {
    Ok(serde_json::to_string_pretty(listing)? + "\n")
}

impl Flags {
    async fn examine(
        &self,
        client: &Client,
        namespace: Option<String>,
        mending: Mending,
        span: Option<Duration>,
    ) -> Result<Listing, ScanError> {
        let types = type_sources::load(&self.types)?;
        let mut manifests = None;
        if !self.filename.is_empty() {
            manifests = Some(Manifests::read(&self.filename)?);
        }

        let selection = Selection {
            resources: self.resources.clone(),
            namespace,
            manifests,
            field_manager: self.field_manager.clone(),
            types,
        };

        let mut objects = Vec::new();
        let mut progress = Progress::new(tell);
        let mut changing = None;
        if let Some(span) = span {
            changing = Some(watch(client, &selection, &mut progress, span).await?);
        }
        let mut controllers = Controllers::new(client, selection.namespace.as_deref());
        scan(
            client,
            &selection,
            &mut progress,
            &mut controllers,
            async |finding| {
                objects.push(mend(client, &finding, mending).await);
            },
        )
        .await?;

        let mut presets = Vec::new();
        for preset in progress.presets {
            if !controllers.have_preset(preset).await {
                presets.push(preset.to_string());
            }
        }
        Ok(Listing {
            operators: Vec::new(),
            unread_for_operators: Vec::new(),
            sidecars: controllers.workloads(),
            objects,
            changing,
            presets,
            controllers: controllers
                .found
                .into_iter()
                .map(ControllerRow::from)
                .collect(),
            unseen_sidecars: controllers.blind_spot,
            read: progress.objects,
            skipped: progress.skipped,
            unreached: progress.unreached,
        })
    }

    /// For a shell, with a space before each.
    fn as_arguments(&self) -> String {
        let mut words = self.resources.clone();
        words.extend(self.cluster.words());
        for (flag, files) in [("-f", &self.filename), ("--types", &self.types)] {
            for file in files {
                words.extend([flag.to_owned(), file.display().to_string()]);
            }
        }
        if let Some(manager) = &self.field_manager {
            words.extend(["--field-manager".to_owned(), manager.clone()]);
        }
        words
            .iter()
            .map(|word| format!(" {}", shlex::try_quote(word).unwrap_or_default()))
            .collect()
    }
}
