//! A rate limit for requests that callers can cause at will.

use std::time::Duration;

use tokio::time::Instant;

const INTERVAL: Duration = Duration::from_secs(1);
const BURST: u32 = 5;

/// Allows a burst of five, then one a second.
#[derive(Default)]
pub(crate) struct Limiter {
    /// Each turn is a debt of one interval. This is when all are paid.
    paid_off: Option<Instant>,
}

impl Limiter {
    pub(crate) fn take_turn(&mut self, now: Instant) -> bool {
        let debt = self
            .paid_off
            .map_or(Duration::ZERO, |when| when.saturating_duration_since(now));
        if debt + INTERVAL > INTERVAL * BURST {
            return false;
        }
        self.paid_off = Some(now + debt + INTERVAL);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_of_five_then_one_a_second() {
        let mut limiter = Limiter::default();
        let start = Instant::now();
        for (milliseconds, wanted) in [(0, 5), (999, 0), (1000, 1), (3000, 2), (60_000, 5)] {
            let now = start + Duration::from_millis(milliseconds);
            let turns = (0..20).filter(|_| limiter.take_turn(now)).count();
            assert_eq!(turns, wanted, "at {milliseconds} ms");
        }
    }
}
