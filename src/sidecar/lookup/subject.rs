//! What every lookup for one write is about.

use super::budget::Allowance;
use super::caller::Caller;
use crate::kube::api::{Encoding, Target};

/// The most that is read of one object. It grows when it is read: defaults are filled in, and etcd
/// may hold it as protobuf.
pub(super) const MAX_OBJECT: usize = 8 << 20;

/// One object, as one caller asks for it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) caller: Caller<'a>,
    pub(crate) target: &'a Target,
    pub(crate) encoding: Encoding,
    /// Pays for what is read.
    pub(crate) allowance: &'a Allowance,
}
