//! What is known of a caller's right to patch, for each resource and namespace.

use super::caller::Identity;
use super::facts::Facts;
use crate::kube::api::Target;

#[derive(Default)]
pub(crate) struct Permissions {
    /// Where a patch was refused, and the same write then passed as a PUT.
    refused_patches: Facts,
    /// Where the server has been asked for the caller's rights.
    reviews: Facts,
}

impl Permissions {
    /// Whether a patch is known to be refused, so that it is not worth a try.
    pub(crate) fn may_not_patch(&self, caller: Identity, target: &Target) -> bool {
        self.refused_patches
            .holds((caller, &target.resource, &target.namespace))
    }

    pub(crate) fn note_patch_forbidden(&self, caller: Identity, target: &Target) {
        self.refused_patches
            .learn((caller, &target.resource, &target.namespace));
    }

    /// Says whether an access review is due, and if so takes it for done.
    pub(crate) fn claim_review(&self, caller: Identity, target: &Target) -> bool {
        let review = (caller, &target.resource, &target.namespace);
        let is_due = !self.reviews.holds(review);
        if is_due {
            self.reviews.learn(review);
        }
        is_due
    }
}
