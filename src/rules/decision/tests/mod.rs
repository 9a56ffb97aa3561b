//! Decisions, as plain function calls.

mod edges;
mod effects;
mod go_structs;
mod json;
mod keeping;
mod merge;
mod metadata;
mod others;
mod pairing;
mod patches;
mod properties;
mod protobuf;
mod rebase;
mod stored_spelling;
mod typed;
mod unseen_changes;
mod views;

use std::sync::{Arc, LazyLock};

use crate::kube::api::{Encoding, Query, Target};
use crate::kube::schema::Schemas;
use crate::kube::wire::json::Document;
use crate::rules::config::Config;
use crate::rules::decision::{Basis, Decision, Verdict, Write, decide};

use crate::objects::*;

const WIDGET: &str = "/apis/legacy.test/v1/namespaces/n/widgets/w";
const CONFIG_MAP: &str = "/api/v1/namespaces/n/configmaps/w";

/// The operator's CRD, with fields for the rules that its Go type does not reach.
static SCHEMAS: LazyLock<Arc<Schemas>> = LazyLock::new(|| {
    let mut crd = yaml(include_str!("../../../../tests/operator/crd.yaml")).remove(0);
    let extra = yaml(
        "
        backoff: {type: object, default: {}, properties: {limit: {type: integer, default: 3}, base: {type: string}}}
        selector: {type: object, x-kubernetes-map-type: atomic, properties: {all: {type: boolean}, key: {type: string}}}
        sizes: {type: object, additionalProperties: {type: integer, default: 1}}
        interval: {format: duration}
        timeout: {type: string}
        waits: {type: array, items: {type: string}}
        probes:
          type: array
          items:
            type: object
            properties:
              tries: {type: integer, default: 3}
              inner: {type: object, properties: {tries: {type: integer, default: 3}}}
        scaling: {type: object, properties: {workers: {type: integer, default: 3}}}
        pool:
          type: object
          properties:
            limits: {type: object, default: {}, properties: {most: {type: integer, default: 9}}}
        retryOn:
          type: array
          default: [{}]
          items: {type: object, properties: {code: {type: integer, default: 500}}}
        profile: {type: object, properties: {name: {type: string, default: standard}}}
        claim: {type: object, properties: {metadata: {type: object, properties: {name: {type: string}}}}}
        login: {type: object, properties: {name: {type: string, default: ''}}}
        routes:
          type: array
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [zone]
          items: {type: object, properties: {zone: {type: string, default: a}, via: {type: string}}}
        ports:
          type: array
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [port, protocol]
          items: {type: object, properties: {port: {type: integer}, protocol: {type: string}, open: {type: boolean}}}
        ",
    );
    json_patch::merge(
        crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties")
            .unwrap(),
        &extra[0],
    );
    Schemas::from_crd(
        Document::parse(crd.to_string().as_bytes()).unwrap().root(),
        "v1",
    )
    .unwrap()
    .into()
});

fn widget(spec: Value) -> Value {
    let metadata =
        json!({"name": "w", "namespace": "n", "uid": "u", "resourceVersion": "7", "generation": 2});
    json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": metadata, "spec": spec})
}

fn config_map(changes: Value) -> Value {
    let object = edited(
        &widget(Value::Null),
        json!({"/apiVersion": "v1", "/kind": "ConfigMap", "/spec": "DROP"}),
    );
    edited(&object, changes)
}

/// As `edited`, but without the uid, like an object that was built from nothing.
fn rebuilt(object: &Value, changes: Value) -> Value {
    edited(&edited(object, changes), json!({"/metadata/uid": "DROP"}))
}

/// Decides a PUT by the manager `me` to `url`. `rule` is the inside of a rule for every resource.
fn verdict(url: &str, encoding: Encoding, stored: &[u8], sent: &[u8], rule: &str) -> Verdict {
    with_write(url, encoding, (stored, sent), rule, decide)
}

fn with_write<T>(
    url: &str,
    encoding: Encoding,
    (stored, sent): (&[u8], &[u8]),
    rule: &str,
    work: impl FnOnce(Write<'_>, &Basis) -> T,
) -> T {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let target = Target::parse(path).unwrap();
    let query = Query::parse(query).unwrap();
    let settings = Config::parse(&format!("resources: [{{resource: '*', {rule}}}]"))
        .unwrap()
        .settings(&target.resource);
    let write = Write {
        target: &target,
        query: &query,
        manager: "me",
        encoding,
        body: sent,
        settings: &settings,
    };
    let basis = Basis {
        stored: stored.to_vec().into(),
        schemas: Some(Arc::clone(&SCHEMAS)),
        ..Basis::default()
    };
    work(write, &basis)
}

fn judge(stored: &Value, sent: &Value, rule: &str) -> Verdict {
    judge_at(WIDGET, stored, sent, rule)
}

fn judge_at(url: &str, stored: &Value, sent: &Value, rule: &str) -> Verdict {
    let [stored, sent] = [stored, sent].map(Value::to_string);
    verdict(
        url,
        Encoding::Json,
        stored.as_bytes(),
        sent.as_bytes(),
        rule,
    )
}

/// The causes of the differences, such as `quantity added`.
fn causes(verdict: &Verdict) -> String {
    let differences = verdict.differences.iter();
    Vec::from_iter(differences.map(|difference| difference.cause.into_str())).join(" ")
}

/// Such as `patch noop`.
fn outcome(verdict: &Verdict) -> String {
    format!("{} {}", verdict.decision.action(), verdict.reason)
}

fn repaired(verdict: &Verdict) -> Option<Value> {
    let Decision::Repair(body) = &verdict.decision else {
        return None;
    };
    Document::parse(body).expect("a repair is strict JSON");
    Some(serde_json::from_slice(body).unwrap())
}
