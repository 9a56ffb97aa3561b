//! How far a scan has come, and what it had to leave out.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::error::ScanError;

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize)]
pub(crate) struct Unread {
    pub(crate) what: String,
    pub(crate) why: String,
}

pub(crate) struct Progress {
    pub(crate) objects: usize,
    pub(crate) skipped: Vec<Unread>,
    tell: fn(&str),
    last_told: Instant,
}

impl Progress {
    pub(crate) fn new(tell: fn(&str)) -> Self {
        Self {
            objects: 0,
            skipped: Vec::new(),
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

    pub(super) fn count(&mut self, resource: impl std::fmt::Display) {
        self.objects += 1;
        if self.last_told.elapsed() > INTERVAL {
            self.last_told = Instant::now();
            (self.tell)(&format!(
                "putpatch: {} objects read, now at {resource}\n",
                self.objects
            ));
        }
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
