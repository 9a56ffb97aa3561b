//! The schema that a cluster publishes for one kind.

use super::client::Client;
use super::error::ScanError;
use crate::kube::api::{JSON, Target};
use crate::kube::schema::Schemas;
use crate::rules::damage::{list, text};

/// The plural and the schemas of a kind in the target's API version.
pub(crate) async fn published_schemas(
    client: &Client,
    target: &Target,
    kind: &str,
) -> Result<(String, Schemas), ScanError> {
    let missing = || ScanError::NoSuchResource(format!("{kind} in {}", target.api_version()));
    client.log_in().await?;
    let api = match client.get(&target.api_path()).await {
        Err(error) if error.has_status(404) => return Err(missing()),
        result => result?,
    };
    // A subresource such as `widgets/status` has the same kind.
    let entry = list(&api, "/resources")
        .iter()
        .find(|entry| text(entry, "/kind") == kind && !text(entry, "/name").contains('/'));
    let plural = text(entry.ok_or_else(missing)?, "/name");

    let path = format!("/openapi/v3{}", target.api_path());
    let document = client.get_bytes(&path, JSON).await?;
    let schemas = Schemas::from_openapi(&document[..], plural).ok_or(ScanError::Reply)?;
    schemas.kind(plural).ok_or_else(missing)?;
    Ok((plural.to_owned(), schemas))
}
