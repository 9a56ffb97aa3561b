//! Bounds the bytes that all requests together hold in memory for inspection.
//!
//! A [`Budget`] is the total. Each request has an [`Allowance`], through which it reads bodies. What
//! it reads counts against the budget until the last user of those bytes drops them.
//!
//! Requests queue for room. One that holds some room and needs more could wait for ever for others
//! that do the same. So one such request at a time may take more than the budget has: the overdraft.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

/// Each byte that is read is charged twice, which pays for the write that is composed from it.
const COST_PER_BYTE: usize = 2;

/// What the body of a small write costs, or its stored object, which has `managedFields` too.
const SMALL_COST: u32 = (2 * COST_PER_BYTE * crate::budgets::PER_WRITE_TURN) as u32;

/// A number of bytes that requests share. Clones share the same bytes.
#[derive(Clone)]
pub(crate) struct Budget {
    total: usize,
    /// One permit for each byte.
    free: Arc<Semaphore>,
    /// Further bytes for small bodies alone, so that those never queue behind a large one.
    reserve: Arc<Semaphore>,
    /// One permit, whose holder may go past the total.
    overdraft: Arc<Semaphore>,
}

/// One request's use of a budget.
pub(crate) struct Allowance {
    budget: Budget,
    /// The likely size of a body that announces none.
    guess: usize,
    /// Whether this request has asked for room before. Only then may it take the overdraft.
    has_drawn: AtomicBool,
    /// Set once it has taken the overdraft, which then covers all that it reads.
    overdraft: OnceLock<Arc<OwnedSemaphorePermit>>,
}

/// Why a body was not read to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cut {
    /// It is longer than the limit.
    TooLarge,
    /// The budget had no room for it by the deadline, or could never have.
    Busy,
    /// It had not arrived by the deadline.
    Late,
    /// Its sender broke off.
    Broken,
}

/// Bytes that count against the budget until their last user drops them.
#[derive(Default)]
pub(super) struct Held {
    bytes: Vec<u8>,
    /// How many bytes are paid for.
    room: usize,
    permits: Vec<Arc<OwnedSemaphorePermit>>,
}

/// Starts from bytes that were left over. They are paid for along with the next that are read.
impl From<Vec<u8>> for Held {
    fn from(bytes: Vec<u8>) -> Self {
        Self {
            bytes,
            ..Self::default()
        }
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Budget {
    pub(crate) fn new(bytes: usize) -> Self {
        Self {
            total: bytes,
            free: Arc::new(Semaphore::new(bytes)),
            reserve: Arc::new(Semaphore::new(0)),
            overdraft: Arc::new(Semaphore::new(1)),
        }
    }

    /// The same with a little more, which is for small bodies alone.
    pub(crate) fn with_reserve(bytes: usize) -> Self {
        let budget = Self::new(bytes);
        budget.reserve.add_permits(bytes / 32);
        budget
    }

    /// An allowance for one request. `guess` is the likely size of a body that announces none.
    pub(crate) fn allowance(&self, guess: usize) -> Allowance {
        Allowance {
            budget: self.clone(),
            guess,
            has_drawn: AtomicBool::new(false),
            overdraft: OnceLock::new(),
        }
    }

    /// Room for work that nobody waits for, if that leaves half of the budget to others.
    pub(crate) fn lend(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let cost = u32::try_from(bytes)
            .ok()
            .filter(|_| self.can_spare(bytes / COST_PER_BYTE))?;
        Arc::clone(&self.free).try_acquire_many_owned(cost).ok()
    }

    /// Whether a body of this length could be read without waiting, and leave room for others.
    pub(crate) fn can_spare(&self, length: usize) -> bool {
        self.free.available_permits() >= self.total / 2 + COST_PER_BYTE * length
    }
}

impl Allowance {
    /// Reads a body whole. If it cannot, it returns what it has read, and the rest is still in
    /// `body`.
    pub(crate) async fn read<B>(
        &self,
        body: &mut B,
        length: Option<usize>,
        limit: usize,
        deadline: Instant,
    ) -> Result<Bytes, (Cut, Bytes)>
    where
        B: Body<Data = Bytes> + Unpin,
    {
        let mut held = Held::default();
        let read = async {
            let expected = length.unwrap_or(self.guess.min(limit).min(self.most()));
            self.make_room(&mut held, expected, limit, deadline).await?;
            while self.read_more(body, &mut held, limit, deadline).await? {}
            Ok(())
        };
        match read.await {
            Ok(()) => Ok(Bytes::from_owner(held)),
            Err(cut) => Err((cut, Bytes::from_owner(held))),
        }
    }

    /// Adds the body's next part to `held`, and says whether there was one.
    pub(super) async fn read_more<B>(
        &self,
        body: &mut B,
        held: &mut Held,
        limit: usize,
        deadline: Instant,
    ) -> Result<bool, Cut>
    where
        B: Body<Data = Bytes> + Unpin,
    {
        let next = timeout_at(deadline, body.frame()).await;
        let Some(frame) = next.map_err(|_| Cut::Late)? else {
            return Ok(false);
        };
        let data = frame
            .map_err(|_| Cut::Broken)?
            .into_data()
            .unwrap_or_default();
        let needed = held.bytes.len() + data.len();
        let room = self.make_room(held, needed, limit, deadline).await;
        held.bytes.extend_from_slice(&data);
        room.map(|()| true)
    }

    /// The largest body that the whole budget could hold.
    fn most(&self) -> usize {
        self.budget.total / COST_PER_BYTE
    }

    /// Has `held` paid for up to `needed` bytes. It grows by doubling, as a `Vec` does.
    async fn make_room(
        &self,
        held: &mut Held,
        needed: usize,
        limit: usize,
        deadline: Instant,
    ) -> Result<(), Cut> {
        if needed <= held.room {
            return Ok(());
        }
        if needed > limit {
            return Err(Cut::TooLarge);
        }
        if needed > self.most() {
            return Err(Cut::Busy);
        }
        let grown = needed.max(held.room * 2).min(limit).min(self.most());
        let cost = u32::try_from(COST_PER_BYTE * (grown - held.room)).map_err(|_| Cut::TooLarge)?;
        let permit = timeout_at(deadline, self.draw(cost)).await;
        held.permits.push(permit.ok().flatten().ok_or(Cut::Busy)?);
        held.room = grown;
        held.bytes.reserve_exact(grown - held.bytes.len());
        Ok(())
    }

    /// Waits for room, or for the overdraft if this request may take that.
    async fn draw(&self, cost: u32) -> Option<Arc<OwnedSemaphorePermit>> {
        if let Some(overdraft) = self.overdraft.get() {
            return Some(Arc::clone(overdraft));
        }
        let may_overdraw = self.has_drawn.swap(true, Relaxed);
        tokio::select! {
            biased;
            permit = Arc::clone(&self.budget.free).acquire_many_owned(cost) => permit.ok().map(Arc::new),
            permit = Arc::clone(&self.budget.reserve).acquire_many_owned(cost), if cost <= SMALL_COST => permit.ok().map(Arc::new),
            permit = Arc::clone(&self.budget.overdraft).acquire_owned(), if may_overdraw => {
                let permit = Arc::new(permit.ok()?);
                Some(Arc::clone(self.overdraft.get_or_init(|| permit)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use http_body_util::Full;

    use super::*;

    const LIMIT: usize = 1000;

    async fn read(budget: &Budget, size: usize) -> Result<Bytes, Cut> {
        read_on(&budget.allowance(0), size).await
    }

    async fn read_on(allowance: &Allowance, size: usize) -> Result<Bytes, Cut> {
        let mut body = Full::new(Bytes::from(vec![7; size]));
        let deadline = Instant::now() + Duration::from_secs(1);
        let result = allowance.read(&mut body, Some(size), LIMIT, deadline).await;
        result.map_err(|(cut, _)| cut)
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_waits_for_room_unless_it_could_never_fit() {
        let budget = Budget::new(200);
        let started = Instant::now();
        assert_eq!(read(&budget, 101).await, Err(Cut::Busy));
        assert_eq!(started.elapsed(), Duration::ZERO);

        let first = read(&budget, 100).await.unwrap();
        let release = async {
            tokio::time::sleep(Duration::from_millis(500)).await;
            drop(first);
        };
        let (second, ()) = tokio::join!(read(&budget, 100), release);
        assert_eq!(second.unwrap().len(), 100);
    }

    #[tokio::test(start_paused = true)]
    async fn those_who_hold_all_the_room_get_more_one_at_a_time() {
        let budget = Budget::new(200);
        let [a, b] = [0; 2].map(|_| budget.allowance(0));
        let _held = (
            read_on(&a, 50).await.unwrap(),
            read_on(&b, 50).await.unwrap(),
        );
        let more = read_on(&a, 50).await.unwrap();
        assert_eq!(read_on(&b, 50).await, Err(Cut::Busy));
        drop((a, more));
        assert_eq!(read_on(&b, 50).await.unwrap().len(), 50);
    }

    #[tokio::test(start_paused = true)]
    async fn bytes_count_twice_until_their_last_user_drops_them() {
        let budget = Budget::new(200);
        let whole = read(&budget, 100).await.unwrap();
        let part = whole.slice(..1);
        drop(whole);
        assert_eq!(read(&budget, 1).await, Err(Cut::Busy));
        drop(part);
        assert_eq!(read(&budget, 100).await.unwrap(), vec![7; 100]);
    }

    #[tokio::test(start_paused = true)]
    async fn what_was_read_of_a_body_that_is_too_large_is_handed_back() {
        let budget = Budget::new(10 * LIMIT);
        assert_eq!(read(&budget, LIMIT + 1).await, Err(Cut::TooLarge));
        let data = Bytes::from(vec![7; LIMIT + 1]);
        let mut unannounced = Full::new(data.clone());
        let result = budget
            .allowance(0)
            .read(&mut unannounced, None, LIMIT, Instant::now())
            .await;
        assert_eq!(result, Err((Cut::TooLarge, data)));
    }
}
