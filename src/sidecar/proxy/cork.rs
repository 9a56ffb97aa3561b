//! Gathers an HTTP/2 connection's frames into fewer, larger writes.
//!
//! h2 flushes after every DATA frame, which costs a TLS record and a system call each. Here a flush
//! only wakes the connection's task again. By the time that runs, every stream that was ready has
//! added its frames, and since h2 starts each turn by reading, that is where the bytes are written.
//!
//! With 16 requests at once and an idle upstream, that saves over a quarter of the CPU time.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::stream::NARROW_BUFFER;
use crate::spare;

pub(super) struct Cork<T> {
    io: T,
    /// The most that is gathered.
    limit: usize,
    buffer: Vec<u8>,
    written: usize,
    /// Whether anything has been taken since `io` was last flushed.
    dirty: bool,
    /// Whether a wake-up for that is on its way.
    due: bool,
}

impl<T: AsyncWrite + Unpin> Cork<T> {
    pub(super) fn new(io: T, limit: usize) -> Self {
        Self {
            io,
            limit,
            buffer: Vec::new(),
            written: 0,
            dirty: false,
            due: false,
        }
    }

    /// Only such a connection borrows a buffer. Hundreds of narrow ones may stall, each with what it holds.
    fn is_wide(&self) -> bool {
        self.limit > NARROW_BUFFER
    }

    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.written < self.buffer.len() {
            match ready!(Pin::new(&mut self.io).poll_write(cx, &self.buffer[self.written..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.written += count,
            }
        }
        ready!(Pin::new(&mut self.io).poll_flush(cx))?;
        self.buffer.clear();
        if self.is_wide() {
            spare::give_back(&mut self.buffer);
        }
        self.written = 0;
        self.dirty = false;
        self.due = false;
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> AsyncRead for Cork<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // If the socket is full, it wakes this task when it has room, and reading goes on
        // meanwhile.
        if self.dirty
            && let Poll::Ready(Err(error)) = self.poll_drain(cx)
        {
            return Poll::Ready(Err(error));
        }
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Cork<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length: usize = slices.iter().map(|slice| slice.len()).sum();
        if self.buffer.len() + length > self.limit {
            ready!(self.poll_drain(cx))?;
        }
        if self.is_wide() && self.buffer.capacity() == 0 {
            self.buffer = spare::take();
        }
        let mut taken = 0;
        for slice in slices {
            let room = self.limit - self.buffer.len();
            let part = &slice[..slice.len().min(room)];
            self.buffer.extend_from_slice(part);
            taken += part.len();
        }
        self.dirty = true;
        Poll::Ready(Ok(taken))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.dirty && !std::mem::replace(&mut self.due, true) {
            cx.waker().wake_by_ref();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_drain(cx))?;
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
