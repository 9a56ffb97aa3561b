//! `putpatch check`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use serde::Serialize;

use super::cluster_flags::ClusterFlags;
use super::{CommandError, FINDINGS, TextOrJson, block_on, print, printable, tell};
use crate::report::{Standing, count};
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
            missing_permissions: fleet.lacking,
        };
        print(match self.output {
            TextOrJson::Json => serde_json::to_string_pretty(&checked)? + "\n",
            TextOrJson::Text => printable(&checked.text(namespace.as_deref())),
        })?;

        for permission in &checked.missing_permissions {
            tell(&format!(
                "putpatch: the check is incomplete, as you lack the permission to {permission}\n"
            ));
        }
        Ok(if !checked.missing_permissions.is_empty() {
            ExitCode::FAILURE
        } else if checked.pods.iter().any(|pod| !pod.findings.is_empty()) {
            ExitCode::from(FINDINGS)
        } else {
            ExitCode::SUCCESS
        })
    }
}

impl Checked {
    fn text(&self, namespace: Option<&str>) -> String {
        if self.pods.is_empty() {
            return match namespace {
                Some(name) => format!(
                    "No pod in the namespace {name} has a sidecar, or was meant to. -A checks all namespaces.\n"
                ),
                None => "No pod has a sidecar, or was meant to. `putpatch inject` adds one.\n"
                    .to_owned(),
            };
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
