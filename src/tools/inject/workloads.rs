//! Finds the pod templates in a manifest.

use serde_json::{Value, json};

use super::error::{InjectError, PodError};
use super::tree::Node;

const TEMPLATE: &[&str] = &["spec", "template"];

/// Each kind with the names that kubectl takes for it, beside its own.
const NICKNAMES: [(&str, &[&str]); 7] = [
    ("Pod", &["po", "pods"]),
    ("Deployment", &["deploy", "deployments"]),
    ("StatefulSet", &["sts", "statefulsets"]),
    ("DaemonSet", &["ds", "daemonsets"]),
    ("ReplicaSet", &["rs", "replicasets"]),
    ("Job", &["jobs"]),
    ("CronJob", &["cj", "cronjobs"]),
];

pub(super) struct Workload<'a> {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) namespace: Option<String>,
    pub(super) is_helm_hook: bool,
    /// The type and name that a patch needs, unless it is a part of another object.
    pub(super) heading: Option<Value>,
    /// From the workload to its template.
    pub(super) path: &'static [&'static str],
    pub(super) template: &'a mut Node,
}

impl Workload<'_> {
    pub(super) fn label(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }

    pub(super) fn has_to_finish(&self) -> bool {
        matches!(self.kind.as_str(), "Job" | "CronJob")
    }

    pub(super) fn is_called(&self, wanted: &str) -> bool {
        match kind_and_name(wanted) {
            Some((kind, name)) => kind == self.kind && name.eq_ignore_ascii_case(&self.name),
            None => wanted == self.name,
        }
    }
}

/// Reads a reference as kubectl does, such as `deploy/NAME` or `deployment.apps/NAME`.
pub(crate) fn kind_and_name(reference: &str) -> Option<(&'static str, &str)> {
    let (word, name) = reference.split_once('/')?;
    let word = word.split('.').next()?.to_lowercase();
    for (kind, nicknames) in NICKNAMES {
        if kind.eq_ignore_ascii_case(&word) || nicknames.contains(&word.as_str()) {
            return Some((kind, name));
        }
    }
    None
}

pub(super) fn find(object: &mut Node) -> Result<Vec<Workload<'_>>, InjectError> {
    find_as(object, "", "")
}

/// The items of a typed list have no type of their own, so it is implied.
fn find_as<'a>(
    object: &'a mut Node,
    implied_version: &str,
    implied_kind: &str,
) -> Result<Vec<Workload<'a>>, InjectError> {
    let api_version = object
        .text_at(&["apiVersion"])
        .unwrap_or(implied_version)
        .to_owned();
    let kind = object.text_at(&["kind"]).unwrap_or(implied_kind).to_owned();
    if let Some(item_kind) = kind.strip_suffix("List") {
        let mut found = Vec::new();
        for item in object.list_mut("items").into_iter().flatten() {
            found.extend(find_as(item, &api_version, item_kind)?);
        }
        return Ok(found);
    }
    if kind == "ClusterServiceVersion" && api_version.starts_with("operators.coreos.com/") {
        return in_bundle(object);
    }
    let Some(path) = template_path(&api_version, &kind) else {
        return Ok(Vec::new());
    };

    let name = object
        .text_at(&["metadata", "name"])
        .or(object.text_at(&["metadata", "generateName"]));
    let name = name.unwrap_or_default().to_owned();
    let namespace = object
        .text_at(&["metadata", "namespace"])
        .map(str::to_owned);
    let mut heading = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if let Some(namespace) = &namespace {
        heading["metadata"]["namespace"] = json!(namespace);
    }
    Ok(vec![Workload {
        is_helm_hook: object
            .text_at(&["metadata", "annotations", "helm.sh/hook"])
            .is_some(),
        template: template(object, path, &kind, &name)?,
        heading: Some(heading),
        kind,
        name,
        namespace,
        path,
    }])
}

/// See `StrategyDetailsDeployment` in
/// <https://github.com/operator-framework/api/blob/v0.27.0/pkg/operators/v1alpha1/clusterserviceversion_types.go>.
fn in_bundle(bundle: &mut Node) -> Result<Vec<Workload<'_>>, InjectError> {
    let strategy = bundle.descend(&["spec", "install", "spec"]);
    let deployments = strategy.and_then(|strategy| strategy.list_mut("deployments"));
    let mut found = Vec::new();
    for deployment in deployments.into_iter().flatten() {
        let name = deployment.name().to_owned();
        found.push(Workload {
            template: template(deployment, TEMPLATE, "Deployment", &name)?,
            kind: "Deployment".to_owned(),
            name,
            namespace: None,
            is_helm_hook: false,
            heading: None,
            path: TEMPLATE,
        });
    }
    Ok(found)
}

fn template<'a>(
    workload: &'a mut Node,
    path: &[&str],
    kind: &str,
    name: &str,
) -> Result<&'a mut Node, InjectError> {
    workload.descend(path).ok_or_else(|| InjectError::Workload {
        workload: format!("{kind}/{name}"),
        source: PodError::NoTemplate(path.join(".")),
    })
}

fn template_path(api_version: &str, kind: &str) -> Option<&'static [&'static str]> {
    let group = api_version.split('/').next()?;
    match (group, kind) {
        ("v1", "Pod") => Some(&[]),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") | ("batch", "Job") => {
            Some(TEMPLATE)
        }
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template"]),
        _ => None,
    }
}
