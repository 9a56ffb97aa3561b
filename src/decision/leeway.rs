//! How far an object may have changed since a caller read it, for its write to be rebased.

/// What others may have changed, beside what the server writes along with any change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leeway {
    Finalizers,
    /// The status, and finalizers too.
    Status,
}
