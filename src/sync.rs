//! Small concurrency helpers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError, mpsc};

/// Work on more bytes than this would hold up other requests.
const LARGE: usize = 128 << 10;

/// Locks a mutex even after a panic in another request: what these guard stays valid at every step.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

type Job = Box<dyn FnOnce() + Send>;

/// The queue of the one thread for large work. It is always the same thread, because the allocator
/// keeps each thread's peak.
static WORKER: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
    let (sender, jobs) = mpsc::channel();
    // Without the thread every send fails, and large writes are forwarded.
    std::thread::Builder::new().spawn(|| work_off(jobs)).ok();
    sender
});

fn work_off(jobs: mpsc::Receiver<Job>) {
    for job in jobs {
        catch_unwind(AssertUnwindSafe(job)).ok();
    }
}

/// Runs work on a text of `size` bytes. Large ones queue for another thread, so that they hold up
/// no lease renewal. `None` if it panics.
pub(crate) async fn compute<T: Send + 'static>(
    size: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    if size <= LARGE {
        return catch_unwind(AssertUnwindSafe(work)).ok();
    }
    let (sender, result) = tokio::sync::oneshot::channel();
    WORKER
        .send(Box::new(move || drop(sender.send(work()))))
        .ok()?;
    result.await.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_contained_at_any_size() {
        for size in [0, LARGE + 1] {
            assert_eq!(compute::<()>(size, || panic!("a fault")).await, None);
            assert_eq!(compute(size, || 7).await, Some(7));
        }
    }
}
