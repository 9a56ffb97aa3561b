//! Manifests in, manifests out: adds the sidecar to each workload, or takes it out again.
//!
//! Start at [`transform`]. `documents` and `read` turn text into a `tree` that keeps every spelling,
//! and `workloads` finds the pod templates in it. For each, `annotations` has the pod's own wishes,
//! `survey` looks at the pod, `sidecar` builds the container, and `wiring` puts it in, with a `receipt`
//! for undoing that. `write` or `patch` gives the result. `policy` does the same as an admission policy.

mod accounts;
mod annotations;
mod documents;
mod error;
mod hooks;
mod inherit;
mod known;
mod options;
mod patch;
mod policy;
mod read;
mod receipt;
mod resources;
mod sidecar;
mod survey;
mod tree;
mod wiring;
mod workloads;
mod write;

use std::collections::BTreeSet;

use crate::kube::user_files::text::BOM;
use crate::rules::config::Preset;
use accounts::ServiceAccount;
use documents::Manifest;
use error::PodError;
use survey::Surroundings;
use tree::Node;
use workloads::Workload;

pub(crate) use error::InjectError;
pub(crate) use options::{Request, Sidecar, is_config_map_name};
pub(crate) use policy::{PolicyVersion, policy};
pub(crate) use resources::{AmountError, Amounts};
pub(crate) use workloads::kind_and_name;

pub(crate) struct Transformed {
    pub(crate) text: String,
    /// What was done with each workload, and any warnings.
    pub(crate) messages: Vec<String>,
}

/// An error, with the index of the input that it is about.
pub(crate) struct Failure {
    pub(crate) input: Option<usize>,
    pub(crate) cause: InjectError,
}

pub(crate) fn transform(inputs: &[String], request: &Request<'_>) -> Result<Transformed, Failure> {
    let mut files = Vec::new();
    for (at, input) in inputs.iter().enumerate() {
        files.push(documents::split(input).map_err(|cause| Failure {
            input: Some(at),
            cause,
        })?);
    }
    let roots = files.iter().flatten().map(|manifest| &manifest.root);
    let mut pass = Pass {
        request,
        accounts: roots.clone().flat_map(accounts::find).collect(),
        presets: roots.filter_map(known::by_resource).collect(),
        found: Vec::new(),
        unmatched: request.workloads.to_vec(),
        patches: Vec::new(),
        messages: Vec::new(),
    };
    let mut texts = Vec::new();
    for (at, manifests) in files.into_iter().enumerate() {
        let text: Result<String, _> = manifests
            .into_iter()
            .map(|manifest| pass.manifest(manifest))
            .collect();
        texts.push(text.map_err(|cause| Failure {
            input: Some(at),
            cause,
        })?);
    }

    if let Some(wanted) = pass.unmatched.into_iter().next() {
        let cause = InjectError::NoSuchWorkload {
            wanted,
            found: pass.found,
        };
        return Err(Failure { input: None, cause });
    }
    if pass.found.is_empty() {
        pass.messages
            .push("warning: the input has no workload, so nothing was changed".to_owned());
    }
    Ok(Transformed {
        text: join(if request.wants_patches {
            pass.patches
        } else {
            texts
        }),
        messages: pass.messages,
    })
}

/// Several texts as one stream. The first separator makes kubectl read all as YAML, also if some are JSON.
fn join(mut texts: Vec<String>) -> String {
    if texts.len() == 1 {
        return texts.remove(0);
    }
    let mut stream = String::new();
    for text in texts {
        stream += "---\n";
        stream += text.trim_start_matches(BOM);
        if !text.ends_with('\n') {
            stream.push('\n');
        }
    }
    stream
}

/// One pass over all the input.
struct Pass<'a> {
    request: &'a Request<'a>,
    accounts: Vec<ServiceAccount>,
    /// Those of the known operators whose resources the input names, until they have been told of.
    presets: BTreeSet<Preset>,
    /// The label of each workload so far.
    found: Vec<String>,
    /// The workloads that were asked for, and have not been found yet.
    unmatched: Vec<String>,
    patches: Vec<String>,
    messages: Vec<String>,
}

impl Pass<'_> {
    fn manifest(&mut self, mut manifest: Manifest<'_>) -> Result<String, InjectError> {
        let before = manifest.root.clone();
        for workload in workloads::find(&mut manifest.root)? {
            let label = workload.label();
            self.found.push(label.clone());
            self.unmatched.retain(|wanted| !workload.is_called(wanted));
            let result = self.workload(workload);
            result.map_err(|source| InjectError::Workload {
                workload: label,
                source,
            })?;
        }
        if manifest.root.means(&before) {
            return Ok(manifest.text.to_owned());
        }
        Ok(manifest.rewritten())
    }

    fn workload(&mut self, workload: Workload<'_>) -> Result<(), PodError> {
        let label = workload.label();
        let is_named = self
            .request
            .workloads
            .iter()
            .any(|wanted| workload.is_called(wanted));
        if !is_named && !self.request.workloads.is_empty() {
            return Ok(());
        }
        if !is_named && workload.is_helm_hook && self.request.sidecar.is_some() {
            self.messages
                .push(format!("{label}: left alone, as it is a Helm hook"));
            return Ok(());
        }

        let mut changed = workload.template.clone();
        wiring::remove(&mut changed)?;
        let opt_out =
            annotations::opt_out(workload.template).filter(|_| self.request.sidecar.is_some());
        if let Some(value) = opt_out {
            self.messages.push(format!(
                "{label}: gets no sidecar, as its putpatch/inject annotation is {value:?}"
            ));
        }
        let flags = self.request.sidecar.filter(|_| opt_out.is_none());
        if let Some(flags) = flags {
            match self.add_sidecar(&workload, flags, &mut changed) {
                Err(cause @ PodError::AccountWithoutToken) if !is_named => {
                    self.messages
                        .push(format!("warning: {label}: left alone, as {cause}"));
                    return Ok(());
                }
                result => result?,
            }
        }

        // A template that means the same keeps its own quoting and order.
        if changed.means(workload.template) {
            self.messages.push(format!("{label}: unchanged"));
            return Ok(());
        }
        if self.request.wants_patches {
            let heading = workload.heading.ok_or(PodError::NotPatchable)?;
            let patch = patch::of_workload(heading, workload.path, workload.template, &changed);
            self.patches.push(write::yaml(&patch));
        }
        *workload.template = changed;
        self.messages.push(match flags {
            Some(_) => format!("{label}: sidecar injected"),
            None => format!("{label}: sidecar removed"),
        });
        Ok(())
    }

    /// Puts the sidecar into `template`, which is the workload's own without any.
    fn add_sidecar(
        &mut self,
        workload: &Workload<'_>,
        flags: &Sidecar,
        template: &mut Node,
    ) -> Result<(), PodError> {
        let label = workload.label();
        let sidecar = annotations::apply(flags, template)?;
        let surroundings = Surroundings {
            has_to_finish: workload.has_to_finish(),
            account: accounts::of_pod(&self.accounts, template, workload.namespace.as_deref()),
        };
        for warning in wiring::add(template, &sidecar, surroundings)? {
            self.messages.push(format!("warning: {label}: {warning}"));
        }

        let mut presets = std::mem::take(&mut self.presets);
        presets.extend(known::by_image(template));
        for preset in presets
            .into_iter()
            .filter(|preset| !sidecar.has_rules_for(*preset))
        {
            self.messages.push(format!("warning: {label}: this looks like a known operator, whose objects need --preset {preset}"));
        }
        Ok(())
    }
}
