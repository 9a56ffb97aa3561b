//! The steps that close a scan's text.

use std::collections::BTreeSet;

use super::rows::{ControllerRow, Listing};
use crate::rules::damage::{Delivery, Grounds, is_controller};

impl Listing {
    /// `selection` has the arguments that choose the same objects again.
    pub(super) fn steps(&self, selection: &str) -> Vec<String> {
        let mut steps = Vec::from_iter(self.injection());
        for row in &self.controllers {
            steps.extend(row.shortcoming());
        }
        for preset in &self.presets {
            steps.push(format!("These objects include a known operator's. Give its sidecar --preset {preset}, or it can still alter them."));
        }
        if self.fields().any(|field| field.is_reclaimed) {
            let lacks_manager = self.objects.iter().any(|object| object.manager.is_none());
            let manager = if lacks_manager {
                " --field-manager NAME"
            } else {
                ""
            };
            let command = format!("putpatch reclaim{selection}{manager} --yes");
            steps.push(format!(
                "Give the noise back, and leave the edits:\n       {command}"
            ));
        }
        steps.extend(self.hints());
        steps
    }

    /// What to do about the fields that `reclaim` leaves.
    pub(super) fn hints(&self) -> Vec<String> {
        let left = self.fields().filter(|field| !field.is_reclaimed);
        let grounds: BTreeSet<_> = left.map(|field| field.grounds).collect();
        grounds
            .into_iter()
            .filter_map(hint)
            .map(str::to_owned)
            .collect()
    }

    fn has_sidecar(&self, manager: &str) -> bool {
        let mut rows = self.controllers.iter();
        rows.any(|row| row.manager == manager && row.protection.sidecar.is_some())
    }

    /// For `reclaim`: a sentence on each controller that will take back what is reclaimed from it.
    pub(super) fn relapses(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for row in &self.controllers {
            let objects = self
                .objects
                .iter()
                .filter(|object| object.resource == row.resource);
            let mut fields = objects.flat_map(|object| &object.fields);
            if !fields.any(|field| field.is_reclaimed && field.owner == row.manager) {
                continue;
            }
            let ControllerRow {
                manager,
                resource,
                protection,
            } = row;
            warnings.extend(match (&protection.sidecar, &self.unseen_sidecars) {
            (Some(_), _) => row.shortcoming(),
            (None, None) => Some(format!(
                "no sidecar was found for the controller {manager:?}. Unprotected, it will take the fields of {resource} again."
            )),
            (None, Some(cause)) => Some(format!(
                "it is unknown whether the controller {manager:?} has a sidecar ({cause}). Unprotected, it will take the fields of {resource} again."
            )),
        });
        }
        warnings
    }

    /// Names the controllers, and how a sidecar is added by each tool that is in use.
    fn injection(&self) -> Option<String> {
        let mut managers = BTreeSet::new();
        let mut ways = BTreeSet::new();
        for object in &self.objects {
            for field in object
                .fields
                .iter()
                .filter(|field| is_controller(&field.owner) && !self.has_sidecar(&field.owner))
            {
                managers.insert(format!("{:?}", field.owner));
                ways.insert(way_to_inject(object.delivery.as_ref()));
            }
        }
        if managers.is_empty() {
            return None;
        }

        let mut step = format!(
            "Give the sidecar to the controller whose field manager is {}, or it takes them again.",
            Vec::from_iter(managers).join(" or ")
        );
        for way in ways {
            step += &format!("\n     {way}");
        }
        Some(step)
    }
}

impl ControllerRow {
    /// What is wrong with the controller's sidecar, if it has one.
    fn shortcoming(&self) -> Option<String> {
        let sidecar = self
            .protection
            .sidecar
            .as_ref()
            .filter(|_| !self.protection.rewrites)?;
        Some(format!(
            "Switch the sidecar of {sidecar} to rewrite mode, or its controller will take the fields of {} again.",
            self.resource
        ))
    }
}

/// The controller's own workload is most likely delivered as the objects are.
fn way_to_inject(delivery: Option<&Delivery>) -> &'static str {
    match delivery {
        Some(Delivery::Helm(_)) => {
            "If Helm installs it, add `putpatch inject --image REF` to that release as a post-renderer."
        }
        Some(Delivery::FluxHelmRelease(_)) => {
            "If a HelmRelease installs it, add the output of `putpatch inject --image REF -o patch` to its postRenderers."
        }
        Some(Delivery::FluxKustomization(_) | Delivery::ArgoCd(_)) => {
            "If it is deployed from Git, commit the output of `putpatch inject --image REF -o patch` as a Kustomize patch."
        }
        Some(Delivery::Kubectl) | None => {
            "If you apply its manifest: putpatch inject --image REF FILE | kubectl apply -f -"
        }
    }
}

fn hint(grounds: Grounds) -> Option<&'static str> {
    Some(match grounds {
        Grounds::Same | Grounds::Proven => return None,
        Grounds::EmptyValue => {
            "An empty value that came or went may be noise, or an edit. The controller's types settle it:\n     \
let its sidecar read types, or add --types EXECUTABLE here.\n     \
             If you know it to be noise, `putpatch reclaim --empties` gives it back. One that nobody owns returns with your next apply."
        }
        Grounds::NoSchema => {
            "Nothing can be shown to be noise without the kind's schema. Run this as a user who may read /openapi/v3."
        }
        Grounds::OtherVersion => {
            "Some fields were written in another API version, so their owner is not certain. To see what an\n     \
apply will do: kubectl apply --server-side --dry-run=server --field-manager MANAGER -f FILE"
        }
        Grounds::NoManifest => {
            "Give the manifests, to tell noise from edits and from what a controller has added:\n       \
putpatch scan -f FILE, then putpatch reclaim -f FILE"
        }
        Grounds::Erased => {
            "A missing field was erased, or has not been applied yet. `reclaim` leaves it to your next apply."
        }
        Grounds::Changed => {
            "For each edit, put the stored value in your manifest, or leave that field out."
        }
    })
}
