//! Finds the sidecars in a cluster, and asks each for its report, through the apiserver.
//!
//! Start at [`Fleet::read`]. `pod` takes what matters from each pod, and `health` judges one for
//! `putpatch check`. `controllers` finds the sidecar of a field manager, for `scan` and `reclaim`,
//! and `writers` its workload.

mod controllers;
mod health;
mod pod;
mod policy;
mod port_forward;
#[cfg(test)]
mod tests;
mod writers;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::time::timeout;

use crate::kube::api::{JSON, encode};
use crate::report::{Report, Unreadable};
use crate::rules::damage::text;
use crate::tools::scan::{Client, ScanError};

pub(crate) use controllers::{Controllers, Protection};
pub(crate) use health::Health;
pub(crate) use pod::Pod;
use pod::Wishes;
use policy::InstalledPolicy;
pub(crate) use writers::{WriterWorkload, Writers};

/// With these, 200 sidecars take 16 s even if a NetworkPolicy drops every request.
const AT_ONCE: usize = 100;
const TIMEOUT: Duration = Duration::from_secs(4);

/// The pods that have a sidecar, or were meant to.
pub(crate) struct Fleet {
    pub(crate) members: Vec<FleetPod>,
    /// What the user may not do, without which a part of this is unknown.
    pub(crate) lacking: BTreeSet<String>,
}

pub(crate) struct FleetPod {
    pub(crate) pod: Pod,
    pub(crate) report: Result<Report, Silence>,
}

/// Why a pod has given no report.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Silence {
    #[error("it has no sidecar that is ready")]
    NoSidecar,
    #[error("you may not get pods/proxy there")]
    Forbidden,
    #[error("{0}")]
    Unreachable(String),
    #[error(transparent)]
    Outdated(Unreadable),
}

impl Fleet {
    /// Reads one namespace, or with `None` all.
    pub(crate) async fn read(client: &Client, namespace: Option<&str>) -> Result<Self, ScanError> {
        client.log_in().await?;
        let mut lacking = BTreeSet::new();
        let namespaces = match namespace_labels(client, namespace).await {
            Err(error) if error.has_status(403) => {
                let verb = if namespace.is_some() { "get" } else { "list" };
                lacking.insert(format!("{verb} namespaces"));
                HashMap::new()
            }
            result => result?,
        };
        let policy = InstalledPolicy::read(client).await;
        let wishes = Wishes {
            knows_policy: policy.is_ok() && lacking.is_empty(),
            policy: policy.unwrap_or_default(),
            namespaces,
        };

        let pods = pods(client, namespace, &wishes).await?;
        let members = ask_all(client, pods).await;
        for member in &members {
            if let Err(Silence::Forbidden) = member.report {
                lacking.insert(format!(
                    "get pods/proxy in the namespace {}",
                    member.pod.namespace
                ));
            }
        }
        Ok(Self { members, lacking })
    }

    /// As [`Self::read`], but only the pods that have a sidecar. That needs no look at namespaces.
    pub(crate) async fn sidecars(
        client: &Client,
        namespace: Option<&str>,
    ) -> Result<Vec<FleetPod>, ScanError> {
        client.log_in().await?;
        let mut pods = pods(client, namespace, &Wishes::default()).await?;
        pods.retain(|pod| pod.sidecar.is_some());
        Ok(ask_all(client, pods).await)
    }
}

/// The labels of each namespace.
async fn namespace_labels(
    client: &Client,
    chosen: Option<&str>,
) -> Result<HashMap<String, Value>, ScanError> {
    let labels = |mut namespace: Value| {
        let name = text(&namespace, "/metadata/name").to_owned();
        (name, namespace["metadata"]["labels"].take())
    };
    if let Some(name) = chosen {
        let namespace = client
            .get(&format!("/api/v1/namespaces/{}", encode(name)))
            .await?;
        return Ok([labels(namespace)].into());
    }
    let mut all = HashMap::new();
    let mut pages = client.pages("/api/v1/namespaces", "", JSON);
    while let Some(page) = pages.next().await? {
        all.extend(page.items().flatten().map(labels));
    }
    Ok(all)
}

async fn pods(
    client: &Client,
    namespace: Option<&str>,
    wishes: &Wishes,
) -> Result<Vec<Pod>, ScanError> {
    let (path, scope) = match namespace {
        Some(name) => (
            format!("/api/v1/namespaces/{}/pods", encode(name)),
            format!("in the namespace {name}"),
        ),
        None => ("/api/v1/pods".to_owned(), "in all namespaces".to_owned()),
    };
    let mut pods = Vec::new();
    let mut pages = client.pages(&path, "", JSON);
    loop {
        let page = match pages.next().await {
            Ok(Some(page)) => page,
            Ok(None) => return Ok(pods),
            Err(error) if error.has_status(403) => {
                return Err(ScanError::Lacks(format!("list pods {scope}")));
            }
            Err(error) => return Err(error),
        };
        for object in page.items() {
            pods.extend(Pod::of(&object?, wishes));
        }
    }
}

async fn ask_all(client: &Client, pods: Vec<Pod>) -> Vec<FleetPod> {
    let asking = stream::iter(pods).map(|pod| ask(client, pod));
    let mut members: Vec<_> = asking.buffer_unordered(AT_ONCE).collect().await;
    members.sort_by(|one, other| {
        (&one.pod.namespace, &one.pod.name).cmp(&(&other.pod.namespace, &other.pod.name))
    });
    members
}

async fn ask(client: &Client, pod: Pod) -> FleetPod {
    let report = admin_page(client, &pod, "report").await.and_then(|page| {
        Report::parse(&page).map_err(|error| match error {
            Unreadable::NotAReport => Silence::Unreachable(error.to_string()),
            Unreadable::OtherVersion(_) => Silence::Outdated(error),
        })
    });
    FleetPod { pod, report }
}

/// Reads a page of a sidecar's admin listener through the apiserver's proxy: `ResourceLocation` in
/// <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/registry/core/pod/strategy.go>.
/// Where that fails, as under a service mesh's strict mTLS, it tries a port-forward.
async fn admin_page(client: &Client, pod: &Pod, page: &str) -> Result<Bytes, Silence> {
    let sidecar = pod
        .sidecar
        .as_ref()
        .filter(|sidecar| sidecar.not_ready.is_none());
    let port = sidecar.ok_or(Silence::NoSidecar)?.admin_port;
    let path = format!(
        "/api/v1/namespaces/{}/pods/{}",
        encode(&pod.namespace),
        encode(&pod.name)
    );
    let proxied = format!("{path}:{port}/proxy/{page}");
    let silence = match timeout(TIMEOUT, client.get_bytes(&proxied, JSON)).await {
        Ok(Ok(page)) => return Ok(page),
        Ok(Err(error)) if error.has_status(403) => Silence::Forbidden,
        Ok(Err(error)) => Silence::Unreachable(error.to_string()),
        Err(_) => Silence::Unreachable(format!("no answer within {} s", TIMEOUT.as_secs())),
    };
    let forwarded = timeout(TIMEOUT, port_forward::get(client, &path, port, page)).await;
    forwarded.ok().flatten().ok_or(silence)
}
