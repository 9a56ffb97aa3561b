//! Keeps the totals of some minutes ago, so that a finding can end once its cause has gone.

use std::collections::VecDeque;
use std::time::Duration;

use crate::report::{Recent, Report};

/// A finding ends after this long, or up to one step later.
const WINDOW: Duration = Duration::from_secs(300);
const STEP: Duration = Duration::from_secs(100);

#[derive(Default)]
pub(super) struct Past {
    /// With the time since the start at which each was taken, the oldest first.
    younger: VecDeque<(Duration, Recent)>,
    /// The newest that is older than the window.
    baseline: Option<Recent>,
}

impl Past {
    pub(super) fn keep(&mut self, now: Duration, totals: impl FnOnce() -> Report) {
        while let Some((_, old)) = self.younger.pop_front_if(|(when, _)| now - *when >= WINDOW) {
            self.baseline = Some(old);
        }
        if self
            .younger
            .back()
            .is_none_or(|(when, _)| now - *when >= STEP)
        {
            self.younger.push_back((now, Recent::all_of(&totals())));
        }
    }

    /// `None` while all of the totals are recent.
    pub(super) fn since(&self, totals: &Report) -> Option<Recent> {
        Recent::all_of(totals).since(self.baseline.as_ref()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Looping, ResourceReport, Trouble};
    use crate::rules::loops::Pattern;

    #[test]
    fn a_finding_ends_once_its_count_has_stood_still() {
        let totals = |writes| {
            let row = Looping {
                pattern: Pattern::Flip,
                path: "/spec/a".to_owned(),
                with: String::new(),
                writes,
            };
            let resource = ResourceReport {
                resource: "things.a.io".to_owned(),
                loops: vec![row],
                ..ResourceReport::default()
            };
            Report {
                requests: 1,
                refused_requests: 1,
                resources: vec![resource],
                ..Report::default()
            }
        };
        let both = [Trouble::RequestsRefused, Trouble::WriteLoop];
        let mut past = Past::default();
        for (seconds, writes, wanted) in [
            (0, 1, &both[..]),
            (200, 2, &both),
            (400, 2, &both[1..]),
            (500, 2, &[]),
            (600, 3, &both[1..]),
        ] {
            past.keep(Duration::from_secs(seconds), || totals(writes));
            let report = Report {
                recent: past.since(&totals(writes)),
                ..totals(writes)
            };
            let codes = report.concerns().into_iter().map(|concern| concern.code);
            assert_eq!(Vec::from_iter(codes), wanted, "at {seconds} s");
        }
    }
}
