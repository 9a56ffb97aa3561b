//! What putpatch decides. Start at [`update`], the state machine of one write, which asks
//! [`decision`] what each difference is.

pub mod config;
pub(crate) mod damage;
pub mod decision;
pub(crate) mod loops;
pub(crate) mod update;
