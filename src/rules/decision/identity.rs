//! Whether a PUT is for the object that its path names, and at which version.

use super::input::Write;
use super::reason::Reason;
use crate::kube::api::Target;
use crate::kube::object::ObjectMeta;
use crate::rules::config::Settings;

impl ObjectMeta {
    /// Why a PUT of this object is not worth a lookup.
    pub fn check(&self, target: &Target, settings: &Settings) -> Result<(), Reason> {
        if self.is_leader_lock {
            return Err(Reason::Exempt);
        }
        // putpatch locks such a write, which must not hide that the server would refuse it.
        let is_wanted = target.subresource.is_empty() && settings.guards_others()
            || !settings.throttle.is_empty();
        if self.is_unlocked() && (target.resource.needs_version() || !is_wanted) {
            return Err(Reason::NoVersion);
        }
        let names_target = self.name == target.name
            && (self.namespace.is_empty() || self.namespace == target.namespace)
            && (self.api_version.is_empty() || self.api_version == target.api_version());
        if !names_target {
            return Err(Reason::Mismatch);
        }
        Ok(())
    }

    /// Why a PUT of this object cannot be compared with `stored`. A patch would hide the server's
    /// refusal of these.
    pub(super) fn check_against(
        &self,
        stored: &Self,
        write: Write<'_>,
        is_custom: bool,
    ) -> Result<(), Reason> {
        self.check(write.target, write.settings)?;
        if self.is_unlocked() && (is_custom || stored.is_unlocked()) {
            return Err(Reason::NoVersion);
        }
        let lacks_type = is_custom && (self.kind.is_empty() || self.api_version.is_empty());
        let is_another = self.name != stored.name
            || clash(&self.namespace, &stored.namespace)
            || clash(&self.uid, &stored.uid)
            || clash(&self.kind, &stored.kind)
            || clash(&self.api_version, &stored.api_version);
        if lacks_type || is_another {
            return Err(Reason::Mismatch);
        }
        if self.version != stored.version && !self.is_unlocked() {
            return Err(Reason::Stale);
        }
        Ok(())
    }
}

/// Whether both are given, and differ.
fn clash(sent: &str, stored: &str) -> bool {
    !sent.is_empty() && !stored.is_empty() && sent != stored
}
