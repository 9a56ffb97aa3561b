//! The budgets for memory, with a test that adds them up, together with those of the pure parts.
//!
//! With the default flags they fit the injected sidecar's limit even when all are used up at once.
//! `make stress` measures the figures that are estimates. Reading a schema document or an
//! executable takes memory beside these, for a moment.

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The highest memory limit that `inject` gives the sidecar by itself.
pub(crate) const SIDECAR_LIMIT: usize = 128 * MIB;

/// The budgets that flags can set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Adjustable {
    pub(crate) max_reads: usize,
    pub(crate) inspect_bytes: usize,
    pub(crate) cache_bytes: usize,
}

impl Adjustable {
    /// For [`SIDECAR_LIMIT`] or more.
    const FULL: Self = Self {
        max_reads: 2200,
        inspect_bytes: 16 * MIB,
        cache_bytes: 2 * MIB,
    };

    /// The defaults under a memory limit. They shrink by as much as that is below [`SIDECAR_LIMIT`].
    ///
    /// They keep a quarter, which still holds an object of 1 MiB and the watches of a large
    /// operator. So below about 66 MiB, the budgets can no longer all be used up at once.
    pub(crate) fn within(limit: Option<usize>) -> Self {
        let full = Self::FULL;
        let shortfall = SIDECAR_LIMIT.saturating_sub(limit.unwrap_or(SIDECAR_LIMIT));
        let percent = (100 * full.bytes().saturating_sub(shortfall) / full.bytes()).max(25);
        Self {
            max_reads: full.max_reads * percent / 100,
            inspect_bytes: full.inspect_bytes * percent / 100,
            cache_bytes: full.cache_bytes * percent / 100,
        }
    }

    fn bytes(self) -> usize {
        self.max_reads * PER_READ + self.inspect_bytes * 33 / 32 + self.cache_bytes
    }
}

/// What each of `--max-reads` stands for: an open read with the narrowest window. Writes that wait
/// for their turn draw on the same total, and so do wakes and replies that are inflated.
pub(crate) const PER_READ: usize = 30 * KIB;

/// The upstream's HTTP/2 windows: so many streams get so many bytes each, and the rest the narrowest.
pub(crate) const REQUEST_WINDOWS: [(usize, usize); 2] = [(14, 256 * KIB), (16, 64 * KIB)];
pub(crate) const WATCH_WINDOWS: [(usize, usize); 2] = [(8, 256 * KIB), (24, 64 * KIB)];
pub(crate) const NARROWEST_WINDOW: usize = 16 * KIB;

/// The HTTP/1.1 connections to the upstream that are kept for reads. With more reads at once,
/// HTTP/2 is cheaper, since one system call serves several.
pub(crate) const KEPT_CONNECTIONS: usize = 2;

/// So many callers' HTTP/2 connections get wide buffers for what is unsent.
pub(crate) const WIDE_CONNECTIONS: usize = 3;
pub(crate) const WIDE_BUFFER: usize = 256 * KIB;

/// What a request's body may hold in memory over HTTP/2 before it is read. It is small so that
/// thousands of writes can wait. The caller is on the same host, so a larger body loses little time.
/// Two frames of this size fit one of h2's read buffers of 8 KiB, which each would keep alive.
pub(crate) const CALLERS_WINDOW: usize = 4000;

/// How many small writes may be under way. The server itself works on 200 at most: see
/// `MaxMutatingRequestsInFlight` in
/// <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/server/config.go>.
pub(crate) const WRITE_TURNS: usize = 256;
/// The turns of the writes that take more than one.
pub(crate) const LARGE_WRITE_TURNS: usize = 128;
/// A write takes one more turn for each so many bytes.
pub(crate) const PER_WRITE_TURN: usize = 16 * KIB;

/// The schemas that are kept.
pub(crate) const SCHEMAS: usize = 4 * MIB;
/// Watch events that wait to be copied.
pub(crate) const WAITING_EVENTS: usize = 512 * KIB;
/// How many objects' generations are remembered as having had their wake.
pub(crate) const WOKEN_GENERATIONS: usize = 16_384;
/// How many objects' throttled paths are remembered as having been stored.
pub(crate) const THROTTLED_OBJECTS: usize = 8192;
/// The objects that are followed for loops.
pub(crate) const LOOPS: usize = 640 * KIB;
/// What rebased writes have skipped.
pub(crate) const UNSEEN_CHANGES: usize = MIB;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kube::wire::json::MAX_VALUES;
    use crate::rules::decision::MAX_DIFFERENCE_BYTES;

    fn beyond_the_narrowest(windows: [(usize, usize); 2]) -> usize {
        windows
            .map(|(streams, bytes)| streams * (bytes - NARROWEST_WINDOW))
            .iter()
            .sum()
    }

    #[test]
    fn all_budgets_together_fit_the_sidecars_limit() {
        let budgets = [
            ("code, stacks and metrics", 8 * MIB),
            (
                "wide windows of requests",
                beyond_the_narrowest(REQUEST_WINDOWS),
            ),
            (
                "wide windows of watches",
                beyond_the_narrowest(WATCH_WINDOWS),
            ),
            (
                "wide buffers, in HTTP/2, TLS and the kernel",
                WIDE_CONNECTIONS * 3 * WIDE_BUFFER,
            ),
            (
                "writes under way",
                (WRITE_TURNS + LARGE_WRITE_TURNS) * PER_WRITE_TURN,
            ),
            ("the indexes of two objects", 2 * MAX_VALUES * 16),
            ("differences", MAX_DIFFERENCE_BYTES),
            ("schemas", SCHEMAS),
            ("events that wait to be copied", WAITING_EVENTS),
            ("generations that were woken", WOKEN_GENERATIONS * 64),
            (
                "callers, their kinds and where those have quantities",
                2 * MIB,
            ),
            ("throttled objects", THROTTLED_OBJECTS * 48),
            ("objects that are followed for loops", LOOPS),
            ("skipped changes", UNSEEN_CHANGES),
        ];
        let fixed: usize = budgets.iter().map(|(_, bytes)| bytes).sum();
        for limit in [SIDECAR_LIMIT, 100 * MIB, 67 * MIB] {
            let total = fixed + Adjustable::within(Some(limit)).bytes();
            assert!(total <= limit, "{total} bytes: {budgets:#?}");
        }
    }

    #[test]
    fn no_limit_raises_the_budgets_or_leaves_less_than_a_quarter() {
        assert_eq!(Adjustable::within(None), Adjustable::FULL);
        assert_eq!(Adjustable::within(Some(usize::MAX)), Adjustable::FULL);
        assert_eq!(Adjustable::within(Some(0)).inspect_bytes, 4 * MIB);
    }
}
