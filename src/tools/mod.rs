//! The commands that need no running proxy of their own: `inject`, `scan`, `reclaim` and `check`.

pub(crate) mod fleet;
pub(crate) mod inject;
pub(crate) mod scan;
