//! The workload from which the image's build learns which code is hot: see `scripts/build-static.sh`.
//!
//! It plays a controller's life against a scripted upstream, since that build has no cluster. It
//! measures nothing, but fails if putpatch does not take the ways that it is meant to learn.

use std::io::Write;
use std::sync::Mutex;

use bytes::Bytes;
use hyper::body::Incoming;
use tokio::sync::mpsc;

use crate::support::*;

const PASSES: u64 = 1000;
const API: &str = "/apis/legacy.test/v1";
const WIDGETS: &str = "/apis/legacy.test/v1/namespaces/n/widgets";
const WIDGET: &str = "/apis/legacy.test/v1/namespaces/n/widgets/w";

/// A replica that stands by, and so only reads.
pub(crate) fn reads() {
    let server = upstream();
    let leader = Client::new(server.port, &server.folder.read("ca.crt"));
    let proxy = server.proxy(&[]);
    let mut standby = Controller::new(proxy.client.clone());
    for pass in 0..PASSES / 5 {
        standby.call("GET", WIDGET, String::new());
        leader.merge(WIDGET, json!({"spec": {"replicas": pass}}));
        block_on(lines(&mut standby.watch));
    }
    standby.list();
    assert_eq!(proxy.metric("open_watches", ""), 1);
    drop(standby);
    stop(proxy);
}

pub(crate) fn writes() {
    let folder = Folder::new();
    let types = folder.write("types.json", include_str!("types.json"));
    let server = upstream();
    for (flags, http) in [
        (&["--types", &types][..], Http::Two),
        (&["--config-text=others: keep"], Http::Two),
        (&[], Http::One),
    ] {
        let proxy = server.proxy(flags);
        let mut controller = Controller::new(proxy.client.over(http));
        for pass in 0..PASSES {
            controller.reconcile(pass);
            if pass % 200 == 0 {
                controller.list();
                proxy.admin("/metrics");
                proxy.admin("/readyz");
            }
        }
        assert!(proxy.metric("values_preserved_total", "noise=quantity") >= PASSES);
        let fitted = proxy.metric("compared_writes_total", "types=fitted");
        assert_eq!(fitted > 0, flags.contains(&"--types"));
        drop(controller);
        stop(proxy);
    }
}

fn upstream() -> Scripted {
    let widget = Mutex::new(Widget::new());
    Scripted::start(Http::Two, move |seen| {
        std::future::ready(widget.lock().unwrap().answer(&seen))
    })
}

/// The counts are written at a clean exit.
fn stop(mut proxy: Proxy) {
    proxy.process.signal(Signal::TERM);
    assert!(proxy.process.exit_status().success());
}

struct Controller {
    client: Client,
    connection: Connection,
    watch: Incoming,
}

impl Controller {
    fn new(client: Client) -> Self {
        let watch = format!("{WIDGETS}?allowWatchBookmarks=true&resourceVersion=1&watch=true");
        Self {
            connection: block_on(client.connect()),
            watch: block_on(client.streams(&watch, 1)).remove(0),
            client: client
                .with("accept", "application/json, */*")
                .with("accept-encoding", "gzip"),
        }
    }

    fn reconcile(&mut self, pass: u64) {
        for _ in 0..5 {
            self.call("GET", WIDGET, String::new());
        }
        let stored = self.call("GET", WIDGET, String::new()).json();
        let stored = self.write("PUT", WIDGET, crate::toggled(&stored));
        let status = edited(&stored, json!({"/status/observedGeneration": pass}));
        let stored = self.write("PUT", &format!("{WIDGET}/status"), status.to_string());
        if pass.is_multiple_of(4) {
            let edit = edited(
                &stored,
                json!({"/spec/replicas": pass, "/spec/cpuLimit": "4"}),
            );
            self.write("PUT", WIDGET, edit.to_string());
            self.write(
                "PATCH",
                WIDGET,
                json!({"spec": {"replicas": pass + 1}}).to_string(),
            );
        }
    }

    fn list(&mut self) {
        for query in ["limit=500&resourceVersion=0", "limit=50"] {
            self.call("GET", &format!("{WIDGETS}?{query}"), String::new());
        }
    }

    /// Ends the body as Go's encoder does, and waits for the write's event.
    fn write(&mut self, method: &str, path: &str, body: String) -> Value {
        let stored = self.call(method, path, body + "\n").json();
        let version = format!(
            r#""resourceVersion":{}"#,
            stored["metadata"]["resourceVersion"]
        );
        while !block_on(lines(&mut self.watch)).contains(&version) {}
        stored
    }

    fn call(&mut self, method: &str, path: &str, body: String) -> Reply {
        let mut request = self.client.request(method, path, body);
        if method == "PATCH" {
            let merge = "application/merge-patch+json".parse().unwrap();
            request.headers_mut().insert("content-type", merge);
        }
        let reply = block_on(self.connection.call(request));
        assert_eq!(reply.code, 200, "{method} {path}");
        reply
    }
}

/// The one object that the upstream has, and those who watch it.
struct Widget {
    object: Value,
    version: u64,
    watches: Vec<mpsc::UnboundedSender<Bytes>>,
}

impl Widget {
    fn new() -> Self {
        let spec = crate::spec(18);
        let mut owned = json!({"f:cpuLimit": {}, "f:image": {}, "f:memoryLimit": {}});
        for tier in spec["tiers"].as_array().unwrap() {
            let key = format!(r#"k:{{"name":{}}}"#, tier["name"]);
            owned["f:tiers"][key] = json!({".": {}, "f:cpu": {}, "f:name": {}, "f:version": {}});
        }
        let time = "2026-01-01T00:00:00Z";
        let manager = json!({"apiVersion": "legacy.test/v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": owned}, "manager": "helm", "operation": "Apply", "time": time});
        let metadata = json!({"creationTimestamp": time, "generation": 1, "managedFields": [manager], "name": "w", "namespace": "n", "resourceVersion": "1", "uid": "5d1f0c1e-6f0b-4a55-9d0e-3b1c2a7e8f90"});
        Self {
            object: json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": metadata, "spec": spec}),
            version: 1,
            watches: Vec::new(),
        }
    }

    fn answer(&mut self, seen: &Seen) -> Answer {
        let (path, query) = seen.path.split_once('?').unwrap_or((&seen.path, ""));
        let (pieces, mut response) = streamed();
        let body = match path {
            API => json!({"resources": [{"name": "widgets", "kind": "Widget"}]})
                .to_string()
                .into(),
            WIDGETS if query.contains("watch") => {
                self.watches.push(pieces);
                return response;
            }
            WIDGETS if query.contains("limit=500") => {
                let headers = response.as_mut().unwrap().headers_mut();
                headers.insert("content-encoding", "gzip".parse().unwrap());
                let mut gzip =
                    flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                gzip.write_all(&self.list(500)).unwrap();
                gzip.finish().unwrap()
            }
            WIDGETS => self.list(50),
            _ if path.starts_with("/openapi/") => return openapi(seen),
            _ => {
                if seen.method != "GET" {
                    self.store(seen);
                }
                format!("{}\n", self.object).into()
            }
        };
        pieces.send(body.into()).unwrap();
        response
    }

    fn list(&self, length: usize) -> Vec<u8> {
        json!({"items": vec![&self.object; length], "kind": "WidgetList"})
            .to_string()
            .into()
    }

    fn store(&mut self, write: &Seen) {
        let body: Value = serde_json::from_slice(&write.body).unwrap();
        if write.path.ends_with("/status") {
            self.object["status"] = body["status"].clone();
        } else if write.method == "PUT" {
            self.object = body;
        } else {
            json_patch::merge(&mut self.object, &body);
        }
        // So that each pass adds this noise anew.
        self.object["spec"].as_object_mut().unwrap().remove("tls");
        let metadata = self.object["metadata"].as_object_mut().unwrap();
        metadata.retain(|_, value| *value != json!([]));
        self.version += 1;
        metadata["resourceVersion"] = self.version.to_string().into();
        let event = format!("{{\"type\":\"MODIFIED\",\"object\":{}}}\n", self.object);
        self.watches
            .retain(|watch| watch.send(event.clone().into()).is_ok());
    }
}

/// A reply of no stated length, with the headers that the apiserver gives every reply.
fn streamed() -> (mpsc::UnboundedSender<Bytes>, Answer) {
    let (pieces, mut unsent) = mpsc::unbounded_channel();
    let (sender, mut response) = stream();
    tokio::spawn(async move {
        while let Some(piece) = unsent.recv().await
            && sender.send(Ok(piece)).await.is_ok()
        {}
    });
    for (name, value) in [
        ("audit-id", &*format!("{:036x}", fastrand::u128(..))),
        ("cache-control", "no-cache, private"),
        ("date", "Thu, 01 Jan 2026 00:00:00 GMT"),
        (
            "x-kubernetes-pf-flowschema-uid",
            "0c6f1a52-8a4e-4d0b-b1f3-52c7d9e0a641",
        ),
        (
            "x-kubernetes-pf-prioritylevel-uid",
            "7e2b9d14-3c5a-4f68-a0d7-91b4e6c8f235",
        ),
    ] {
        response
            .as_mut()
            .unwrap()
            .headers_mut()
            .insert(name, value.parse().unwrap());
    }
    (pieces, response)
}

fn openapi(request: &Seen) -> Answer {
    if request.headers.contains_key("if-none-match") {
        return answer(304, "");
    }
    let crd = &yaml(include_str!("../../../tests/operator/crd.yaml"))[0];
    let body = json!({"schema": {"$ref": "#/components/schemas/Widget"}});
    let operations = json!({
        "put": {"requestBody": {"content": {"application/json": body}}},
        "patch": {"requestBody": {"content": {"application/merge-patch+json": {}}}},
    });
    let path = format!("{API}/namespaces/{{namespace}}/widgets/{{name}}");
    let document = json!({
        "paths": {format!("{path}/status"): operations, path: operations},
        "components": {"schemas": {"Widget": crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]}},
    });
    let mut response = answer(200, document.to_string())?;
    response
        .headers_mut()
        .insert("etag", "\"1\"".parse().unwrap());
    Ok(response)
}
