//! Runs the proxy's own policy on two files, as far as its first request.

use std::time::Duration;

use serde_json::{Value, json};

use super::input::Scene;
use crate::kube::api::{Encoding, JSON, MERGE_PATCH};
use crate::rules::config::{Mode, Settings};
use crate::rules::decision::{Action, Difference, Kept, Reason, Typing};
use crate::rules::update::{
    Circumstances, Event, Form, FormKind, Heading, Miss, Next, Policy, Put, Update,
};

pub(super) struct Explanation {
    pub(super) scene: Scene,
    pub(super) differences: Vec<Difference>,
    /// The entries of others that stay.
    pub(super) kept: Vec<Kept>,
    pub(super) action: Action,
    pub(super) reason: Reason,
    /// The Go type that wrote the body.
    pub(super) go_type: Option<String>,
    form: Form,
}

impl Explanation {
    pub(super) fn new(mut scene: Scene, settings: Settings, manager: String) -> Self {
        if settings.mode == Mode::Observe {
            scene.notes.push(
                "The config says observe: the action is counted, and the original is sent.".into(),
            );
        }
        if settings.guards_others() && manager.is_empty() {
            scene.notes.push(
                "Without --field-manager, the caller's own entries count as another's.".into(),
            );
        }
        let mut explanation = match update(&scene, settings, manager) {
            Ok(update) => Self::of_update(scene, update),
            Err(reason) => Self::of_original(scene, reason),
        };
        explanation
            .scene
            .notes
            .extend(note_on(explanation.reason).map(Into::into));
        explanation
    }

    fn of_original(scene: Scene, reason: Reason) -> Self {
        let form = Form {
            kind: FormKind::Original,
            wake: None,
            body: scene.sent.clone().into(),
        };
        Self {
            scene,
            differences: Vec::new(),
            kept: Vec::new(),
            go_type: None,
            action: Action::Forward,
            reason,
            form,
        }
    }

    fn of_update(mut scene: Scene, mut update: Update) -> Self {
        let mut event = Event::Begin;
        let form = loop {
            event = match update.handle(event, Duration::ZERO) {
                Next::ReadLive { .. } | Next::ReadCached { .. } | Next::ReadStatus { .. } => {
                    Event::Live(Ok(scene.stored.clone().into()))
                }
                Next::GetSchema { .. } => Event::Schema(scene.schemas.clone()),
                Next::ReadVersion { .. } => Event::Version(Err(Miss::Gone)),
                Next::ReadHistory { .. } => Event::History(Err(Miss::Gone)),
                Next::Send(form) => break form,
                // These only follow a reply.
                Next::DryRun { .. } | Next::Wait(_) | Next::Finish => {
                    return Self::of_original(scene, Reason::Incomplete);
                }
            };
        };
        let summary = update.summary();
        let verdict = summary.inspected.map(|write| write.verdict);
        if verdict
            .is_some_and(|verdict| verdict.is_compared() && verdict.typing == Typing::Unfitted)
        {
            scene.notes.push(
                "None of the types could have written this body. Give it as JSON, \
                with its keys in the order in which they were sent."
                    .into(),
            );
        }
        // The differences are places in this text.
        if let Some(composed) = verdict.and_then(|verdict| verdict.composed.as_ref()) {
            scene.sent.clone_from(composed);
        }
        let differences = verdict.map(|verdict| verdict.differences.clone());
        Self {
            scene,
            differences: differences.unwrap_or_default(),
            kept: verdict
                .map(|verdict| verdict.kept.clone())
                .unwrap_or_default(),
            go_type: verdict.and_then(|verdict| verdict.go_type.clone()),
            action: summary.action,
            reason: summary.reason,
            form,
        }
    }

    pub(super) fn method(&self) -> &'static str {
        if self.form.kind == FormKind::Patch {
            "PATCH"
        } else {
            "PUT"
        }
    }

    pub(super) fn content_type(&self) -> &'static str {
        if self.form.kind == FormKind::Patch {
            MERGE_PATCH
        } else {
            JSON
        }
    }

    pub(super) fn body(&self) -> String {
        String::from_utf8_lossy(self.form.body.trim_ascii()).into_owned()
    }

    fn row(&self, difference: &Difference) -> Value {
        json!({
            "path": difference.path.pointer,
            "class": difference.cause.class(),
            "cause": difference.cause,
            "why": self.why(difference),
            "withheld": difference.withheld,
        })
    }

    pub(super) fn why(&self, difference: &Difference) -> String {
        difference.cause.explain(self.go_type.as_deref())
    }

    pub(super) fn json(&self) -> String {
        let body = self.body();
        let explanation = json!({
            "action": self.action,
            "reason": self.reason,
            "type": self.go_type,
            "differences": self.differences.iter().map(|difference| self.row(difference)).collect::<Vec<_>>(),
            "kept": self.kept.iter().map(|kept| json!({"path": kept.path.pointer, "owner": kept.owner, "why": why_kept(kept)})).collect::<Vec<_>>(),
            "request": {
                "method": self.method(),
                "path": self.scene.target.object_path(),
                "contentType": self.content_type(),
                "body": serde_json::from_str(&body).unwrap_or(Value::from(body)),
            },
            "notes": self.scene.notes,
        });
        format!("{explanation:#}\n")
    }
}

pub(super) fn why_kept(kept: &Kept) -> String {
    match kept.owner.as_str() {
        "" => "nobody owns it, and the write would remove it".to_owned(),
        owner if kept.is_by_rule => format!("{owner} owns it, and ignoreIfOwnedByOthers holds it"),
        owner => format!("{owner} owns it, and the write would remove it"),
    }
}

fn update(scene: &Scene, settings: Settings, manager: String) -> Result<Update, Reason> {
    let mut heading = Heading::new(
        scene.target.clone(),
        settings,
        "",
        Ok(Encoding::Json),
        "",
        false,
        None,
    )?;
    heading.manager = manager;
    let put = Put::new(heading, scene.sent.clone().into())?;
    let known = Circumstances {
        types: scene.types.clone(),
        ..Circumstances::default()
    };
    Ok(Update::new(put, known))
}

fn note_on(reason: Reason) -> Option<&'static str> {
    match reason {
        Reason::Stale => Some(
            "The two have different resourceVersions. Compare with the version that the caller read.",
        ),
        Reason::Mismatch => Some(
            "The two differ in name, namespace, uid, kind or apiVersion, so the server would refuse the write.",
        ),
        Reason::NoVersion => {
            Some("The write has no resourceVersion, so it is not tied to the stored object.")
        }
        _ => None,
    }
}
