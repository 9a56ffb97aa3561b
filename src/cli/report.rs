//! `putpatch report`, of one putpatch or of the sidecars in a cluster.

use std::collections::BTreeMap;
use std::process::ExitCode;

use serde::Serialize;

use super::admin_client::Admin;
use super::cluster_flags::ClusterFlags;
use super::{CommandError, block_on, print, printable, tell};
use crate::report::{Report, count};
use crate::tools::fleet::{Fleet, FleetPod, Pod, Silence};
use crate::tools::inject::kind_and_name;

/// Show what a running putpatch has seen and done
///
/// With -n, -A or a workload, it asks the sidecars in a cluster, through the apiserver.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:
  putpatch report -n operators
  putpatch report -n operators deploy/my-operator -o config > rules.yaml
  putpatch report --verbose",
    // These variables are for `scan`. Here they would turn a question to a local putpatch into another.
    mut_arg("namespace", |flag| flag.env(None).help("Ask the sidecars in this namespace")),
    mut_arg("all_namespaces", |flag| flag.env(None).help("Ask the sidecars in every namespace")),
)]
pub(super) struct ReportCommand {
    /// Only the sidecars of this workload, as NAME or KIND/NAME
    workload: Option<String>,
    #[command(flatten)]
    admin: Admin,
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
    output: ReportFormat,
    /// Show every path and count, and not only what fits a screen
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum ReportFormat {
    Text,
    Json,
    /// A config file with the suggested rules
    Config,
}

/// The reports of one workload's pods, put together.
#[derive(Serialize)]
struct WorkloadReport<'a> {
    namespace: &'a str,
    workload: &'a str,
    pods: Vec<&'a str>,
    report: Report,
}

/// A pod whose sidecar gave no report.
#[derive(Serialize)]
struct UnreadPod<'a> {
    namespace: &'a str,
    pod: &'a str,
    why: String,
}

impl ReportCommand {
    pub(super) fn run(self) -> Result<ExitCode, CommandError> {
        if self.cluster.names_a_scope() || self.workload.is_some() {
            return self.of_cluster();
        }
        let body = block_on(1, async { Ok(self.admin.get("/report").await?) })?;
        let report = || Report::parse(&body).map_err(|error| self.admin.error(error));
        print(match self.output {
            ReportFormat::Text => self.text(&report()?),
            ReportFormat::Json => format!("{}\n", String::from_utf8_lossy(&body)),
            ReportFormat::Config => config(&report()?)?,
        })
    }

    fn text(&self, report: &Report) -> String {
        printable(&if self.verbose {
            report.to_string()
        } else {
            report.brief()
        })
    }

    fn of_cluster(&self) -> Result<ExitCode, CommandError> {
        let mut members = block_on(1, async {
            let (client, namespace) = self.cluster.connect()?;
            Ok(Fleet::sidecars(&client, namespace.as_deref()).await?)
        })?;
        members.retain(|member| {
            self.workload
                .as_ref()
                .is_none_or(|wanted| belongs_to(&member.pod, wanted))
        });
        if members.is_empty() {
            return Err(CommandError::NoSidecars);
        }

        let unread = tell_of_unread(&members);
        let workloads = by_workload(&members)?;
        print(match (self.output, &workloads[..]) {
            (ReportFormat::Json, _) => {
                serde_json::to_string_pretty(
                    &serde_json::json!({"workloads": workloads, "unread": unread}),
                )? + "\n"
            }
            (ReportFormat::Text, _) => {
                Vec::from_iter(workloads.iter().map(|workload| self.section(workload))).join("\n")
            }
            (ReportFormat::Config, []) => String::new(),
            (ReportFormat::Config, [only]) => config(&only.report)?,
            (ReportFormat::Config, several) => {
                return Err(CommandError::SeveralWorkloads(
                    several.iter().map(|one| one.workload.to_owned()).collect(),
                ));
            }
        })?;

        // A sidecar that is not running has nothing to tell, so nothing is missing.
        let is_incomplete = members.iter().any(|member| {
            matches!(
                member.report,
                Err(Silence::Forbidden | Silence::Unreachable(_) | Silence::Outdated(_))
            )
        });
        Ok(if is_incomplete || workloads.is_empty() {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }

    fn section(&self, workload: &WorkloadReport<'_>) -> String {
        let pods = count(workload.pods.len() as u64, "pod");
        format!(
            "== {} in {} ({pods})\n{}",
            workload.workload,
            workload.namespace,
            self.text(&workload.report)
        )
    }
}

fn config(report: &Report) -> Result<String, CommandError> {
    if let Some(warning) = report.lack_of_evidence() {
        tell(&format!("putpatch: warning: {warning}\n"));
    }
    Ok(report.suggested_config()?)
}

fn belongs_to(pod: &Pod, wanted: &str) -> bool {
    match kind_and_name(wanted) {
        Some(("Pod", name)) => pod.name == name,
        Some((kind, name)) => pod.workload == format!("{kind}/{name}"),
        None => {
            pod.workload == wanted
                || pod
                    .workload
                    .split_once('/')
                    .is_some_and(|(_, name)| name == wanted)
        }
    }
}

fn tell_of_unread(members: &[FleetPod]) -> Vec<UnreadPod<'_>> {
    let mut unread = Vec::new();
    for FleetPod { pod, report } in members {
        if let Err(silence) = report {
            tell(&printable(&format!(
                "putpatch: warning: no report from pod {}/{}: {silence}\n",
                pod.namespace, pod.name
            )));
            unread.push(UnreadPod {
                namespace: &pod.namespace,
                pod: &pod.name,
                why: silence.to_string(),
            });
        }
    }
    unread
}

fn by_workload(members: &[FleetPod]) -> serde_json::Result<Vec<WorkloadReport<'_>>> {
    let mut groups = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for FleetPod { pod, report } in members {
        if let Ok(report) = report {
            let (pods, reports) = groups.entry((&pod.namespace, &pod.workload)).or_default();
            pods.push(pod.name.as_str());
            reports.push(report);
        }
    }

    let mut workloads = Vec::new();
    for ((namespace, workload), (pods, reports)) in groups {
        let report = Report::of_replicas(reports)?;
        workloads.push(WorkloadReport {
            namespace,
            workload,
            pods,
            report,
        });
    }
    Ok(workloads)
}
