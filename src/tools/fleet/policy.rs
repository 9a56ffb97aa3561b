//! What the admission policy that is installed now would do with a new pod.

use serde_json::Value;

use crate::defaults::{INJECT_KEY, is_enabling};
use crate::rules::damage::{list, text};
use crate::tools::scan::{Client, ScanError};

#[derive(Default)]
pub(super) struct InstalledPolicy {
    /// A digest of all that it gives a pod. Empty in a policy that has none.
    pub(super) revision: String,
    /// Whether every pod that the binding matches gets the sidecar, without asking for it.
    takes_all: bool,
    /// The binding's `matchResources`.
    matching: Value,
}

impl InstalledPolicy {
    pub(super) async fn read(client: &Client) -> Result<Option<Self>, ScanError> {
        for version in ["v1", "v1beta1"] {
            let get = async |plural: &str| {
                let path =
                    format!("/apis/admissionregistration.k8s.io/{version}/{plural}/putpatch");
                client.get(&path).await
            };
            let both = tokio::try_join!(
                get("mutatingadmissionpolicies"),
                get("mutatingadmissionpolicybindings")
            );
            match both {
                Ok((policy, binding)) => return Ok(Some(Self::of(&policy, &binding))),
                Err(error) if error.has_status(404) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    pub(super) fn of(policy: &Value, binding: &Value) -> Self {
        // Each of these is a JSON string.
        let variable = |name: &str| {
            let mut variables = list(policy, "/spec/variables").iter();
            let found = variables.find(|variable| variable["name"] == name);
            found.map_or("", |found| text(found, "/expression").trim_matches('"'))
        };
        Self {
            revision: variable("revision").to_owned(),
            takes_all: is_enabling(variable("givenWish")),
            matching: binding["spec"]["matchResources"].clone(),
        }
    }

    /// Whether a pod asks for the sidecar, or is chosen for it: `wish` in `inject/policy/policy.yaml`.
    pub(super) fn is_meant_for(&self, pod: &Value, namespace_labels: &Value) -> bool {
        let labels = &pod["metadata"]["labels"];
        let wishes = [&pod["metadata"]["annotations"], labels, namespace_labels];
        let wish = wishes.iter().find_map(|marks| marks[INJECT_KEY].as_str());
        wish.map_or(self.takes_all, is_enabling)
            && selects(&self.matching["namespaceSelector"], namespace_labels)
            && selects(&self.matching["objectSelector"], labels)
    }
}

/// As `Requirement.Matches` in <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/labels/selector.go>.
fn selects(selector: &Value, labels: &Value) -> bool {
    let mut pairs = selector["matchLabels"].as_object().into_iter().flatten();
    let meets = |expression: &Value| {
        let label = &labels[text(expression, "/key")];
        match text(expression, "/operator") {
            "In" => list(expression, "/values").contains(label),
            "NotIn" => !list(expression, "/values").contains(label),
            "Exists" => label.is_string(),
            _ => label.is_null(),
        }
    };
    pairs.all(|(key, value)| labels[key] == *value)
        && list(selector, "/matchExpressions").iter().all(meets)
}
