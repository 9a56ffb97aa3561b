//! `putpatch report`.

use super::Error;
use super::admin_client::Admin;
use crate::telemetry;

/// Show what a running putpatch has seen and done
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  putpatch report
  kubectl exec deploy/my-operator -c putpatch -- putpatch report
  putpatch report -o config > rules.yaml")]
pub(super) struct Report {
    #[command(flatten)]
    admin: Admin,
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

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
    /// A config file with the suggested rules
    Config,
}

impl Report {
    pub(super) fn run(self) -> Result<String, Error> {
        let body = super::block_on(1, async { Ok(self.admin.get("/report").await?) })?;
        let report = serde_json::from_slice::<telemetry::Report>(&body);
        let report = report.map_err(|error| self.admin.error(error))?;
        Ok(match self.output {
            Output::Text => report.to_string(),
            Output::Json => format!("{}\n", String::from_utf8_lossy(&body)),
            Output::Config => {
                if let Some(warning) = report.lack_of_evidence() {
                    super::tell(&format!("putpatch: warning: {warning}\n"));
                }
                report.suggested_config()?
            }
        })
    }
}
