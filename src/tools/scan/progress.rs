//! How far a scan has come, and what it had to leave out.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::error::ScanError;
use crate::kube::api::Resource;
use crate::rules::config::Preset;

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize)]
pub(crate) struct Unread {
    pub(crate) what: String,
    pub(crate) why: String,
}

pub(crate) struct Progress {
    pub(crate) objects: usize,
    pub(crate) skipped: Vec<Unread>,
    /// What holds objects that were asked for, and were not reached.
    pub(crate) unreached: Vec<String>,
    /// Whether an API group did not say which resources it has.
    pub(super) has_unread_api: bool,
    /// Those of the known operators whose objects have been read.
    pub(crate) presets: BTreeSet<Preset>,
    pub(super) tell: fn(&str),
    last_told: Instant,
}

impl Progress {
    pub(crate) fn new(tell: fn(&str)) -> Self {
        Self {
            objects: 0,
            skipped: Vec::new(),
            unreached: Vec::new(),
            has_unread_api: false,
            presets: BTreeSet::new(),
            tell,
            last_told: Instant::now(),
        }
    }

    pub(super) fn start(&self, collections: usize) {
        let plural = if collections == 1 { "" } else { "s" };
        (self.tell)(&format!(
            "putpatch: reading {collections} collection{plural}\n"
        ));
    }

    pub(super) fn count(&mut self, resource: &Resource) {
        self.presets.extend(Preset::for_resource(resource));
        self.objects += 1;
        if self.last_told.elapsed() > INTERVAL {
            self.last_told = Instant::now();
            (self.tell)(&format!(
                "putpatch: {} objects read, now at {resource}\n",
                self.objects
            ));
        }
    }

    /// As [`Self::unless_failed`], for a read of the objects themselves.
    pub(super) fn unless_unreached<T>(
        &mut self,
        what: String,
        result: Result<T, ScanError>,
    ) -> Result<Option<T>, ScanError> {
        if result.as_ref().is_err_and(|error| !error.has_status(404)) {
            self.unreached.push(what.clone());
        }
        self.unless_failed(what, result)
    }

    /// Notes a failure that the scan can go on from.
    pub(super) fn unless_failed<T>(
        &mut self,
        what: impl ToString,
        result: Result<T, ScanError>,
    ) -> Result<Option<T>, ScanError> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.is_fatal() => Err(error),
            Err(error) => {
                let skipped = Unread {
                    what: what.to_string(),
                    why: error.to_string(),
                };
                (self.tell)(&format!(
                    "putpatch: warning: could not read {}: {}\n",
                    skipped.what, skipped.why
                ));
                self.skipped.push(skipped);
                Ok(None)
            }
        }
    }
}
