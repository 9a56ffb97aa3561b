//! Sends a [`Reclamation`].

use hyper::Method;
use serde_json::{Value, json};

use super::client::Client;
use super::error::ScanError;
use super::examine::Finding;
use crate::kube::api::{JSON, MERGE_PATCH, encode};
use crate::rules::damage::{LAST_APPLIED, Reclamation};

const APPLY: &str = "application/apply-patch+yaml";
/// The controller reconciles what was given back, so its writes race with the annotation's.
const ANNOTATION_ATTEMPTS: usize = 8;

/// Gives one object's noise back. With `with_empties`, a custom resource's empty values count too.
pub(crate) async fn give_back(
    client: &Client,
    finding: &Finding<'_>,
    with_empties: bool,
) -> Result<(), ScanError> {
    let reclamation = Reclamation::new(&finding.case, &finding.assessment, with_empties)
        .ok_or(ScanError::NoManager)?;
    let object = finding.case.object;

    let trial = send(client, finding, &reclamation, "&dryRun=All").await?;
    if !reclamation.changes_nothing_else(object, &trial, object) {
        let url = finding.target.object_path() + "?dryRun=All";
        let idle = client
            .send(Method::PATCH, &url, MERGE_PATCH, &json!({}))
            .await;
        if !idle.is_ok_and(|idle| reclamation.changes_nothing_else(object, &trial, &idle)) {
            return Err(ScanError::WouldChangeMore);
        }
    }
    let result = send(client, finding, &reclamation, "").await?;

    let kept = keep_last_applied(client, &finding.target.object_path(), object, result).await;
    kept.map_err(|error| ScanError::AnnotationLost(Box::new(error)))
}

async fn send(
    client: &Client,
    finding: &Finding<'_>,
    reclamation: &Reclamation,
    query: &str,
) -> Result<Value, ScanError> {
    let path = finding.target.object_path();
    let url = format!(
        "{path}?fieldManager={}{query}",
        encode(&reclamation.manager)
    );
    let result = if reclamation.is_apply {
        client
            .send(
                Method::PATCH,
                &(url + "&force=true"),
                APPLY,
                &reclamation.body,
            )
            .await
    } else {
        client
            .send(Method::PUT, &url, JSON, &reclamation.body)
            .await
    };

    result.map_err(|error| match error {
        error if error.has_status(409) => ScanError::Changed,
        // A rule's message can quote the object.
        ScanError::Refused { status, .. } if finding.is_secret() => ScanError::Refused {
            status,
            message: "refused".to_owned(),
        },
        error => error,
    })
}

/// The server sets this annotation to whatever the manager `kubectl` applies, which here was only
/// a part of the manifest: see
/// <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/util/managedfields/internal/lastappliedupdater.go>.
///
/// The write is locked to a version. If someone has applied a manifest meanwhile, theirs stays.
async fn keep_last_applied(
    client: &Client,
    path: &str,
    before: &Value,
    after: Value,
) -> Result<(), ScanError> {
    let manifest = last_applied(before);
    if manifest == last_applied(&after) {
        return Ok(());
    }

    let url = format!("{path}?fieldManager=kubectl-last-applied");
    let mut live = after.clone();
    for _ in 0..ANNOTATION_ATTEMPTS {
        let is_as_left = last_applied(&live) == last_applied(&after)
            && live["metadata"]["uid"] == after["metadata"]["uid"];
        if !is_as_left {
            return Ok(());
        }
        let version = &live["metadata"]["resourceVersion"];
        let metadata = json!({"resourceVersion": version, "annotations": {LAST_APPLIED: manifest}});
        match client
            .send(
                Method::PATCH,
                &url,
                MERGE_PATCH,
                &json!({"metadata": metadata}),
            )
            .await
        {
            Err(error) if error.has_status(409) => live = client.get(path).await?,
            result => return result.map(drop),
        }
    }
    Err(ScanError::Changed)
}

fn last_applied(object: &Value) -> &Value {
    &object["metadata"]["annotations"][LAST_APPLIED]
}
