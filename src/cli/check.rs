//! `putpatch check`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use serde::Serialize;

use super::cluster_flags::ClusterFlags;
use super::{CommandError, FINDINGS, TextOrJson, block_on, print, printable, tell};
use crate::report::{Concern, Standing, Trouble, count};
use crate::tools::fleet::{Fleet, Health};

/// Say which pods are protected, and what to do about those that are not
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  putpatch check -A
  putpatch check -n operators -o json

It exits with 0 if all is well, with 3 for findings, and with 1 after an error or if it lacks a permission.")]
pub(super) struct Check {
    #[command(flatten)]
    cluster: ClusterFlags,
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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Checked {
    pods: Vec<Health>,
    /// Those that are of no one pod.
    findings: Vec<Concern>,
    missing_permissions: BTreeSet<String>,
}

impl Check {
    pub(super) fn run(self) -> Result<ExitCode, CommandError> {
        let (fleet, namespace) = block_on(1, async {
            let (client, namespace) = self.cluster.connect()?;
            Ok((Fleet::read(&client, namespace.as_deref()).await?, namespace))
        })?;
        let checked = Checked {
            pods: fleet.members.iter().map(Health::of).collect(),
            findings: Vec::from_iter(
                fleet
                    .members
                    .is_empty()
                    .then(|| on_no_pods(namespace.as_deref())),
            ),
            missing_permissions: fleet.lacking,
        };
        print(match self.output {
            TextOrJson::Json => serde_json::to_string_pretty(&checked)? + "\n",
            TextOrJson::Text => printable(&checked.text()),
        })?;

        for permission in &checked.missing_permissions {
            tell(&format!(
                "putpatch: the check is incomplete, as you lack the permission to {permission}\n"
            ));
        }
        Ok(if !checked.missing_permissions.is_empty() {
            ExitCode::FAILURE
        } else if !checked.findings.is_empty()
            || checked.pods.iter().any(|pod| !pod.findings.is_empty())
        {
            ExitCode::from(FINDINGS)
        } else {
            ExitCode::SUCCESS
        })
    }
}

fn on_no_pods(namespace: Option<&str>) -> Concern {
    let (place, hint) = match namespace {
        Some(name) => (
            format!(" in the namespace {name}"),
            " -A checks all namespaces.",
        ),
        None => (String::new(), ""),
    };
    Concern::new(
        Trouble::NoSidecars,
        format!("No pod{place} has a sidecar, or was meant to."),
        format!(
            "`putpatch inject` adds one. With the policy, see that the namespace still has the label putpatch/inject.{hint}"
        ),
    )
}

impl Checked {
    fn text(&self) -> String {
        if let Some(Concern {
            problem, remedy, ..
        }) = self.findings.first()
        {
            return format!("{problem}\n{remedy}\n");
        }

        // Those with findings go last, where they stay on the screen.
        let (well, troubled): (Vec<_>, Vec<_>) =
            self.pods.iter().partition(|pod| pod.findings.is_empty());
        let text: String = well
            .iter()
            .chain(&troubled)
            .map(|pod| paragraph(pod))
            .collect();
        let protected = self
            .pods
            .iter()
            .filter(|pod| pod.standing == Some(Standing::Protected));
        format!(
            "{text}Checked {}: {} protected, {} with findings.\n",
            count(self.pods.len() as u64, "pod"),
            protected.count(),
            troubled.len()
        )
    }
}

fn paragraph(pod: &Health) -> String {
    let standing = pod
        .standing
        .map_or("Unknown".to_owned(), |standing| standing.to_string());
    let mut text = format!(
        "{standing}: pod {}/{} ({})\n",
        pod.namespace, pod.name, pod.workload
    );
    if let Some(image) = &pod.image {
        text += &format!("  Image    {image}\n");
    }
    if let Some(facts) = &pod.facts {
        text += &format!(
            "  Sidecar  ready, version {} ({}), in {} mode\n",
            facts.version, facts.commit, facts.mode
        );
        text += &format!("  Traffic  {}\n", count(facts.requests, "request"));
        if !facts.types.is_empty() {
            let fit = match facts.compared_writes {
                0 => "no write has needed them yet".to_owned(),
                compared => format!(
                    "they fitted {} of {}",
                    facts.fitted_writes,
                    count(compared, "write")
                ),
            };
            text += &format!("  Types    of {}; {fit}\n", facts.types.join(", "));
        }
    }
    for note in &pod.notes {
        text += &format!("  Note     {note}\n");
    }
    for finding in &pod.findings {
        text += &format!(
            "  Problem  {}\n  Remedy   {}\n",
            finding.problem, finding.remedy
        );
    }
    text + "\n"
}
