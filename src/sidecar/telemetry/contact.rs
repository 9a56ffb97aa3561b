//! Whether the upstream can be reached, judged by the callers' own requests.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::client::upstream::Fault;
use crate::sync::lock;

/// A caller may give up before a connection to nowhere has timed out, so that no error is ever seen.
const SILENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Contact {
    /// Whether the last that was heard of the upstream is an answer. Requests then need no lock.
    is_answering: AtomicBool,
    /// What holds while it is not.
    state: Mutex<State>,
}

#[derive(Default, Clone, Copy)]
enum State {
    #[default]
    Untried,
    /// The first request was sent at this time.
    Waiting(Instant),
    /// An attempt has failed at this stage.
    Failing(Fault),
}

impl Contact {
    pub(crate) fn note_request(&self) {
        if self.is_answering.load(Relaxed) {
            return;
        }
        let mut state = lock(&self.state);
        if let State::Untried = *state {
            *state = State::Waiting(Instant::now());
        }
    }

    pub(crate) fn note_answer(&self) {
        self.is_answering.store(true, Relaxed);
    }

    /// A stream that breaks does not show that the next request will fail.
    pub(super) fn note_error(&self, fault: Fault) {
        if matches!(fault, Fault::Credentials | Fault::Connect | Fault::Tls) {
            *lock(&self.state) = State::Failing(fault);
            self.is_answering.store(false, Relaxed);
        }
    }

    /// The stage at which requests fail, if they do.
    pub(super) fn failure(&self) -> Option<Fault> {
        match *lock(&self.state) {
            _ if self.is_answering.load(Relaxed) => None,
            State::Failing(fault) => Some(fault),
            State::Waiting(since) if since.elapsed() > SILENCE => Some(Fault::Connect),
            _ => None,
        }
    }
}
