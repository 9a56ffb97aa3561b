//! The extra watch event, as it stands in the stream.

use http_body_util::BodyExt;
use hyper::body::Incoming;
use putpatch::kube::api::Encoding;
use putpatch::kube::object::ObjectMeta;
use putpatch::kube::wire::watch::{WatchEvent, take_event};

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

/// The version and generation of a watch's next events.
fn next_events(events: &mut Incoming, encoding: Encoding, count: usize) -> Vec<(String, u64)> {
    let mut seen = Vec::new();
    let mut bytes = Vec::new();
    while seen.len() < count {
        bytes.extend(
            block_on(events.frame())
                .unwrap()
                .unwrap()
                .into_data()
                .unwrap(),
        );
        let mut rest = &bytes[..];
        while let Some(event) = take_event(encoding, &mut rest) {
            let (WatchEvent::Added(object)
            | WatchEvent::Modified(object)
            | WatchEvent::Bookmark(object)) = event
            else {
                panic!("the watch has {}", String::from_utf8_lossy(&bytes));
            };
            let meta = ObjectMeta::read(encoding, object).unwrap();
            seen.push((meta.version, meta.generation));
        }
        bytes = rest.to_vec();
    }
    seen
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
    let theirs = cluster()
        .admin
        .merge(&watched.path, json!({"metadata": {"finalizers": [THEIRS]}}));
    let written = watched
        .put(&proxy.client, "", noisy_addition())
        .expect_success();
    let seen = watched.seen(Encoding::Json);
    assert_eq!(
        seen[seen.len() - 2..],
        [(version(&theirs), 0), (version(&written), 1)]
    );
}

#[test]
fn no_other_write_and_no_other_caller_gets_an_extra_event() {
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
fn a_caller_that_neither_lists_nor_watches_is_owed_none() {
    let proxy = cluster().proxy("");
    let mut watched = Watched::start(&cluster().admin, json!({}));
    watched
        .put(&proxy.client, "", noisy_addition())
        .expect_success();
    watched.events = watch_after(&proxy.client, &watched.space, &watched.read);
    assert_eq!(watched.seen(Encoding::Json).len(), 1);
}

#[test]
fn a_label_a_patch_and_a_traced_write_wake_too() {
    let proxy = cluster().proxy_with(&["--types", &tool_path("operator")]);
    let label = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"cpuLimit": "4"}});
    let writes: [&dyn Fn(&Watched) -> Value; 3] = [
        &|watched| {
            watched
                .put(
                    &proxy.client,
                    "",
                    json!({"/metadata/labels/a": "b", "/spec/cpuLimit": "4"}),
                )
                .expect_success()
        },
        &|watched| proxy.client.merge(&watched.path, label.clone()),
        &|watched| {
            watched
                .put(
                    &proxy.client.with("x-home-made-trace", "1"),
                    "",
                    noisy_addition(),
                )
                .expect_success()
        },
    ];
    for write in writes {
        let watched = Watched::start(&proxy.client, json!({}));
        let wanted = [(version(&watched.read), 0), (version(&write(&watched)), 1)];
        assert_eq!(watched.seen(Encoding::Json), wanted);
    }
}

#[test]
fn a_large_object_wakes_four_watches_and_one_on_the_old_path() {
    let proxy = cluster().proxy("");
    let mut watched = Watched::start(&proxy.client, json!({"image": "x".repeat(900_000)}));
    let mut others =
        Vec::from([0; 3].map(|_| watch_after(&proxy.client, &watched.space, &watched.read)));
    let old_path = watched
        .space
        .widgets()
        .replace("/namespaces/", "/watch/namespaces/");
    others.extend(block_on(proxy.client.streams(
        &format!("{old_path}?resourceVersion={}", version(&watched.read)),
        1,
    )));
    let written = watched
        .put(&proxy.client, "", noisy_addition())
        .expect_success();
    for events in others.iter_mut().chain([&mut watched.events]) {
        assert_eq!(
            next_events(events, Encoding::Json, 2),
            [(version(&watched.read), 0), (version(&written), 1)]
        );
    }
}

#[test]
fn a_watch_that_resumes_late_wakes_every_object() {
    const OBJECTS: usize = 2500;
    // This one keeps every version. A watch cache may drop them sooner than a busy machine makes these writes.
    let cluster = Cluster::start(&["--etcd-compaction-interval=0", "--watch-cache=false"]);
    let proxy = cluster.proxy("");
    let space = cluster.space();
    let objects: Vec<_> = (0..OBJECTS)
        .map(|_| space.widget(json!({"cpuLimit": "4000m"}), &[]))
        .collect();
    let list = proxy
        .client
        .get(&format!("{}?limit=1", space.widgets()))
        .json();
    for (path, read) in &objects {
        proxy
            .client
            .put(path, &edited(read, noisy_addition()))
            .expect_success();
    }
    let seen = next_events(
        &mut watch_after(&proxy.client, &space, &list),
        Encoding::Json,
        2 * OBJECTS,
    );
    assert!(seen.chunks(2).all(|pair| (pair[0].1, pair[1].1) == (0, 1)));
}

#[test]
fn a_wake_survives_a_new_list_and_reaches_only_a_watch_that_selects_the_object() {
    const METADATA: &str =
        "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
    let proxy = cluster().proxy("");
    let space = cluster().space();
    let (path, read) = space.widget(json!({"cpuLimit": "4000m"}), &[]);
    proxy.client.get(&space.widgets()).expect_success();
    let written = proxy
        .client
        .put(&path, &edited(&read, noisy_addition()))
        .expect_success();
    let list = proxy.client.get(&space.widgets()).json();
    let watch = |client: &Client, more: &str| {
        block_on(client.streams(
            &format!(
                "{}?watch=1&resourceVersion={}{more}",
                space.widgets(),
                version(&list)
            ),
            1,
        ))
        .remove(0)
    };

    let mut elsewhere = watch(&proxy.client, "&labelSelector=other");
    let pair = [(version(&read), 0), (version(&written), 1)];
    assert_eq!(
        next_events(
            &mut watch(&proxy.client, "&labelSelector=!other"),
            Encoding::Json,
            2
        ),
        pair
    );
    let with_bookmark = next_events(
        &mut watch(
            &proxy.client.with("accept", METADATA),
            "&allowWatchBookmarks=true",
        ),
        Encoding::Protobuf,
        3,
    );
    assert_eq!(with_bookmark, [&pair[..], &[(version(&list), 0)]].concat());

    let mut again = watch(&proxy.client, "&labelSelector=!other");
    let unlabelled = space.widget(json!({}), &[]).1;
    let labelled = space
        .create(
            "legacy.test/v1",
            "Widget",
            json!({"metadata": {"labels": {"other": "1"}}}),
        )
        .1;
    assert_eq!(
        next_events(&mut again, Encoding::Json, 1),
        [(version(&unlabelled), 1)]
    );
    assert_eq!(
        next_events(&mut elsewhere, Encoding::Json, 1),
        [(version(&labelled), 1)]
    );
}

#[test]
fn with_no_room_to_remember_a_wake_the_original_is_sent() {
    let proxy = cluster().proxy_with(&["--max-reads=5"]);
    let space = cluster().space();
    let manifest = json!({"metadata": {"annotations": {"a": "x".repeat(200_000)}}, "spec": {"cpuLimit": "4000m"}});
    let (path, read) = space.create("legacy.test/v1", "Widget", manifest);
    proxy.client.get(&space.widgets()).expect_success();
    let written = proxy
        .client
        .put(&path, &edited(&read, noisy_addition()))
        .expect_success();
    assert_eq!(written["metadata"]["generation"], 2);
    assert_eq!(
        proxy.metric("updates_total", "action=forward reason=busy"),
        1
    );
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
    assert_eq!(watched.seen(Encoding::Json).len(), 8 + 1);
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
