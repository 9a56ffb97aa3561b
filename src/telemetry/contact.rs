//! Whether the upstream can be reached, judged by the callers' own requests.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::sync::lock;
use crate::upstream::Fault;

/// A caller may give up before a connection to nowhere has timed out, so that no error is ever seen.
const SILENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Contact(Mutex<State>);

#[derive(Default, Clone, Copy)]
enum State {
    #[default]
    Untried,
    /// The first request was sent at this time, and none has been answered.
    Waiting(Instant),
    Answered,
    /// Since the last answer, an attempt has failed at this stage.
    Failing(Fault),
}

impl Contact {
    pub(crate) fn note_request(&self) {
        let mut state = lock(&self.0);
        if let State::Untried = *state {
            *state = State::Waiting(Instant::now());
        }
    }

    pub(crate) fn note_answer(&self) {
        *lock(&self.0) = State::Answered;
    }

    /// A stream that breaks does not show that the next request will fail.
    pub(super) fn note_error(&self, fault: Fault) {
        if matches!(fault, Fault::Credentials | Fault::Connect | Fault::Tls) {
            *lock(&self.0) = State::Failing(fault);
        }
    }

    /// The stage at which requests fail, if they do.
    pub(super) fn failure(&self) -> Option<Fault> {
        match *lock(&self.0) {
            State::Failing(fault) => Some(fault),
            State::Waiting(since) if since.elapsed() > SILENCE => Some(Fault::Connect),
            _ => None,
        }
    }
}
