//! Frequent reads go over kept HTTP/1.1 connections, and never fare worse for it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use http_body_util::BodyExt;

use super::*;

const OTHER: &str = "/api/v1/namespaces/n/configmaps/other";
const QUICK_PINGS: [&str; 2] = ["--ping-interval=500ms", "--ping-timeout=2s"];

/// Only HTTP/1.1 has this header.
fn is_kept(seen: &Seen) -> bool {
    seen.headers.contains_key("host")
}

fn read_until_kept(proxy: &Proxy, upstream: &Scripted) {
    wait_until("a read on a kept connection", || {
        for _ in 0..5 {
            proxy.client.get(PATH).expect_success();
        }
        is_kept(upstream.seen().last().unwrap())
    });
}

fn behind_a_relay(upstream: &Scripted, flags: &[&str]) -> (Relay, Proxy) {
    let relay = Relay::start("127.0.0.1", "tcp", upstream.port);
    let url = format!("--upstream=https://127.0.0.1:{}", relay.port);
    let ca = format!("--upstream-ca={}", upstream.folder.path("ca.crt"));
    let proxy = Proxy::start(&[&[&*url, &ca], flags].concat());
    read_until_kept(&proxy, upstream);
    (relay, proxy)
}

fn healthy_upstream() -> Scripted {
    Scripted::start(Http::Two, |seen| std::future::ready(healthy(&seen)))
}

#[test]
fn only_a_read_of_one_object_takes_one() {
    let upstream = healthy_upstream();
    let proxy = upstream.proxy(&[]);
    read_until_kept(&proxy, &upstream);
    for (method, path, wanted) in [
        ("GET", OTHER, true),
        ("GET", "/api/v1/pods", false),
        ("GET", "/api/v1/nodes/a?resourceVersion=0", false),
        ("GET", "/api/v1/namespaces/n/pods/p/status", true),
        ("GET", "/api/v1/namespaces/n/pods/p/proxy/restart", false),
        ("GET", "/api/v1/pods?watch=1", false),
        ("DELETE", PATH, false),
        ("POST", OTHER, false),
    ] {
        proxy.client.call(method, path, "").expect_success();
        let seen = upstream.seen().pop().unwrap();
        assert_eq!((&*seen.path, is_kept(&seen)), (path, wanted), "{method}");
    }
}

#[test]
fn a_read_whose_connection_fails_is_answered_all_the_same() {
    let is_failing = Arc::new(AtomicBool::new(false));
    let fails = Arc::clone(&is_failing);
    let upstream = Scripted::start(Http::Two, move |seen| {
        std::future::ready(if is_kept(&seen) && fails.load(SeqCst) {
            reset(h2::Reason::INTERNAL_ERROR)
        } else {
            healthy(&seen)
        })
    });
    let proxy = upstream.proxy(&[]);
    read_until_kept(&proxy, &upstream);
    is_failing.store(true, SeqCst);
    assert_eq!(proxy.client.get(PATH).expect_success(), stored());
    assert_eq!(proxy.metric("upstream_errors_total", ""), 0);
}

#[test]
fn a_read_on_a_silent_connection_is_sent_again() {
    let upstream = healthy_upstream();
    let (relay, proxy) = behind_a_relay(&upstream, &QUICK_PINGS);
    relay.go_silent();
    assert_eq!(proxy.client.get(PATH).expect_success(), stored());
}

#[test]
fn a_slow_read_keeps_its_first_answer() {
    let has_second = Arc::new(tokio::sync::Notify::new());
    let upstream = Scripted::start(Http::Two, move |seen| {
        let has_second = Arc::clone(&has_second);
        async move {
            if seen.path == OTHER && is_kept(&seen) {
                has_second.notified().await;
            } else if seen.path == OTHER {
                has_second.notify_one();
                std::future::pending::<()>().await;
            }
            healthy(&seen)
        }
    });
    let (_relay, proxy) = behind_a_relay(&upstream, &QUICK_PINGS);
    assert_eq!(proxy.client.get(OTHER).expect_success(), stored());
}

/// An upstream whose replies for [`OTHER`] begin, and never end.
fn with_endless_replies() -> Scripted {
    let senders = Mutex::new(Vec::new());
    Scripted::start(Http::Two, move |seen| {
        if seen.path != OTHER {
            return std::future::ready(healthy(&seen));
        }
        let (sender, response) = stream();
        sender.try_send(Ok("{".into())).unwrap();
        senders.lock().unwrap().push(sender);
        std::future::ready(response)
    })
}

#[test]
fn a_reply_that_goes_silent_or_breaks_off_does_not_look_complete() {
    for fail in [Relay::go_silent, Relay::cut] {
        let upstream = with_endless_replies();
        let (relay, proxy) = behind_a_relay(&upstream, &QUICK_PINGS);
        let reply = block_on(proxy.client.streams(OTHER, 1)).remove(0);
        assert!(is_kept(upstream.seen().last().unwrap()));
        fail(&relay);
        assert!(block_on(reply.collect()).is_err());
    }
}

#[test]
fn two_are_kept_and_further_reads_pass_over_http2() {
    let upstream = with_endless_replies();
    let proxy = upstream.proxy(&[]);
    let mut replies = Vec::new();
    for _ in 0..2 {
        read_until_kept(&proxy, &upstream);
        replies.push(block_on(proxy.client.streams(OTHER, 1)));
    }
    // This is long enough for two more to have been opened.
    let before = upstream.seen().len();
    let started = std::time::Instant::now();
    while started.elapsed().as_millis() < 2500 {
        proxy.client.get(PATH).expect_success();
    }
    assert!(!upstream.seen()[before..].iter().any(is_kept));

    drop(replies);
    read_until_kept(&proxy, &upstream);
}
