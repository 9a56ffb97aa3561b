//! Which PUTs are inspected, as far as can be told without a lookup.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::api::{self, Encoding, Query, Target};
use crate::config::{Empties, Mode, Rebase, Settings};
use crate::damage::Before;
use crate::decision::{ObjectMeta, Reason, Write};
use crate::schema::Schemas;

/// What a PUT says before its body.
#[derive(Debug, Clone)]
pub(crate) struct Heading {
    pub(crate) target: Target,
    pub(crate) settings: Settings,
    pub(crate) query: Query,
    pub(crate) encoding: Encoding,
    pub(crate) manager: String,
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
    ) -> Result<Self, Reason> {
        if target.name.is_empty() {
            return Err(Reason::NotAnObject);
        }
        if settings.mode == Mode::Off {
            return Err(Reason::Off);
        }
        let reads_status = settings.rebase == Rebase::Merge || follows_rebase;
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
        if target.is_exempt() {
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
        })
    }

    /// Whether this is a status write that is merged if it gets a 409.
    pub(super) fn merges_status(&self) -> bool {
        self.target.is_status() && self.settings.rebase == Rebase::Merge
    }

    /// What is needed to tell from the reply what a write has done to `object`.
    pub(super) fn before(&self, object: Bytes, schemas: Option<Arc<Schemas>>) -> Before {
        Before {
            object,
            encoding: self.encoding,
            target: self.target.clone(),
            schemas,
            writer: self.manager.clone(),
            may_remove: self.settings.may_remove.clone(),
        }
    }

    /// A round of lookups gets at most a third of the caller's own timeout, so that a slow one
    /// never fails the write.
    pub(crate) fn patience(&self, lookup_timeout: Duration) -> Duration {
        match self.query.timeout {
            Some(timeout) => lookup_timeout.min(timeout / 3),
            None => lookup_timeout,
        }
    }
}

/// A PUT that is worth a lookup.
#[derive(Debug)]
pub(crate) struct Put {
    pub(crate) heading: Heading,
    pub(crate) body: Bytes,
    pub(crate) sent: ObjectMeta,
}

impl Put {
    pub(crate) fn new(heading: Heading, body: Bytes) -> Result<Self, Reason> {
        let sent = ObjectMeta::read(heading.encoding, &body)?;
        sent.check(&heading.target, &heading.settings)?;
        Ok(Self {
            heading,
            body,
            sent,
        })
    }

    pub(super) fn write(&self) -> Write<'_> {
        Write {
            target: &self.heading.target,
            query: &self.heading.query,
            manager: &self.heading.manager,
            encoding: self.heading.encoding,
            body: &self.body,
            settings: &self.heading.settings,
        }
    }
}
