//! What the ServiceAccounts in the input mean for a pod: see
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.3/plugin/pkg/admission/serviceaccount/admission.go>.

use super::tree::Node;

pub(super) struct ServiceAccount {
    name: String,
    namespace: Option<String>,
    /// For a pod that does not say itself.
    pub(super) withholds_token: bool,
    /// The server gives these only to a pod that has none.
    pub(super) pull_secrets: Vec<String>,
}

pub(super) fn find(object: &Node) -> Vec<ServiceAccount> {
    if object.text_at(&["kind"]) != Some("ServiceAccount") {
        return object.list("items").iter().flat_map(find).collect();
    }
    let secrets = object.list("imagePullSecrets").iter();
    vec![ServiceAccount {
        name: object
            .text_at(&["metadata", "name"])
            .unwrap_or_default()
            .to_owned(),
        namespace: object
            .text_at(&["metadata", "namespace"])
            .map(str::to_owned),
        withholds_token: object.flag("automountServiceAccountToken") == Some(false),
        pull_secrets: secrets.map(|secret| secret.name().to_owned()).collect(),
    }]
}

/// The account that a pod runs as. A manifest without a namespace may go to any.
pub(super) fn of_pod<'a>(
    accounts: &'a [ServiceAccount],
    template: &Node,
    namespace: Option<&str>,
) -> Option<&'a ServiceAccount> {
    let mut given = ["serviceAccountName", "serviceAccount"]
        .into_iter()
        .filter_map(|key| template.text_at(&["spec", key]));
    let name = given.find(|name| !name.is_empty()).unwrap_or("default");
    accounts.iter().find(|account| {
        let namespaces = account.namespace.as_deref().zip(namespace);
        account.name == name && namespaces.is_none_or(|(own, wanted)| own == wanted)
    })
}
