//! Which PUTs are inspected, as far as can be told without a lookup.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::kube::api::{self, Encoding, Query, Target};
use crate::kube::object::ObjectMeta;
use crate::kube::patch_kind::PatchKind;
use crate::kube::quantities::Quantities;
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::{Document, replaced};
use crate::kube::wire::yaml::YamlOutline;
use crate::rules::config::{Empties, Mode, Others, OwnStatus, Rebase, SendAs, Settings, Wake};
use crate::rules::decision::{Basis, Reason, SentQuantities, Write};

/// A longer patch is not looked at, and passes like any other.
const MAX_FINALIZER_PATCH: usize = 16 << 10;

/// What a PUT says before its body.
#[derive(Debug, Clone)]
pub(crate) struct Heading {
    pub(crate) target: Target,
    pub(crate) settings: Settings,
    pub(crate) query: Query,
    pub(crate) encoding: Encoding,
    pub(crate) manager: String,
    /// Where the caller is shown quantities in its own spelling, if anywhere.
    pub(crate) quantities: Option<Arc<Quantities>>,
}

impl Heading {
    /// The error says why the body is not worth reading.
    ///
    /// `follows_rebase` says whether the caller's last write to this object was rebased. Its status
    /// write is then read at any `rebase` level.
    pub(crate) fn new(
        target: Target,
        mut settings: Settings,
        query: &str,
        encoding: Result<Encoding, Reason>,
        user_agent: &str,
        follows_rebase: bool,
        quantities: Option<Arc<Quantities>>,
    ) -> Result<Self, Reason> {
        if target.name.is_empty() {
            return Err(Reason::NotAnObject);
        }
        if settings.mode == Mode::Off {
            return Err(Reason::Off);
        }
        if target.is_status() && settings.own_status == OwnStatus::Overwrite {
            settings.rebase = Rebase::Merge;
        }
        let has_quantities_in_status = quantities
            .as_ref()
            .is_some_and(|quantities| quantities.at(["status"].into_iter()).is_some());
        let reads_status = settings.rebase == Rebase::Merge
            || follows_rebase
            || has_quantities_in_status
            || !settings.throttle.is_empty();
        if target.is_status() && reads_status && settings.mode == Mode::Rewrite {
            // A merge drops nothing that the same write would store if it were not stale.
            settings.ignore.clear();
            settings.ignore_with_finalizers.clear();
            if settings.empties.may_drop() {
                settings.empties = Empties::Auto;
            }
        } else if !target.subresource.is_empty() {
            return Err(Reason::Subresource);
        }
        if target.resource.is_exempt() {
            return Err(Reason::Exempt);
        }
        let encoding = encoding?;
        let query = Query::parse(query).ok_or(Reason::Query)?;
        let manager = api::field_manager(&query, user_agent);
        Ok(Self {
            target,
            settings,
            query,
            encoding,
            manager,
            quantities,
        })
    }

    /// The same for a caller's own PATCH. `None` if that is not worth reading.
    pub(crate) fn of_patch(
        target: Target,
        settings: Settings,
        query: &str,
        user_agent: &str,
        quantities: Option<Arc<Quantities>>,
    ) -> Option<Self> {
        let query = Query::of_patch(query)?;
        let heading = Self {
            manager: api::field_manager(&query, user_agent),
            encoding: Encoding::Json,
            target,
            settings,
            query,
            quantities,
        };
        let is_inspected = !heading.target.name.is_empty()
            && !heading.target.resource.is_exempt()
            && heading.settings.mode != Mode::Off;
        is_inspected.then_some(heading)
    }

    /// Whether a patch is worth waiting for the memory to read it.
    pub(crate) fn has_rules_for_patches(&self) -> bool {
        self.guards_others() || self.quantities.is_some() || self.throttles()
    }

    pub(super) fn throttles(&self) -> bool {
        !self.settings.throttle.is_empty() && matches!(&*self.target.subresource, "" | "status")
    }

    /// Whether this write may be followed by an extra watch event. One to the status never raises the generation.
    pub(super) fn may_wake(&self) -> bool {
        self.settings.wake == Wake::Auto && !self.query.dry_run && !self.target.is_status()
    }

    /// Whether what others own is protected from this write.
    pub(super) fn guards_others(&self) -> bool {
        self.target.subresource.is_empty() && self.settings.guards_others()
    }

    /// Whether a body of this request has any quantity that its caller may have been shown respelled.
    pub(super) fn has_quantities_in(&self, body: &[u8], patch: Option<PatchKind>) -> bool {
        self.read_quantities(body, patch, |sent, _| Some(sent.has_any())) == Some(true)
    }

    /// A body with the spellings of the stored object put back. `None` if it has those already.
    pub(super) fn with_stored_spelling(
        &self,
        body: &[u8],
        patch: Option<PatchKind>,
        basis: &Basis,
    ) -> Option<Bytes> {
        self.read_quantities(body, patch, |sent, yaml| {
            let stored = Document::parse(&basis.stored).ok()?;
            let root = SchemaPlace::root_of(basis.schema(&self.target));
            let parts = sent.restorations(stored.root(), root);
            match yaml {
                _ if parts.is_empty() => None,
                Some(yaml) => yaml.replaced(parts).map(Bytes::from),
                None => Some(replaced(body, parts).into()),
            }
        })
    }

    /// Gives `read` the quantities in a body, and its outline if it is an apply in YAML. `None` if the
    /// caller is shown none, or the body cannot be read.
    fn read_quantities<T>(
        &self,
        body: &[u8],
        patch: Option<PatchKind>,
        read: impl FnOnce(SentQuantities<'_>, Option<&YamlOutline<'_>>) -> Option<T>,
    ) -> Option<T> {
        let quantities = self.quantities.as_ref()?;
        let mut yaml = None;
        let document = match Document::parse(body) {
            Err(_) if patch == Some(PatchKind::Apply) => {
                yaml = YamlOutline::of(body);
                Document::parse(yaml.as_ref()?.json()).ok()?
            }
            json => json.ok()?,
        };
        let sent = SentQuantities {
            quantities,
            body: document.root(),
            patch,
            is_status: self.target.is_status(),
            is_yaml: yaml.is_some(),
        };
        read(sent, yaml.as_ref())
    }

    /// Whether this is a status write that is merged if it gets a 409.
    pub(super) fn merges_status(&self) -> bool {
        self.target.is_status() && self.settings.rebase == Rebase::Merge
    }

    pub(crate) fn write<'a>(&'a self, body: &'a [u8]) -> Write<'a> {
        Write {
            target: &self.target,
            query: &self.query,
            manager: &self.manager,
            encoding: self.encoding,
            body,
            settings: &self.settings,
        }
    }

    /// How long one round of lookups may take.
    pub(crate) fn patience(&self, lookup_timeout: Duration) -> Duration {
        api::patience(self.query.timeout, lookup_timeout)
    }
}

/// A PUT that is worth a lookup.
#[derive(Debug)]
pub(crate) struct Put {
    pub(crate) heading: Arc<Heading>,
    pub(crate) body: Bytes,
    pub(crate) sent: ObjectMeta,
    /// The caller's own bytes, if those are a merge patch of nothing but finalizers and a version. `body` is
    /// then the PUT that means the same, once the object has been read at that version.
    pub(crate) patch: Option<Bytes>,
}

impl Put {
    pub(crate) fn new(heading: Heading, body: Bytes) -> Result<Self, Reason> {
        let sent = ObjectMeta::read(heading.encoding, &body)?;
        sent.check(&heading.target, &heading.settings)?;
        Ok(Self {
            heading: heading.into(),
            body,
            sent,
            patch: None,
        })
    }

    /// Knative's reconcilers send such a patch: `updateFinalizersFiltered` in
    /// <https://github.com/knative/pkg/blob/release-1.19/codegen/cmd/injection-gen/generators/reconciler_reconciler.go>.
    pub(crate) fn of_finalizer_patch(
        heading: &Heading,
        kind: PatchKind,
        body: &Bytes,
    ) -> Option<Self> {
        let settings = &heading.settings;
        let may_rebase = settings.mode == Mode::Rewrite && settings.rebase != Rebase::Never;
        (may_rebase && kind == PatchKind::Merge && heading.target.subresource.is_empty())
            .then_some(())?;
        let patch = Document::parse(body.get(..body.len().min(MAX_FINALIZER_PATCH))?).ok()?;
        let metadata = patch.root().get("metadata")?;
        let has_only_those = patch.root().members().count() == 1
            && metadata.members().count() == 2
            && metadata.get("finalizers").is_some();
        let sent = ObjectMeta::of_json(patch.root())
            .ok()
            .filter(|sent| has_only_those && !sent.is_unlocked())?;

        let mut heading = heading.clone();
        heading.settings.send = SendAs::Patch;
        heading.settings.others = Others::Overwrite;
        if heading.settings.rebase == Rebase::Merge {
            heading.settings.rebase = Rebase::Always;
        }
        Some(Self {
            heading: heading.into(),
            body: body.clone(),
            sent,
            patch: Some(body.clone()),
        })
    }

    /// Whether the original is sent before any lookup, and compared only if it gets a 409.
    pub(super) fn goes_first(&self) -> bool {
        self.patch.is_some() || self.heading.target.is_status()
    }

    pub(super) fn write(&self) -> Write<'_> {
        self.heading.write(&self.body)
    }
}
