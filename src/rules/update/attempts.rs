//! The requests that have been sent for one write, be it a PUT or a PATCH.
//!
//! Another follows only a definite refusal. After an error or a 5xx, the write may have been applied.

use std::time::Duration;

use super::steps::{Form, FormKind, Next};

/// The most requests that one write can become.
pub(super) const MAX_ATTEMPTS: usize = 10;

pub(super) const NOT_FOUND: u16 = 404;
pub(super) const CONFLICT: u16 = 409;

const MAX_PAUSE_MILLISECONDS: u64 = 128;

pub(super) struct Attempts {
    /// In their order.
    sent: Vec<Attempt>,
    jitter: fastrand::Rng,
}

/// One request that has been sent for the write.
#[derive(Debug, Clone, Copy)]
pub(super) struct Attempt {
    pub(super) form: FormKind,
    /// Absent while the reply is outstanding, and if none came.
    pub(super) status: Option<u16>,
}

impl Attempts {
    /// `seed` is for the pauses.
    pub(super) fn new(seed: u64) -> Self {
        Self {
            sent: Vec::new(),
            jitter: fastrand::Rng::with_seed(seed),
        }
    }

    /// The one place that sends, and so the one that keeps a write from being applied twice.
    pub(super) fn send(&mut self, form: Form) -> Next {
        if !self.allow_another() {
            return Next::Finish;
        }
        self.sent.push(Attempt {
            form: form.kind,
            status: None,
        });
        Next::Send(form)
    }

    pub(super) fn allow_another(&self) -> bool {
        self.len() < MAX_ATTEMPTS && self.iter().all(Attempt::is_refused)
    }

    /// Notes the reply to the last attempt, and gives that attempt if another may follow it.
    pub(super) fn note_reply(&mut self, status: u16) -> Option<Attempt> {
        self.sent.last_mut()?.status = Some(status);
        self.last().copied().filter(|_| self.allow_another())
    }

    /// For a form that was not sent after all.
    pub(super) fn take_back(&mut self) {
        self.sent.pop();
    }

    pub(super) fn accepted(&self) -> Option<&Attempt> {
        self.last().filter(|last| last.is_accepted())
    }

    /// Waits with full jitter, so that writers that collided do not collide again.
    pub(super) fn pause(&mut self) -> Next {
        let longest = MAX_PAUSE_MILLISECONDS.min(2 << self.len());
        Next::Wait(Duration::from_millis(self.jitter.u64(..longest)))
    }
}

impl std::ops::Deref for Attempts {
    type Target = [Attempt];

    fn deref(&self) -> &[Attempt] {
        &self.sent
    }
}

impl Attempt {
    /// Whether the caller may not patch. An aggregated API may also have no merge patch at all.
    pub(super) fn is_forbidden_patch(&self) -> bool {
        self.form == FormKind::Patch && matches!(self.status, Some(403 | 405 | 415))
    }

    /// Whether validation or admission has refused what this form holds. A webhook chooses its own
    /// code, so this is every refusal but those that say something else.
    pub(super) fn is_invalid(&self) -> bool {
        self.is_refused()
            && !matches!(
                self.status,
                Some(401 | NOT_FOUND | 408 | CONFLICT | 410 | 429)
            )
    }

    pub(super) fn is_invalid_patch(&self) -> bool {
        self.form == FormKind::Patch && self.is_invalid()
    }

    /// Whether this got the 409 that an earlier, rebased write was spared.
    pub(super) fn is_owed_conflict(&self) -> bool {
        self.form == FormKind::AtReadVersion && self.status == Some(CONFLICT)
    }

    pub(super) fn is_accepted(&self) -> bool {
        matches!(self.status, Some(200..300))
    }

    /// Whether the server has said that it stored nothing.
    fn is_refused(&self) -> bool {
        matches!(self.status, Some(400..500))
    }
}
