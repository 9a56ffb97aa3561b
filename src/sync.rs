//! Small concurrency helpers.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex even after a panic in another request: what these guard stays valid at every step.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs work on a text of `size` bytes. Large ones run one at a time on another thread, so that they neither hold up
/// a lease renewal nor have their indexes in memory together.
pub(crate) async fn compute<T: Send + 'static>(size: usize, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    static TURN: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(1);
    if size <= 128 << 10 {
        return Some(work());
    }
    let turn = TURN.acquire().await.ok()?;
    tokio::task::spawn_blocking(move || (work(), turn).0).await.ok()
}
