//! Which kind a resource holds, by the server's discovery. A Go type is named for the kind, and a URL
//! for the resource.

use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::Cache;
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::kube::api::Target;

const MAX_API_VERSIONS: usize = 256;
/// A resource that is not there may be about to come.
const RECHECK: Duration = Duration::from_millis(250);

/// What the server publishes at a path such as `/apis/example.com/v1`.
#[derive(Default, Deserialize)]
pub(crate) struct ResourceList {
    resources: Vec<NamedResource>,
}

#[derive(Deserialize)]
struct NamedResource {
    name: Box<str>,
    kind: String,
}

/// One API version's resources, with the time at which the server was last asked.
type Known = Mutex<(ResourceList, Option<Instant>)>;

pub(crate) struct KindNames(Cache<String, Arc<Known>>);

impl Default for KindNames {
    fn default() -> Self {
        Self(Cache::new(MAX_API_VERSIONS))
    }
}

impl KindNames {
    /// The target's kind. `fetch` asks the server, and one fetch serves all who wait for it.
    pub(crate) async fn get(
        &self,
        target: &Target,
        deadline: Instant,
        fetch: impl Future<Output = Option<ResourceList>>,
    ) -> Option<String> {
        let known = self
            .0
            .get_or_insert_with(&target.api_path(), || Ok::<_, ()>(Arc::default()))
            .ok()?;
        let (list, asked) = &mut *timeout_at(deadline, known.lock()).await.ok()?;
        if list.kind_of(target).is_none() && asked.is_none_or(|asked| asked.elapsed() > RECHECK) {
            let fetched = fetch.await;
            *asked = Some(Instant::now());
            *list = fetched?;
        }
        list.kind_of(target)
    }
}

impl ResourceList {
    fn kind_of(&self, target: &Target) -> Option<String> {
        let found = self
            .resources
            .iter()
            .find(|resource| *resource.name == target.resource.plural)?;
        Some(found.kind.clone())
    }
}
