//! The extra watch event, as it stands in the stream.

use http_body_util::BodyExt;
use hyper::body::Incoming;
use putpatch::api::Encoding;
use putpatch::decision::ObjectMeta;
use putpatch::wire::watch::{WatchEvent, take_event};

use crate::support::*;

/// A widget with `cpuLimit: 4000m`, and a watch of it.
struct Watched {
    space: Space<'static>,
    path: String,
    read: Value,
    events: Incoming,
}

impl Watched {
    fn start(watcher: &Client, spec: Value) -> Self {
        let space = cluster().space();
        let (path, read) = space.widget(edited(&spec, json!({"/cpuLimit": "4000m"})), &[]);
        let events = watch_after(watcher, &space, &read);
        Self {
            space,
            path,
            read,
            events,
        }
    }

    fn put(&self, writer: &Client, query: &str, changes: Value) -> Reply {
        writer.put(
            &format!("{}{query}", self.path),
            &edited(&self.read, changes),
        )
    }

    /// The version and generation of each event so far.
    fn seen(mut self, encoding: Encoding) -> Vec<(String, u64)> {
        let end = cluster()
            .admin
            .merge(&self.path, json!({"metadata": {"labels": {"end": "1"}}}));
        let mut bytes = Vec::new();
        loop {
            let frame = block_on(self.events.frame()).unwrap().unwrap();
            bytes.extend(frame.into_data().unwrap());
            let mut seen = Vec::new();
            let mut rest = &bytes[..];
            while let Some(WatchEvent::Modified(object)) = take_event(encoding, &mut rest) {
                let meta = ObjectMeta::read(encoding, object).unwrap();
                if meta.version == version(&end) {
                    return seen;
                }
                seen.push((meta.version, meta.generation));
            }
        }
    }
}

fn watch_after(watcher: &Client, space: &Space<'_>, object: &Value) -> Incoming {
    let path = format!(
        "{}?watch=1&resourceVersion={}",
        space.widgets(),
        version(object)
    );
    block_on(watcher.streams(&path, 1)).remove(0)
}

fn version(object: &Value) -> String {
    object["metadata"]["resourceVersion"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn noisy_addition() -> Value {
    json!({"/metadata/finalizers": [MINE], "/spec/cpuLimit": "4"})
}

#[test]
fn the_writes_event_follows_a_copy_at_the_version_that_was_read() {
    const METADATA: &str =
        "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
    let proxy = cluster().proxy("");
    let large = json!({"image": "x".repeat(600_000)});
    let cases = [
        (proxy.client.clone(), json!({}), Encoding::Json),
        (proxy.client.over(Http::One), json!({}), Encoding::Json),
        (proxy.client.clone(), large, Encoding::Json),
        (
            proxy.client.with("accept", METADATA),
            json!({}),
            Encoding::Protobuf,
        ),
    ];
    for (watcher, spec, encoding) in cases {
        let watched = Watched::start(&watcher, spec);
        let written = watched
            .put(&proxy.client, "", noisy_addition())
            .expect_success();
        let wanted = [(version(&watched.read), 0), (version(&written), 1)];
        assert_eq!(watched.seen(encoding), wanted);
    }
    assert_eq!(proxy.metric("wakes_total", "outcome=woken"), 4);
}

#[test]
fn a_number_that_only_the_servers_memory_tells_apart_wakes_too() {
    let proxy = cluster().proxy("");
    for (via, generations) in [(&cluster().admin, vec![2]), (&proxy.client, vec![0, 1])] {
        let watched = Watched::start(via, json!({"ratio": 2}));
        watched
            .put(
                via,
                "",
                json!({"/metadata/finalizers": [MINE], "/spec/ratio": 2.0}),
            )
            .expect_success();
        let seen = watched.seen(Encoding::Json);
        assert_eq!(
            Vec::from_iter(seen.iter().map(|event| event.1)),
            generations
        );
    }
}

#[test]
fn after_a_rebase_the_copy_has_the_version_before_the_write() {
    let proxy = cluster().proxy("");
    let watched = Watched::start(&proxy.client, json!({}));
    let status = format!("{}/status", watched.path);
    let theirs = cluster()
        .admin
        .merge(&status, json!({"status": {"phase": "x"}}));
    let written = watched
        .put(&proxy.client, "", noisy_addition())
        .expect_success();
    let wanted = [
        (version(&theirs), 1),
        (version(&theirs), 0),
        (version(&written), 1),
    ];
    assert_eq!(watched.seen(Encoding::Json), wanted);
}

#[test]
fn no_other_write_and_no_other_caller_gets_an_extra_event() {
    let label = json!({"/metadata/labels/a": "b", "/spec/cpuLimit": "4"});
    let edit = json!({"/metadata/finalizers": [MINE], "/spec/cpuLimit": "4", "/spec/image": "b"});
    let invalid = json!({"/metadata/finalizers": ["not a name"], "/spec/cpuLimit": "4"});
    let cases = [
        (
            "",
            "operator",
            "",
            json!({"/metadata/finalizers": [MINE]}),
            1,
        ),
        ("", "operator", "", json!({"/spec/cpuLimit": "4"}), 0),
        ("", "operator", "", label, 1),
        ("", "operator", "", edit, 1),
        ("", "operator", "", invalid, 0),
        ("", "operator", "?dryRun=All", noisy_addition(), 0),
        ("", "reader", "", noisy_addition(), 1),
        ("mode: observe", "operator", "", noisy_addition(), 1),
        ("wake: never", "operator", "", noisy_addition(), 1),
    ];
    for (config, watcher, query, changes, events) in cases {
        let proxy = cluster().proxy(config);
        let watched = Watched::start(&proxy.client.user(watcher), json!({}));
        watched.put(&proxy.client, query, changes.clone());
        assert_eq!(
            watched.seen(Encoding::Json).len(),
            events,
            "{config} {watcher} {query} {changes}"
        );
    }
}

#[test]
fn a_watch_that_starts_after_the_write_gets_none() {
    let proxy = cluster().proxy("");
    let mut watched = Watched::start(&cluster().admin, json!({}));
    let written = watched
        .put(&proxy.client, "", noisy_addition())
        .expect_success();
    watched.events = watch_after(&proxy.client, &watched.space, &written);
    cluster()
        .admin
        .merge(&watched.path, json!({"metadata": {"labels": {"a": "b"}}}));
    assert_eq!(watched.seen(Encoding::Json).len(), 1);
}

#[test]
fn a_client_that_could_take_harm_gets_none_and_the_report_says_so() {
    let proxy = cluster().proxy("");
    let kopf = proxy.client.with("user-agent", "kopf/1.44.6");
    let watched = Watched::start(&kopf, json!({}));
    watched.put(&kopf, "", noisy_addition()).expect_success();
    assert_eq!(watched.seen(Encoding::Json).len(), 1);
    assert_eq!(proxy.metric("wakes_total", "outcome=client_unsafe"), 1);
    assert!(proxy.report("text").contains("not woken"));
}

#[test]
fn a_controller_that_toggles_its_finalizer_cannot_wake_itself_for_ever() {
    let proxy = cluster().proxy("");
    let mut watched = Watched::start(&proxy.client, json!({}));
    for finalizers in [&[MINE][..], &[]].repeat(4) {
        let changes = json!({"/metadata/finalizers": finalizers, "/spec/cpuLimit": "4"});
        watched.read = watched.put(&proxy.client, "", changes).expect_success();
    }
    assert_eq!(watched.seen(Encoding::Json).len(), 8 + 3);
}

#[test]
fn a_watch_from_before_rewriting_was_switched_on_gets_the_event_too() {
    let folder = Folder::new();
    let proxy = cluster().proxy_with(&["--config", &folder.write("config.yaml", "mode: observe")]);
    let watched = Watched::start(&proxy.client, json!({}));

    folder.write("config.yaml", "mode: rewrite");
    proxy.wait_for_log("is in force");
    let written = watched
        .put(&proxy.client, "", noisy_addition())
        .expect_success();
    let wanted = [(version(&watched.read), 0), (version(&written), 1)];
    assert_eq!(watched.seen(Encoding::Json), wanted);
}
