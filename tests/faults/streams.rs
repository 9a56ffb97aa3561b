use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use bytes::Bytes;
use http_body_util::BodyExt;

use super::*;

const CHUNK: usize = 16 << 10;

/// Answers a GET of `/stream` with this many chunks, as fast as they are taken.
struct Firehose {
    upstream: Scripted,
    sent: Arc<AtomicUsize>,
    ended: Arc<AtomicUsize>,
}

impl Firehose {
    fn start(http: Http, chunks: usize) -> Self {
        let sent = Arc::new(AtomicUsize::new(0));
        let ended = Arc::new(AtomicUsize::new(0));
        let counters = (sent.clone(), ended.clone());
        let upstream = Scripted::start(http, move |seen| {
            let (sender, response) = stream();
            let (sent, ended) = counters.clone();
            if !seen.path.starts_with("/stream") {
                return std::future::ready(healthy(&seen));
            }
            tokio::spawn(async move {
                let chunk = Bytes::from(vec![b'\n'; CHUNK]);
                for _ in 0..chunks {
                    let Ok(()) = sender.send(Ok(chunk.clone())).await else {
                        break;
                    };
                    sent.fetch_add(CHUNK, SeqCst);
                }
                ended.fetch_add(1, SeqCst);
            });
            std::future::ready(response)
        });
        Self {
            upstream,
            sent,
            ended,
        }
    }

    /// Makes writes until the streams stand still, and returns how much they have taken from the
    /// upstream.
    fn stall(&self, proxy: &Proxy) -> usize {
        wait_for("the streams to stall", || {
            let before = self.sent.load(SeqCst);
            for _ in 0..10 {
                proxy.client.put(PATH, &sent()).expect_success();
            }
            (self.sent.load(SeqCst) == before).then_some(before)
        })
    }
}

#[test]
fn unread_watches_hold_up_nothing_and_are_freed_with_their_caller() {
    for (down, up) in [
        (Http::Two, Http::Two),
        (Http::One, Http::Two),
        (Http::Two, Http::One),
    ] {
        let hose = Firehose::start(up, 1 << 14);
        let proxy = hose.upstream.proxy(&[]);
        let watches = block_on(proxy.client.over(down).streams("/stream?watch=1", 20));
        // Of 256 MiB each. Over HTTP/1.1 the kernel's socket buffers take most of this.
        let most = if (down, up) == (Http::Two, Http::Two) {
            2 << 20
        } else {
            24 << 20
        };
        assert!(hose.stall(&proxy) < 20 * most);
        drop(watches);
        wait_until("the upstream streams to end", || {
            hose.ended.load(SeqCst) == 20
        });
    }
}

#[test]
fn a_large_list_is_streamed_at_its_readers_pace() {
    let chunks = 200_000_000 / CHUNK;
    let mut received = 0;
    let hose = Firehose::start(Http::Two, chunks);
    let proxy = hose.upstream.proxy(&[]);
    let mut list = block_on(proxy.client.streams("/stream", 1)).remove(0);
    assert!(hose.stall(&proxy) < 4 << 20);
    while let Some(frame) = block_on(list.frame()) {
        received += frame.unwrap().into_data().unwrap().len();
        assert!(hose.sent.load(SeqCst).saturating_sub(received) < 4 << 20);
    }
    assert_eq!(received, chunks * CHUNK);
}

#[test]
fn unread_watches_do_not_hold_up_a_shutdown() {
    let hose = Firehose::start(Http::Two, 1 << 14);
    let mut proxy = hose.upstream.proxy(&["--shutdown-timeout", "1h"]);
    let _watches = [Http::One, Http::Two]
        .map(|http| block_on(proxy.client.over(http).streams("/stream?watch=1", 2)));
    hose.stall(&proxy);
    proxy.process.signal(Signal::TERM);
    assert_eq!(proxy.process.exit_status().code(), Some(0));
}

#[test]
fn a_reply_that_breaks_off_does_not_look_complete() {
    for (down, up) in [
        (Http::One, Http::One),
        (Http::One, Http::Two),
        (Http::Two, Http::One),
        (Http::Two, Http::Two),
    ] {
        let (sender, response) = stream();
        let response = std::sync::Mutex::new(Some(response));
        let upstream = Scripted::start(up, move |_| {
            std::future::ready(response.lock().unwrap().take().unwrap())
        });
        let proxy = upstream.proxy(&[]);
        block_on(async {
            let mut body = proxy.client.over(down).streams("/list", 1).await.remove(0);
            sender.send(Ok("first\n".into())).await.unwrap();
            assert_eq!(lines(&mut body).await, "first\n");
            // The one code that hyper itself takes for a clean end.
            sender.send(reset(h2::Reason::NO_ERROR)).await.unwrap();
            assert!(body.collect().await.is_err(), "{down:?} {up:?}");
        });
        assert_eq!(proxy.metric("upstream_errors_total", "stage=body"), 1);
    }
}

#[test]
fn many_unread_streams_share_a_fixed_total() {
    for path in ["/stream", "/stream?watch=1"] {
        let hose = Firehose::start(Http::Two, 1 << 14);
        let proxy = hose.upstream.proxy(&[]);
        let _streams = block_on(proxy.client.with_window(0).streams(path, 300));
        let taken = hose.stall(&proxy);
        // The upstream's own buffers take up to 112 KiB of each.
        assert!(
            taken < windows_of(300) + 300 * (112 << 10),
            "{path}: {taken}"
        );
    }
}

#[test]
fn past_the_limit_reads_are_refused_but_leases_and_writes_are_not() {
    let hose = Firehose::start(Http::Two, 1 << 14);
    // Four watches, and three places for their connection.
    let proxy = hose.upstream.proxy(&["--max-reads", "7"]);
    let watches = block_on(proxy.client.streams("/stream?watch=1", 4));
    for http in [Http::One, Http::Two] {
        let refusal = proxy.client.over(http).get(PATH);
        assert_eq!(
            (
                refusal.code,
                refusal.headers["retry-after"].to_str().unwrap()
            ),
            (429, "1")
        );
        assert!(
            refusal.json()["message"]
                .as_str()
                .unwrap()
                .contains("--max-reads")
        );
    }
    proxy
        .client
        .get("/apis/coordination.k8s.io/v1/namespaces/n/leases/l")
        .expect_success();
    proxy.client.put(PATH, &sent()).expect_success();
    drop(watches);
    wait_until("room for a read", || proxy.client.get(PATH).code == 200);
}

#[test]
fn an_endless_reply_over_http1_has_every_byte_and_ends_as_the_upstreams_did() {
    let pieces = ["a\n".to_owned(), String::new(), "b".repeat(300_000) + "\n"];
    // A broken watch ends cleanly, so that an informer resumes it.
    for (path, breaks, looks_complete) in [
        ("/pods?watch=1", false, true),
        ("/pods?watch=1", true, true),
        ("/log?follow=true", false, true),
        ("/log?follow=true", true, false),
    ] {
        let (sender, response) = stream();
        let response = std::sync::Mutex::new(Some(response));
        let upstream = Scripted::start(Http::Two, move |seen| {
            std::future::ready(match &*seen.path {
                PATH => healthy(&seen),
                _ => response.lock().unwrap().take().unwrap(),
            })
        });
        let proxy = upstream.proxy(&[]);
        let client = proxy.client.over(Http::One);
        block_on(async {
            // As an informer does: a list, then a watch on the same connection.
            let mut connection = client.connect().await;
            let list = connection.call(client.request("GET", PATH, "")).await;
            assert_eq!(list.json(), stored());
            let watch = connection.send(client.request("GET", path, "")).await;
            let mut body = watch.unwrap().into_body();
            for piece in &pieces {
                sender.send(Ok(piece.clone().into())).await.unwrap();
                if !piece.is_empty() {
                    assert_eq!(&lines(&mut body).await, piece);
                }
            }
            if breaks {
                sender.send(reset(h2::Reason::CANCEL)).await.unwrap();
            }
            drop(sender);
            assert_eq!(body.collect().await.is_ok(), looks_complete, "{path}");
        });
    }
}

#[test]
fn a_quiet_watch_over_http1_is_freed_with_its_caller() {
    let (sender, response) = stream();
    let response = std::sync::Mutex::new(Some(response));
    let upstream = Scripted::start(Http::Two, move |_| {
        std::future::ready(response.lock().unwrap().take().unwrap())
    });
    let proxy = upstream.proxy(&[]);
    let watch = block_on(proxy.client.over(Http::One).streams("/pods?watch=1", 1));
    assert!(!sender.is_closed());
    drop(watch);
    wait_until("the upstream stream to end", || sender.is_closed());
}

#[test]
fn the_kernel_holds_little_for_a_caller_that_reads_nothing() {
    for path in ["/stream", "/stream?watch=1"] {
        let hose = Firehose::start(Http::Two, 1 << 14);
        let proxy = hose.upstream.proxy(&[]);
        let client = proxy.client.over(Http::One).with_small_socket();
        let _streams = block_on(client.streams(path, 10));
        // For each, a window of up to 256 KiB, and the buffers on both sides of it.
        let taken = hose.stall(&proxy);
        assert!(taken < 10 * (768 << 10), "{path}: {taken}");
    }
}

#[test]
fn many_frozen_connections_share_a_fixed_total() {
    let hose = Firehose::start(Http::Two, 1 << 14);
    let proxy = hose.upstream.proxy(&[]);
    let streams = Vec::from_iter((0..200).map(|_| block_on(proxy.client.frozen_stream("/stream"))));
    assert!(streams.iter().all(|(status, _)| *status == 200));
    // The windows, then each connection's narrow buffers and the upstream's own.
    let taken = hose.stall(&proxy);
    assert!(taken < windows_of(200) + 200 * (256 << 10), "{taken}");
}

/// The most that the windows of so many streams hold, by the figures in `src/budgets.rs`.
fn windows_of(streams: usize) -> usize {
    (14 * 256 + 16 * 64 + (streams - 30) * 16) << 10
}
