//! Each case is a conversation: what the update asks for, and after `>` what it is told.

mod own_patch;
mod protobuf;
mod sending;
mod stale;
mod summary;

use std::sync::Arc;

use super::*;
use crate::kube::api::{Encoding, Target};
use crate::kube::schema::Schemas;
use crate::kube::wire::json::Document;
use crate::objects::{MINE, THEIRS, Value, json};
use crate::rules::config::Config;

const PATH: &str = "/apis/t.test/v1/things/a";

fn schemas(fingerprint: u64) -> Arc<Schemas> {
    let spec = json!({"type": "object", "properties": {
        "wait": {"type": "string", "format": "duration"},
        "image": {"type": "string"},
        "note": {"type": "string"},
        "wipe": {"type": "boolean", "default": fingerprint == 1},
    }});
    let crd = json!({"spec": {"names": {"plural": "things"}, "versions": [{
        "name": "v1",
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
    }]}});
    let text = crd.to_string();
    let document = Document::parse(text.as_bytes()).unwrap();
    let mut schemas = Schemas::from_crd(document.root(), "v1").unwrap();
    schemas.fingerprint = fingerprint;
    Arc::new(schemas)
}

/// The object by its version. The caller has read version 7.
fn object(version: &str) -> Value {
    let mut object = json!({
        "apiVersion": "t.test/v1",
        "kind": "Thing",
        "metadata": {"name": "a", "uid": "u", "generation": 1, "resourceVersion": version},
        "spec": {"wait": "90s", "image": "a", "wipe": true},
    });
    match version {
        "7" => {}
        "8" => object["metadata"]["finalizers"] = json!([THEIRS]),
        "9" => object["spec"]["image"] = json!("theirs"),
        "10" => object["metadata"]["finalizers"] = json!([MINE]),
        "11" => object["metadata"]["finalizers"] = json!([THEIRS, MINE]),
        "12" => object["status"] = json!({"phase": "theirs"}),
        _ => panic!("no version {version}"),
    }
    object
}

/// Version 7 with a respelled duration, and this merge patch.
fn sent(changes: Value) -> Bytes {
    let mut object = object("7");
    object["spec"]["wait"] = json!("1m30s");
    json_patch::merge(&mut object, &changes);
    object.to_string().into()
}

fn addition() -> Bytes {
    sent(json!({"metadata": {"finalizers": [MINE]}}))
}

fn edit() -> Bytes {
    sent(json!({"spec": {"image": "b"}}))
}

#[derive(Clone)]
struct Conversation {
    body: Bytes,
    encoding: Encoding,
    config: &'static str,
    path: String,
    query: &'static str,
    known: Circumstances,
}

impl Conversation {
    fn of(body: Bytes) -> Self {
        let known = Circumstances {
            lookup_timeout: Duration::from_secs(2),
            ..Circumstances::default()
        };
        Self {
            body,
            encoding: Encoding::Json,
            config: "",
            path: PATH.to_owned(),
            query: "",
            known,
        }
    }

    fn config(self, config: &'static str) -> Self {
        Self { config, ..self }
    }

    fn with_copy(mut self, written: bool) -> Self {
        self.known.copy = Some(RecentCopy {
            object: object("7").to_string().into(),
            schema: Some(1),
            written,
        });
        self
    }

    fn listening(mut self) -> Self {
        self.known.is_listening = true;
        self
    }

    fn start(&self) -> Update {
        let target = Target::parse(&self.path).unwrap();
        let settings = Config::parse(self.config)
            .unwrap()
            .settings(&target.resource);
        let heading = Heading::new(
            target,
            settings,
            self.query,
            Ok(self.encoding),
            "me",
            self.known.unseen.is_some(),
            None,
        )
        .unwrap();
        Update::new(
            Put::new(heading, self.body.clone()).unwrap(),
            self.known.clone(),
        )
    }

    /// Plays the conversation, after which the update must finish. Each step takes a second. Returns
    /// the forms that were sent.
    #[track_caller]
    fn after(&self, conversation: &str) -> (Update, Vec<Form>) {
        let mut update = self.start();
        let mut now = Duration::ZERO;
        let mut next = update.handle(Event::Begin, now);
        let mut forms = Vec::new();
        for step in conversation.split(',').map(str::trim) {
            let (wanted, answer) = step.split_once(" > ").unwrap_or((step, ""));
            assert_eq!(name(&next), wanted, "at {step:?} of {conversation:?}");
            if let Next::Send(form) = &next {
                forms.push(form.clone());
            }
            now += Duration::from_secs(1);
            next = update.handle(event(&next, answer), now);
        }
        assert_eq!(name(&next), "finish", "after {conversation:?}");
        (update, forms)
    }

    /// The same, and it must have finished as `outcome`. Returns the bodies that were sent.
    #[track_caller]
    fn plays(&self, conversation: &str, outcome: &str) -> Vec<Value> {
        let (update, forms) = self.after(conversation);
        let summary = update.summary();
        assert_eq!(
            format!("{} {}", summary.action, summary.reason),
            outcome,
            "{conversation:?}"
        );
        forms
            .iter()
            .map(|form| serde_json::from_slice(&form.body).unwrap())
            .collect()
    }
}

fn name(next: &Next) -> &'static str {
    match next {
        Next::ReadLive { .. } => "live",
        Next::ReadCached { .. } => "cached",
        Next::ReadStatus { .. } => "status",
        Next::ReadVersion { .. } => "version",
        Next::ReadHistory { .. } => "history",
        Next::GetSchema { freshness, .. } => match freshness {
            Freshness::Recent => "schema",
            Freshness::NewField => "newer schema",
            Freshness::Current => "current schema",
        },
        Next::Send(form) => match form.kind {
            FormKind::Original => "original",
            FormKind::Repair => "repair",
            FormKind::Patch => "patch",
            FormKind::StoredObject => "stored",
            FormKind::AtReadVersion => "outdated",
            FormKind::JsonPatch => "composed",
        },
        Next::DryRun { .. } => "dry run",
        Next::Wait(_) => "wait",
        Next::Finish => "finish",
    }
}

fn event(next: &Next, answer: &str) -> Event {
    let found = match answer {
        "panic" => return Event::Panicked,
        "timeout" => Err(Miss::Timeout),
        "forbidden" => Err(Miss::Forbidden),
        "failed" => Err(Miss::Failed),
        "absent" => Err(Miss::NotFound),
        answer => Ok(answer),
    };
    match next {
        Next::ReadLive { .. } | Next::ReadCached { .. } | Next::ReadStatus { .. } => {
            Event::Live(found.map(|version| object(version).to_string().into()))
        }
        Next::ReadVersion { version, .. } => {
            Event::Version(found.map(|_| json!({"items": [object(version)]}).to_string().into()))
        }
        Next::ReadHistory { span, .. } => Event::History(found.map(|given| {
            let known = (!span.is_outdated).then_some(span.until.as_str());
            let versions = given.split_whitespace().chain(known);
            versions
                .map(|version| object(version).to_string().into())
                .collect()
        })),
        Next::GetSchema { .. } => {
            Event::Schema(found.ok().map(|id| schemas(id.parse().unwrap_or(1))))
        }
        Next::Send(_) => answer.parse().map_or(Event::Unanswered, Event::Replied),
        Next::DryRun { .. } | Next::Wait(_) | Next::Finish => Event::Waited,
    }
}
