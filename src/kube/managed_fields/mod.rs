//! Reads `metadata.managedFields`, where the server records who owns each field of an object.
//!
//! Start at [`entries`]. Each [`Entry`] is one field manager's record, and its [`FieldSet`] is the
//! tree of what that manager owns. [`authorship`] tells from those who wrote a version.

pub(crate) mod authorship;
mod entry;
mod set;
mod step;

pub(crate) use entry::{Manager, entries, entries_in_list, entries_in_protobuf, owned_by};
pub(crate) use set::FieldSet;
pub(crate) use step::Step;
