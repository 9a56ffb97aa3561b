//! Puts together what a running proxy says of itself: its telemetry, and the state of its types.

use crate::kube::go_types::Programs;
use crate::report::{Report, TypesReport};
use crate::rules::config::{Config, Empties};
use crate::sidecar::proxy::Proxy;

pub(super) async fn report(proxy: &Proxy) -> Report {
    proxy.sight.catch_up().await;
    let inventory = proxy.types.inventory().await;
    let mut report = proxy.telemetry.report();
    for row in report
        .resources
        .iter_mut()
        .flat_map(|resource| &mut resource.types)
    {
        if let Some(go_type) = &row.go_type {
            row.opaque = opaque_paths(&inventory.programs, go_type);
        }
    }
    report.types = TypesReport {
        asked: inventory.is_asked_for,
        programs: inventory
            .programs
            .iter()
            .map(|program| program.name.clone())
            .collect(),
        missing: inventory.missing,
    };
    report
}

fn opaque_paths(programs: &Programs, go_type: &str) -> Vec<String> {
    let mut kinds = programs.iter().flat_map(|program| program.kinds());
    let kind = kinds.find(|kind| kind.full_name() == go_type);
    kind.map(|kind| kind.opaque_paths()).unwrap_or_default()
}

/// Brings the metric for missing types up to date, and says which those are.
pub(super) async fn missing_types(proxy: &Proxy) -> Vec<String> {
    let missing = proxy.types.inventory().await.missing;
    proxy
        .telemetry
        .metrics
        .types_missing
        .set(missing.len() as i64);
    missing
}

/// Warns once of types that stay missing. For a moment they always are, while a container starts.
#[derive(Default)]
pub(super) struct Lack {
    last_seen: Vec<String>,
    last_told: Vec<String>,
}

impl Lack {
    pub(super) async fn follow(&mut self, proxy: &Proxy) {
        let missing = missing_types(proxy).await;
        if missing == self.last_seen && missing != self.last_told {
            for cause in &missing {
                tracing::warn!(
                    cause,
                    "Go types were asked for and are missing, so less is protected"
                );
            }
            self.last_told.clone_from(&missing);
        }
        self.last_seen = missing;
    }
}

/// Nobody would guess that the one setting switches the other off.
pub(super) fn warn_of_unused_types(config: &Config) {
    let mut resources = Vec::new();
    if config.empties == Empties::Keep {
        resources.push("*");
    }
    for rule in config
        .resources
        .iter()
        .filter(|rule| rule.empties == Some(Empties::Keep))
    {
        resources.push(rule.resource.as_str());
    }
    if !resources.is_empty() {
        tracing::warn!(
            resources = resources.join(" "),
            "`empties: keep` leaves the controller's Go types unused in its writes"
        );
    }
}
