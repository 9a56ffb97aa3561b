//! The extra watch event, where a real server's timing or version cannot be chosen.

use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::support::*;

const THINGS: &str = "/apis/t.test/v1/things";

fn thing(version: &str, finalizers: &[&str]) -> Value {
    let metadata = json!({"name": "a", "uid": "u", "resourceVersion": version, "generation": 1, "finalizers": finalizers});
    json!({"apiVersion": "t.test/v1", "kind": "Thing", "metadata": metadata, "spec": {"a": 1}})
}

fn line(object: &Value) -> String {
    format!("{{\"type\":\"MODIFIED\",\"object\":{object}}}\n")
}

fn objects(lines: &str) -> Vec<Value> {
    lines
        .lines()
        .map(|line| yaml(line)[0]["object"].clone())
        .collect()
}

/// The write's event comes in pieces of three bytes, and its reply only once the caller has it.
#[test]
fn an_event_that_comes_in_pieces_and_before_the_reply_gets_its_copy() {
    let (events, watch) = stream();
    let watch = Mutex::new(Some(watch));
    let has_event = Arc::new(Notify::new());
    let may_reply = Arc::clone(&has_event);
    let upstream = Scripted::start(Http::Two, move |seen| {
        let watch = watch
            .lock()
            .unwrap()
            .take_if(|_| seen.path.contains("watch"));
        let (events, may_reply) = (events.clone(), Arc::clone(&may_reply));
        async move {
            if let Some(watch) = watch {
                return watch;
            }
            if seen.method == "GET" {
                return answer(200, thing("7", &[]).to_string());
            }
            for piece in line(&thing("8", &[MINE])).as_bytes().chunks(3) {
                events.send(Ok(piece.to_vec().into())).await.unwrap();
            }
            may_reply.notified().await;
            answer(200, thing("8", &[MINE]).to_string())
        }
    });
    let proxy = upstream.proxy(&[
        "--config-text",
        "resources: [{resource: '*', ignore: [/spec/a]}]",
    ]);
    let mut watch = block_on(proxy.client.streams(&format!("{THINGS}?watch=1"), 1)).remove(0);

    std::thread::scope(|scope| {
        let sent = edited(&thing("7", &[MINE]), json!({"/spec/a": 2}));
        scope.spawn(move || {
            proxy
                .client
                .put(&format!("{THINGS}/a"), &sent)
                .expect_success()
        });
        let piece = block_on(lines(&mut watch));
        has_event.notify_one();
        let copy = edited(&thing("7", &[]), json!({"/metadata/generation": 0}));
        assert_eq!(objects(&piece), [copy, thing("8", &[MINE])]);
    });
}

#[test]
fn a_watch_list_is_asked_for_without_compression() {
    let upstream = Scripted::start(Http::Two, |_| std::future::ready(answer(200, "")));
    for (config, query, is_kept) in [
        ("", "watch=true&sendInitialEvents=true", false),
        ("", "watch=true", true),
        ("", "limit=500", true),
        ("mode: 'off'", "watch=true&sendInitialEvents=true", true),
    ] {
        let proxy = upstream.proxy(&["--config-text", config]);
        proxy
            .client
            .with("accept-encoding", "gzip")
            .get(&format!("{THINGS}?{query}"));
        let headers = upstream.seen().pop().unwrap().headers;
        assert_eq!(
            headers.contains_key("accept-encoding"),
            is_kept,
            "{config} {query}"
        );
    }
}

#[test]
fn a_wake_that_is_overdue_follows_the_initial_events_of_a_watch_list() {
    let stored = Mutex::new(thing("7", &[]));
    let upstream = Scripted::start(Http::Two, move |seen| {
        let mut stored = stored.lock().unwrap();
        if seen.method == "PATCH" {
            *stored = thing("8", &[MINE]);
        }
        let mut body = stored.to_string();
        if seen.path.contains("sendInitialEvents") {
            let end = json!({"metadata": {"resourceVersion": "9", "annotations": {"k8s.io/initial-events-end": "true"}}});
            body = line(&stored).replace("MODIFIED", "ADDED")
                + &line(&end).replace("MODIFIED", "BOOKMARK");
        }
        std::future::ready(answer(200, body))
    });
    let proxy = upstream.proxy(&[
        "--config-text",
        "resources: [{resource: '*', ignore: [/spec/a]}]",
    ]);
    proxy.client.get(THINGS).expect_success();
    let sent = edited(&thing("7", &[MINE]), json!({"/spec/a": 2}));
    proxy
        .client
        .put(&format!("{THINGS}/a"), &sent)
        .expect_success();

    let events = proxy
        .client
        .get(&format!(
            "{THINGS}?watch=1&sendInitialEvents=true&allowWatchBookmarks=true"
        ))
        .body;
    let seen = objects(str::from_utf8(&events).unwrap()).into_iter();
    let seen = seen.map(|own| {
        json!([
            own["metadata"]["resourceVersion"],
            own["metadata"]["generation"]
        ])
    });
    assert_eq!(
        Value::from_iter(seen),
        json!([["8", 1], ["9", null], ["7", 0], ["8", 1], ["9", null]])
    );
}
