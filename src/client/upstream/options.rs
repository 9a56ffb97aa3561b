//! The choices that callers make about connections.

use std::time::Duration;

/// Traffic that shares connections. Watches are kept apart, so that no lease renewal waits behind
/// their bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    Request,
    Watch,
    /// One HTTP/1.1 connection for each request.
    Upgrade,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timeouts {
    pub(crate) connect: Duration,
    pub(crate) ping_interval: Duration,
    pub(crate) ping: Duration,
    pub(crate) exec: Duration,
}
