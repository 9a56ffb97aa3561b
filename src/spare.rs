//! Large buffers that all of a thread's connections share.
//!
//! A connection needs one only for the moment in which a burst passes. If each kept its own, ten
//! connections of watches would hold as much in buffers as in watches.

use std::cell::RefCell;

/// One for what is read, and one for what is written.
const KEPT: usize = 2;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// An empty buffer, which may have room already.
pub(crate) fn take() -> Vec<u8> {
    SPARE.with_borrow_mut(Vec::pop).unwrap_or_default()
}

/// Leaves `buffer` empty and without room.
pub(crate) fn give_back(buffer: &mut Vec<u8>) {
    let mut buffer = std::mem::take(buffer);
    buffer.clear();
    SPARE.with_borrow_mut(|spare| {
        if spare.len() < KEPT && buffer.capacity() > 0 {
            spare.push(buffer);
        }
    });
}
