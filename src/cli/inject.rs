//! `putpatch inject`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;

use super::flags::{ConfigFlags, SPECIAL};
use super::serve::Serve;
use super::{CommandError, tell};
use crate::files::{FileError, STANDARD_INPUT, is_manifest_name, manifest_files, read_input};
use crate::rules::config::Mode;
use crate::tools::inject::{
    Amounts, Failure, PolicyVersion, Request, Sidecar, is_config_map_name, kind_and_name, policy,
    transform,
};

/// The flags of `serve` that the pod's wiring depends on.
const WIRED: [&str; 7] = [
    "listen",
    "admin-listen",
    "state-dir",
    "pod-dir",
    "service-account-dir",
    "hook-dir",
    "hook-output",
];

/// Add the sidecar to the workloads in a stream of manifests
#[derive(Debug, Args)]
#[command(after_help = "Examples:
  helm template my-operator ./chart | putpatch inject --image REF | kubectl apply -f -
  putpatch inject --image REF --preset rabbitmq -f manifests/ deploy/operator
  putpatch inject --image REF -o patch operator.yaml > putpatch.yaml
  putpatch inject --image REF -o policy | kubectl apply -f -
  kubectl get deploy/operator -o yaml | putpatch inject --remove | kubectl replace -f -")]
pub(super) struct Inject {
    /// The putpatch image
    #[arg(long, env = "PUTPATCH_IMAGE", value_name = "REF", required_unless_present = "remove", value_parser = word)]
    image: Option<String>,
    /// Only this workload, as NAME or KIND/NAME. Can be repeated [default: all but Helm hooks]
    #[arg(
        long,
        env = "PUTPATCH_WORKLOAD",
        value_name = "NAME",
        value_delimiter = ',', help_heading = SPECIAL)]
    workload: Vec<String>,
    /// Redirect only this container. Can be repeated [default: all but init containers]
    #[arg(
        long,
        env = "PUTPATCH_CONTAINER",
        value_name = "NAME",
        value_delimiter = ',', help_heading = SPECIAL)]
    container: Vec<String>,
    #[command(flatten)]
    config: ConfigFlags,
    /// A ConfigMap whose key config.yaml the sidecar follows, so that a change restarts no pod
    #[arg(long, env = "PUTPATCH_CONFIG_MAP", value_name = "NAME", conflicts_with_all = ["config", "config_text"], value_parser = config_map)]
    config_map: Option<String>,
    /// The sidecar's --mode
    #[arg(long, env = "PUTPATCH_MODE")]
    mode: Option<Mode>,
    /// Give each redirected container a postStart hook that reads its Go types. This is the default
    #[arg(long, env = "PUTPATCH_READ_TYPES", default_value_t = true, value_parser = BoolishValueParser::new(), help_heading = SPECIAL)]
    read_types: bool,
    /// Leave that hook out. A Go controller is then less protected
    #[arg(long, env = "PUTPATCH_NO_READ_TYPES", value_parser = BoolishValueParser::new(), help_heading = SPECIAL)]
    no_read_types: bool,
    /// The sidecar's requests, as cpu=50m,memory=32Mi [default: in the controller's shape]
    #[arg(long, env = "PUTPATCH_REQUESTS", value_name = "AMOUNTS", help_heading = SPECIAL)]
    requests: Option<Amounts>,
    /// The sidecar's limits, in the same way
    #[arg(long, env = "PUTPATCH_LIMITS", value_name = "AMOUNTS", help_heading = SPECIAL)]
    limits: Option<Amounts>,
    /// One more argument for the sidecar's `serve`. Can be repeated
    #[arg(
        long,
        env = "PUTPATCH_SIDECAR_ARG",
        value_name = "ARG",
        allow_hyphen_values = true, help_heading = SPECIAL)]
    sidecar_arg: Vec<String>,
    /// A Secret with which to pull the image. Can be repeated
    #[arg(long, env = "PUTPATCH_PULL_SECRET", value_name = "NAME", value_delimiter = ',', value_parser = word, help_heading = SPECIAL)]
    pull_secret: Vec<String>,
    /// Add an ordinary container, for clusters without native sidecars (before Kubernetes 1.29)
    #[arg(long, env = "PUTPATCH_PLAIN_CONTAINER", value_parser = BoolishValueParser::new(), help_heading = SPECIAL)]
    plain_container: bool,
    /// Undo an injection
    #[arg(long, env = "PUTPATCH_REMOVE", value_parser = BoolishValueParser::new())]
    remove: bool,
    /// What to print
    // With a variable of its own, since `PUTPATCH_OUTPUT=json` is for other commands.
    #[arg(
        short,
        long,
        env = "PUTPATCH_INJECT_OUTPUT",
        value_name = "FORMAT",
        default_value = "manifests"
    )]
    output: InjectFormat,
    /// With -o policy: the version of the admission API [default: v1beta1]
    #[arg(long, env = "PUTPATCH_POLICY_VERSION", value_name = "VERSION", help_heading = SPECIAL)]
    policy_version: Option<PolicyVersion>,
    /// A file or a folder of manifests. Can be repeated
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// More files or folders [default: standard input], and workloads such as deploy/NAME
    #[arg(value_name = "FILE|KIND/NAME")]
    operands: Vec<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum InjectFormat {
    /// The input, with the sidecar
    #[value(alias = "yaml")]
    Manifests,
    /// A strategic merge patch for each workload
    Patch,
    /// A MutatingAdmissionPolicy and its binding, which need no input
    Policy,
}

impl Inject {
    pub(super) fn run(mut self) -> Result<String, CommandError> {
        self.sort_operands();
        let sidecar = self.sidecar()?;
        if self.output == InjectFormat::Policy {
            let sidecar = sidecar
                .filter(|_| self.workload.is_empty())
                .ok_or(CommandError::PolicyIsForAll)?;
            if self.policy_version.is_none() {
                tell(
                    "putpatch: note: this policy is in v1beta1. For Kubernetes 1.36 or later, add --policy-version v1\n",
                );
            }
            return Ok(policy(&sidecar, self.policy_version.unwrap_or_default())?);
        }

        if self.filename.is_empty() {
            if std::io::stdin().is_terminal() {
                return Err(CommandError::NoManifests);
            }
            self.filename.push(STANDARD_INPUT.into());
        }
        let files = manifest_files(&self.filename)?;
        let inputs: Result<Vec<_>, _> = files.iter().map(|file| read_input(file)).collect();
        let request = Request {
            workloads: &self.workload,
            sidecar: sidecar.as_ref(),
            wants_patches: self.output == InjectFormat::Patch,
        };
        let output =
            transform(&inputs?, &request).map_err(|Failure { input, cause }| match input {
                Some(at) => CommandError::from(FileError::content(&files[at], cause)),
                None => cause.into(),
            })?;
        for message in &output.messages {
            tell(&format!("putpatch: {message}\n"));
        }
        Ok(output.text)
    }

    /// A folder may be named `deploy`, so only what is no file can be a workload.
    fn sort_operands(&mut self) {
        for operand in std::mem::take(&mut self.operands) {
            match operand
                .to_str()
                .filter(|text| kind_and_name(text).is_some())
            {
                Some(workload) if !operand.exists() && !is_manifest_name(&operand) => {
                    self.workload.push(workload.to_owned())
                }
                _ => self.filename.push(operand),
            }
        }
    }

    fn sidecar(&self) -> Result<Option<Sidecar>, CommandError> {
        let config = self.config.given()?;
        let Some(image) = self.image.clone().filter(|_| !self.remove) else {
            return Ok(None);
        };
        check_sidecar_arguments(
            &self.sidecar_arg,
            config.is_some() || self.config_map.is_some(),
        )?;
        if self.config_map.is_some() && self.mode.is_some() {
            tell(
                "putpatch: warning: --mode overrules the ConfigMap's mode. To switch without a restart, set it only there\n",
            );
        }
        let sidecar = Sidecar {
            image,
            containers: self.container.clone(),
            config,
            config_map: self.config_map.clone(),
            mode: self.mode,
            preset: self.config.preset,
            native: !self.plain_container,
            reads_types: self.read_types && !self.no_read_types,
            requests: self.requests.clone().unwrap_or_default(),
            limits: self.limits.clone().unwrap_or_default(),
            arguments: self.sidecar_arg.clone(),
            pull_secrets: self.pull_secret.clone(),
        };
        sidecar.requests.check_within(&sidecar.limits)?;
        Ok(Some(sidecar))
    }
}

/// Parses `--sidecar-arg` as `serve` will. A mistake would otherwise show only as a pod that does
/// not start.
fn check_sidecar_arguments(arguments: &[String], has_config: bool) -> Result<(), CommandError> {
    let serve = Serve::augment_args(clap::Command::new("serve"));
    // This machine's variables will not be the sidecar's.
    let serve = serve
        .mut_args(|flag| flag.env(None))
        .no_binary_name(true)
        .disable_help_flag(true);
    let matches = serve
        .try_get_matches_from(arguments)
        .map_err(CommandError::SidecarArgument)?;

    let configs = ["config", "config-text"].into_iter().filter(|_| has_config);
    for flag in WIRED.into_iter().chain(configs) {
        let source = matches.value_source(&flag.replace('-', "_"));
        if source == Some(clap::parser::ValueSource::CommandLine) {
            return Err(CommandError::WiredArgument(flag));
        }
    }
    if let Some(text) = matches.get_one::<String>("config_text") {
        crate::rules::config::Config::parse(text).map_err(CommandError::ConfigText)?;
    }
    Ok(())
}

fn word(text: &str) -> Result<String, &'static str> {
    let valid = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
    valid
        .then(|| text.to_owned())
        .ok_or("it may not be empty or have spaces")
}

fn config_map(name: &str) -> Result<String, &'static str> {
    if !is_config_map_name(name) {
        return Err("the name of a ConfigMap has lower-case letters, digits, - and .");
    }
    Ok(name.to_owned())
}
