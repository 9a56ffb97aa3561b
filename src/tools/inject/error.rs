//! Why manifests cannot be given the sidecar.

use granit_parser::ScanError;

use crate::defaults::SERVICE_ACCOUNT;
use crate::kube::user_files::text::TextError;

const LEAVE_OUT: &str = "To leave it out, choose the others with --workload";

#[derive(Debug, thiserror::Error)]
pub(crate) enum InjectError {
    #[error("its lines end in a carriage return alone; save it with LF or CRLF")]
    CarriageReturns,
    #[error(transparent)]
    Text(#[from] TextError),
    #[error("line {line}: {source}")]
    Syntax { line: usize, source: SyntaxError },
    #[error("{workload}: {source}")]
    Workload { workload: String, source: PodError },
    #[error("--workload {wanted} is not in the input, which has: {}", if found.is_empty() { "no workload".to_owned() } else { found.join(", ") })]
    NoSuchWorkload { wanted: String, found: Vec<String> },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum SyntaxError {
    #[error("not valid YAML: {}", .0.info())]
    Yaml(#[from] ScanError),
    #[error("this document is not a Kubernetes object")]
    NotAnObject,
    #[error("a second document starts without a --- line")]
    NoSeparator,
    #[error("nested more than {0} deep")]
    TooDeep(usize),
    #[error("an alias refers to a node that contains it")]
    CircularAlias,
    #[error("its aliases expand to too much")]
    TooManyCopies,
    #[error("a key is a list or a map; is this a template that has not been rendered?")]
    CollectionAsKey,
    #[error("a key has no value")]
    NoValue,
    #[error("only maps can be merged with <<")]
    BadMerge,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PodError {
    #[error("it has no {0}")]
    NoTemplate(String),
    #[error("its pod has no spec")]
    NoSpec,
    #[error("{key} is not a {wanted}")]
    WrongShape { key: String, wanted: &'static str },
    #[error("there is no place for {0}")]
    NoPlace(String),
    #[error(
        "it has hostNetwork, so the sidecar's ports would be the node's, open to every process there. {LEAVE_OUT}"
    )]
    HostNetwork,
    #[error("it is a Windows pod, and putpatch runs on Linux. {LEAVE_OUT}")]
    Windows,
    #[error("it has to finish, which --plain-container would prevent. {LEAVE_OUT}")]
    HasToFinish,
    #[error(
        "its containers use different kubeconfigs, and a sidecar has one upstream. Choose with --container"
    )]
    SeveralKubeconfigs,
    #[error(
        "its containers set different KUBERNETES_SERVICE_HOST or _PORT, and a sidecar has one upstream. Choose with --container"
    )]
    SeveralServers,
    #[error("its {key} annotation is {value:?}, which is not {wanted}")]
    WrongAnnotation {
        key: &'static str,
        value: String,
        wanted: String,
    },
    #[error("its putpatch/config-map annotation names a config, and so does --sidecar-arg")]
    TwoConfigs,
    #[error("it has no containers, or one without a name")]
    NoContainers,
    #[error("it has no container {wanted} (only {}). Choose the workload with --workload", found.join(", "))]
    NoSuchContainer { wanted: String, found: Vec<String> },
    #[error("it already has a volume named {0}")]
    VolumeNameTaken(String),
    #[error("it has a container named putpatch that `putpatch inject` did not add")]
    ForeignSidecar,
    #[error("its putpatch/injected annotation is damaged: {0}")]
    DamagedReceipt(#[source] serde_json::Error),
    #[error("container {name}: {source}")]
    Container { name: String, source: Box<PodError> },
    #[error(
        "its {0} flag would bypass the sidecar. Remove the flag, and set KUBECONFIG if it needs that file"
    )]
    ServerFlag(String),
    #[error(
        "its KUBECONFIG comes from elsewhere, so the file is not known. Give it as a plain value"
    )]
    UnknownKubeconfig,
    #[error(
        "its mount at {0} overlaps the service-account folder. Mount one whole volume at {SERVICE_ACCOUNT}"
    )]
    OverlappingMount(String),
    #[error(
        "it has no token (automountServiceAccountToken is false), and the sidecar will not give it one. Choose others with --workload or --container"
    )]
    NoToken,
    #[error(
        "its ServiceAccount has automountServiceAccountToken: false, and the sidecar will not give it a token"
    )]
    AccountWithoutToken,
    #[error(
        "it is inside a ClusterServiceVersion, whose lists a patch cannot merge. Leave out -o patch, or use -o policy"
    )]
    NotPatchable,
    #[error("its putpatch/injected annotation has version {0}, which needs a newer putpatch")]
    NewerReceipt(u64),
}

impl PodError {
    pub(super) fn in_container(self, name: &str) -> Self {
        Self::Container {
            name: name.to_owned(),
            source: Box::new(self),
        }
    }
}
