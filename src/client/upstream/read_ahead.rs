//! Reads from a socket in large pieces, and holds no buffer while the socket is quiet.
//!
//! rustls asks for 4 KiB at a time, which would cost a system call each.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_util::io::poll_read_buf;

use crate::spare;

const PIECE: usize = 128 << 10;

pub(super) struct ReadAhead<T> {
    io: T,
    piece: Vec<u8>,
    /// How much of the piece has been handed on.
    taken: usize,
}

impl<T> ReadAhead<T> {
    pub(super) fn new(io: T) -> Self {
        Self {
            io,
            piece: Vec::new(),
            taken: 0,
        }
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for ReadAhead<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        wanted: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { io, piece, taken } = self.get_mut();
        let mut read = Poll::Ready(Ok(0));
        if piece.is_empty() {
            *piece = spare::take();
            piece.reserve_exact(PIECE);
            read = poll_read_buf(
                Pin::new(io),
                cx,
                &mut bytes::BufMut::limit(&mut *piece, PIECE),
            );
        }
        let length = wanted.remaining().min(piece.len() - *taken);
        wanted.put_slice(&piece[*taken..][..length]);
        *taken += length;
        if *taken == piece.len() {
            spare::give_back(piece);
            *taken = 0;
        }
        Poll::Ready(ready!(read).map(drop))
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for ReadAhead<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
