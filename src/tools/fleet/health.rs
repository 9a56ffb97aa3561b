//! Judges one pod for `putpatch check`. This is also the form of its `-o json`.

use serde::Serialize;

use super::pod::Successor;
use super::{FleetPod, Pod, Silence};
use crate::report::{Concern, Report, Standing, Trouble};
use crate::rules::config::Mode;
use crate::rules::decision::Typing;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Health {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) workload: String,
    /// Unknown if the user may not ask the sidecar, or it does not answer.
    pub(crate) standing: Option<Standing>,
    pub(crate) has_sidecar: bool,
    pub(crate) is_ready: bool,
    pub(crate) image: Option<String>,
    #[serde(flatten)]
    pub(crate) facts: Option<SelfReport>,
    pub(crate) findings: Vec<Concern>,
    /// What is worth knowing, and may well be meant.
    pub(crate) notes: Vec<String>,
}

/// What a sidecar says of itself.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SelfReport {
    pub(crate) mode: Mode,
    pub(crate) version: String,
    pub(crate) commit: String,
    pub(crate) requests: u64,
    /// The executables whose Go types it has.
    pub(crate) types: Vec<String>,
    /// The writes that were compared with the stored object, and those of them that a type fitted.
    pub(crate) compared_writes: u64,
    pub(crate) fitted_writes: u64,
}

impl Health {
    pub(crate) fn of(FleetPod { pod, report }: &FleetPod) -> Self {
        let mut findings = Vec::from_iter(on_sidecar(pod));
        findings.extend(pod.successor.map(on_successor));
        let mut notes = Vec::from_iter(
            pod.warnings
                .iter()
                .map(|warnings| format!("At injection: {warnings}.")),
        );
        let standing = match report {
            Ok(report) => {
                findings.extend(report.concerns());
                findings.extend(pod.preset.and_then(|preset| report.on_preset(preset)));
                findings.sort_by_key(|finding| finding.code);
                findings.dedup_by(|one, other| one.problem == other.problem);
                notes.extend(notes_on(report));
                Some(Standing::of(&findings, report.rewrites()))
            }
            Err(Silence::NoSidecar) => Some(Standing::NotProtected),
            Err(Silence::Forbidden) => None,
            Err(outdated @ Silence::Outdated(_)) => {
                let problem = format!("The sidecar cannot be judged: {outdated}.");
                let remedy = "Inject again or upgrade the chart, and restart the workload.";
                findings.push(Concern::new(Trouble::SidecarOutdated, problem, remedy));
                None
            }
            Err(Silence::Unreachable(cause)) => {
                findings.push(on_silence(cause));
                None
            }
        };
        Self {
            namespace: pod.namespace.clone(),
            name: pod.name.clone(),
            workload: pod.workload.clone(),
            standing,
            has_sidecar: pod.sidecar.is_some(),
            is_ready: pod
                .sidecar
                .as_ref()
                .is_some_and(|sidecar| sidecar.not_ready.is_none()),
            image: pod.sidecar.as_ref().map(|sidecar| sidecar.image.clone()),
            facts: report.as_ref().ok().map(SelfReport::of),
            findings,
            notes,
        }
    }
}

impl SelfReport {
    fn of(report: &Report) -> Self {
        let rows = report.resources.iter().flat_map(|resource| &resource.types);
        let fitted = rows.clone().filter(|row| row.types == Typing::Fitted);
        Self {
            mode: report.config_in_force().mode,
            version: report.version.clone(),
            commit: report.commit.clone(),
            requests: report.requests,
            types: report.types.programs.clone(),
            compared_writes: rows.map(|row| row.writes).sum(),
            fitted_writes: fitted.map(|row| row.writes).sum(),
        }
    }
}

fn on_sidecar(pod: &Pod) -> Option<Concern> {
    let Some(sidecar) = &pod.sidecar else {
        return Some(on_absence(pod));
    };
    if sidecar.ran_out_of_memory {
        return Some(Concern::new(
            Trouble::SidecarOutOfMemory,
            "The sidecar was killed for using too much memory.",
            "Inject again with --limits memory=128Mi, or more.",
        ));
    }
    let cause = sidecar.not_ready.as_ref()?;
    Some(Concern::new(
        Trouble::SidecarNotReady,
        format!(
            "The sidecar is not ready ({cause}), so the controller cannot reach the apiserver."
        ),
        format!(
            "See `kubectl -n {0} describe pod {1}`, and `kubectl -n {0} logs {1} -c putpatch`.",
            pod.namespace, pod.name
        ),
    ))
}

fn on_absence(pod: &Pod) -> Concern {
    let (problem, remedy) = match &pod.skipped {
        Some(cause) => (
            format!("The admission policy gave it no sidecar: {cause}."),
            "Change that and create the pod again. If it needs no sidecar, annotate it with putpatch/inject: disabled.",
        ),
        None => (
            "It was meant to have a sidecar, and has none.".to_owned(),
            "The policy changes only new pods, so restart its workload. If the new pod has none either, install the policy.",
        ),
    };
    Concern::new(Trouble::SidecarMissing, problem, remedy)
}

fn on_successor(successor: Successor) -> Concern {
    match successor {
        Successor::OtherSidecar => Concern::new(
            Trouble::SidecarOutdated,
            "The admission policy has changed since it gave this pod its sidecar.",
            "Restart its workload.",
        ),
        Successor::NoSidecar => Concern::new(
            Trouble::SidecarUnwanted,
            "The admission policy gave this pod its sidecar, and would give the next one none.",
            "Put back the policy, or the label putpatch/inject in the namespace's manifest. If this is meant, restart the workload.",
        ),
    }
}

fn on_silence(cause: &str) -> Concern {
    Concern::new(
        Trouble::SidecarUnreachable,
        format!("The apiserver cannot reach the sidecar's admin port ({cause})."),
        "Allow that in the pod's NetworkPolicy, or get the permission for pods/portforward, or ask from inside: `kubectl exec POD -c putpatch -- putpatch report`.",
    )
}

fn notes_on(report: &Report) -> Vec<String> {
    let mut notes = Vec::new();
    if !report.rewrites() {
        notes.push(
            "Its resources are not in rewrite mode, so every write is sent as it came.".to_owned(),
        );
    }
    if !report.types.asked {
        notes.push("Go types are not read. If the controller is written in Go, inject without --no-read-types.".to_owned());
    }
    notes
}
