//! Finds the sidecar of the controller that has taken a field, and that controller's Go types.
//!
//! All that an object says of a controller is its field manager's name, and half of all operators are
//! called `manager`. So a sidecar counts only if it is tied to the object's kind as well.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Serialize;

use super::{Fleet, FleetPod, admin_page};
use crate::kube::api::Resource;
use crate::kube::go_types::{Programs, saved};
use crate::report::Report;
use crate::rules::config::{Mode, Preset};
use crate::tools::scan::{Client, Taker, TypeFinder};

pub(crate) struct Controllers<'a> {
    client: &'a Client,
    /// Where to look if the user may not list the pods of the whole cluster.
    namespace: Option<&'a str>,
    /// Read when the first taken field is found.
    sidecars: Option<Vec<FleetPod>>,
    /// Why some sidecars may have been missed.
    pub(crate) blind_spot: Option<String>,
    /// By index in `sidecars`.
    types: HashMap<usize, Programs>,
    /// What has been found for each field manager and resource.
    pub(crate) found: BTreeMap<(String, Resource), Protection>,
}

/// Whether a controller would take a field again.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Protection {
    /// The workload that has its sidecar, such as `operators/Deployment/widgets`.
    pub(crate) sidecar: Option<String>,
    /// Whether that sidecar rewrites the writes to this resource.
    pub(crate) rewrites: bool,
    pub(crate) has_types: bool,
}

impl<'a> Controllers<'a> {
    pub(crate) fn new(client: &'a Client, namespace: Option<&'a str>) -> Self {
        Self {
            client,
            namespace,
            sidecars: None,
            blind_spot: None,
            types: HashMap::new(),
            found: BTreeMap::new(),
        }
    }

    /// Whether any sidecar has the rules of this preset.
    pub(crate) async fn have_preset(&mut self, preset: Preset) -> bool {
        self.read_sidecars().await;
        let mut reports = self
            .sidecars
            .iter()
            .flatten()
            .flat_map(|member| &member.report);
        reports.any(|report| preset.is_covered_by(&report.config))
    }

    /// The workloads that have a sidecar, each as in [`Protection::sidecar`].
    pub(crate) fn workloads(&self) -> Vec<String> {
        let members = self.sidecars.iter().flatten();
        members
            .map(|member| format!("{}/{}", member.pod.namespace, member.pod.workload))
            .collect()
    }

    /// An operator is mostly in another namespace than its objects.
    async fn read_sidecars(&mut self) {
        if self.sidecars.is_some() {
            return;
        }
        let mut result = Fleet::sidecars(self.client, None).await;
        if let Err(error) = &result {
            self.blind_spot = Some(error.to_string());
            if self.namespace.is_some() {
                result = Fleet::sidecars(self.client, self.namespace).await;
            }
        }
        let members = result.unwrap_or_default();
        for FleetPod { pod, report } in &members {
            if let Err(silence) = report {
                self.blind_spot
                    .get_or_insert(format!("pod {}/{}: {silence}", pod.namespace, pod.name));
            }
        }
        self.sidecars = Some(members);
    }
}

impl TypeFinder for Controllers<'_> {
    async fn types_of(&mut self, taker: Taker<'_>) -> Programs {
        self.read_sidecars().await;
        let protection = self
            .found
            .entry((taker.manager.to_owned(), taker.resource.clone()))
            .or_default();
        let mut programs = Vec::new();

        for (at, member) in self.sidecars.iter().flatten().enumerate() {
            let Ok(report) = &member.report else {
                continue;
            };
            let has_seen_it = has_seen(report, taker);
            if !has_seen_it && !runs_program(report, taker.manager) {
                continue;
            }
            if !self.types.contains_key(&at) {
                self.types
                    .insert(at, fetch_types(self.client, member).await);
            }
            let types = &self.types[&at];
            if has_seen_it || is_tied_by_types(types, taker) {
                programs.extend(types.iter().cloned());
                protection.sidecar =
                    Some(format!("{}/{}", member.pod.namespace, member.pod.workload));
                protection.rewrites |=
                    report.config_in_force().settings(taker.resource).mode == Mode::Rewrite;
                protection.has_types |= !types.is_empty();
            }
        }
        programs.into_iter().collect()
    }
}

/// Whether a sidecar has relayed that manager's PUTs to that resource.
fn has_seen(report: &Report, taker: Taker<'_>) -> bool {
    let resource = taker.resource.to_string();
    let mut pages = report
        .resources
        .iter()
        .filter(|page| page.resource == resource);
    pages.any(|page| page.managers.iter().any(|manager| manager == taker.manager))
}

/// client-go names the field manager after the executable: `DefaultKubernetesUserAgent` in
/// <https://github.com/kubernetes/client-go/blob/v0.34.3/rest/config.go>.
fn runs_program(report: &Report, name: &str) -> bool {
    report.types.programs.iter().any(|program| program == name)
}

/// Every Go controller has the built-in kinds, so only a custom kind ties one to an object.
fn is_tied_by_types(types: &Programs, taker: Taker<'_>) -> bool {
    let mut kinds = [taker.kind, taker.owner_kind]
        .into_iter()
        .flat_map(|name| types.kinds(name));
    kinds.any(|kind| !kind.full_name().starts_with("k8s.io/"))
}

/// A sidecar that does not answer gives none.
async fn fetch_types(client: &Client, member: &FleetPod) -> Programs {
    let page = admin_page(client, &member.pod, "types")
        .await
        .unwrap_or_default();
    saved::read(&page)
        .unwrap_or_default()
        .into_iter()
        .map(Arc::new)
        .collect()
}
