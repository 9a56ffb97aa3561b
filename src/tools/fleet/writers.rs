//! Finds the workloads that may write a resource, by their roles. One of them is the operator behind a field manager.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::Value;

use super::policy::InstalledPolicy;
use crate::defaults::SIDECAR_NAME;
use crate::kube::api::{JSON, Resource};
use crate::rules::damage::{list, text};
use crate::tools::scan::Client;

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const WORKLOAD_KINDS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// A cluster's roles and workloads, as far as the user may list them.
#[derive(Default)]
pub(crate) struct Writers {
    /// The rules of each role by namespace and name. A ClusterRole has no namespace.
    roles: HashMap<(String, String), Vec<Value>>,
    grants: Vec<RoleGrant>,
    workloads: Vec<WriterWorkload>,
    /// Whether an admission policy can give a pod the sidecar.
    pub(crate) has_policy: bool,
    /// The lists that could not be read.
    pub(crate) unread: Vec<String>,
}

/// One role of one service account.
struct RoleGrant {
    account: String,
    role: (String, String),
    /// Where it holds. Empty for everywhere.
    namespace: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct WriterWorkload {
    pub(crate) namespace: String,
    pub(crate) kind: &'static str,
    pub(crate) name: String,
    /// Whether its template has the sidecar.
    #[serde(skip)]
    pub(crate) is_injected: bool,
    #[serde(skip)]
    account: String,
    /// The file names in its containers' commands.
    #[serde(skip)]
    programs: Vec<String>,
}

/// The workloads that fit a field manager best.
pub(crate) struct Suspects<'a> {
    pub(crate) workloads: Vec<&'a WriterWorkload>,
    pub(crate) is_guess: bool,
}

/// How a rule covers a resource.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Coverage {
    /// As it covers everything, which is how Helm's and Flux's own controllers may write.
    AnyGroup,
    ByName,
}

impl Writers {
    pub(crate) async fn read(client: &Client) -> Self {
        let mut writers = Self {
            has_policy: matches!(InstalledPolicy::read(client).await, Ok(Some(_))),
            ..Self::default()
        };
        for plural in ["clusterroles", "roles"] {
            writers.read_all(client, RBAC, plural, Self::add_role).await;
        }
        for plural in ["clusterrolebindings", "rolebindings"] {
            writers
                .read_all(client, RBAC, plural, Self::add_binding)
                .await;
        }
        for kind in WORKLOAD_KINDS {
            let add = |writers: &mut Self, object: &Value| writers.add_workload(kind, object);
            let plural = kind.to_lowercase() + "s";
            writers
                .read_all(client, "/apis/apps/v1", &plural, add)
                .await;
        }
        writers
    }

    async fn read_all(
        &mut self,
        client: &Client,
        api: &str,
        plural: &str,
        add: impl Fn(&mut Self, &Value),
    ) {
        let mut pages = client.pages(&format!("{api}/{plural}"), "", JSON);
        loop {
            let page = match pages.next().await {
                Ok(Some(page)) => page,
                Ok(None) => return,
                Err(_) => return self.unread.push(plural.to_owned()),
            };
            for object in page.items().flatten() {
                add(self, &object);
            }
        }
    }

    pub(super) fn add_role(&mut self, role: &Value) {
        let writes = |rule: &&Value| {
            ["update", "patch", "*"]
                .iter()
                .any(|verb| has(rule, "/verbs", verb))
        };
        let rules = list(role, "/rules").iter().filter(writes);
        self.roles.insert(name_of(role), rules.cloned().collect());
    }

    pub(super) fn add_binding(&mut self, binding: &Value) {
        let (namespace, _) = name_of(binding);
        let is_local = binding["roleRef"]["kind"] == "Role";
        let home = if is_local { namespace.as_str() } else { "" };
        for subject in list(binding, "/subjects") {
            let name = text(subject, "/name");
            let account = match text(subject, "/kind") {
                "ServiceAccount" => {
                    account(subject["namespace"].as_str().unwrap_or(&namespace), name)
                }
                _ => name.to_owned(),
            };
            self.grants.push(RoleGrant {
                account,
                role: (home.to_owned(), text(binding, "/roleRef/name").to_owned()),
                namespace: namespace.clone(),
            });
        }
    }

    pub(super) fn add_workload(&mut self, kind: &'static str, object: &Value) {
        let (namespace, name) = name_of(object);
        let pod = &object["spec"]["template"]["spec"];
        let containers = list(pod, "/containers");
        let mut all = containers.iter().chain(list(pod, "/initContainers"));
        let commands = containers
            .iter()
            .map(|container| text(container, "/command/0"));
        let programs = commands.filter_map(|command| command.rsplit('/').next());
        self.workloads.push(WriterWorkload {
            is_injected: all.any(|container| container["name"] == SIDECAR_NAME),
            account: account(
                &namespace,
                pod["serviceAccountName"].as_str().unwrap_or("default"),
            ),
            programs: programs.map(str::to_owned).collect(),
            namespace,
            kind,
            name,
        });
    }

    /// Those that may write the resource in one of these namespaces, and fit the manager best. A role that names
    /// the resource counts most, and then a program of the manager's name.
    pub(crate) fn behind(
        &self,
        manager: &str,
        resource: &Resource,
        namespaces: &BTreeSet<&str>,
    ) -> Suspects<'_> {
        let mut accounts = HashMap::new();
        for grant in &self.grants {
            if grant.namespace.is_empty() || namespaces.contains(&*grant.namespace) {
                let rules = self.roles.get(&grant.role).into_iter().flatten();
                let best: &mut Option<Coverage> = accounts.entry(&grant.account).or_default();
                *best = rules
                    .filter_map(|rule| coverage(rule, resource))
                    .max()
                    .max(*best);
            }
        }
        let fit = |workload: &WriterWorkload| {
            let runs_it = workload.programs.iter().any(|program| program == manager);
            Some(((*accounts.get(&workload.account)?)?, runs_it))
        };
        let best = self.workloads.iter().filter_map(fit).max();
        let workloads = self
            .workloads
            .iter()
            .filter(|workload| best.is_some() && fit(workload) == best);
        let workloads = Vec::from_iter(workloads);
        let is_named = best.is_some_and(|(coverage, _)| coverage == Coverage::ByName);
        Suspects {
            is_guess: workloads.len() != 1 || !is_named || !self.unread.is_empty(),
            workloads,
        }
    }
}

/// As `RuleAllows` in <https://github.com/kubernetes/kubernetes/blob/v1.34.3/plugin/pkg/auth/authorizer/rbac/rbac.go>.
/// A rule for single objects is not an operator's.
fn coverage(rule: &Value, resource: &Resource) -> Option<Coverage> {
    let has_plural = has(rule, "/resources", &resource.plural) || has(rule, "/resources", "*");
    (has_plural && list(rule, "/resourceNames").is_empty()).then_some(())?;
    if has(rule, "/apiGroups", &resource.group) {
        return Some(Coverage::ByName);
    }
    has(rule, "/apiGroups", "*").then_some(Coverage::AnyGroup)
}

fn has(rule: &Value, pointer: &str, word: &str) -> bool {
    list(rule, pointer).iter().any(|own| own == word)
}

fn name_of(object: &Value) -> (String, String) {
    let own = |pointer| text(object, pointer).to_owned();
    (own("/metadata/namespace"), own("/metadata/name"))
}

fn account(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
}
