//! The counts of the last few minutes, from the totals now and then.
//!
//! This works on their JSON, so that a new count needs no line here.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::replicas::{MAXIMA, is_same_row};
use super::{Report, ResourceReport};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Recent {
    pub(crate) refused_requests: u64,
    pub(crate) resources: Vec<ResourceReport>,
}

impl Recent {
    pub(crate) fn all_of(report: &Report) -> Self {
        Self {
            refused_requests: report.refused_requests,
            resources: report.resources.clone(),
        }
    }

    /// What has been counted since `then`. A row that has not grown is left out.
    pub(crate) fn since(&self, then: &Self) -> Option<Self> {
        let mut now = serde_json::to_value(self).ok()?;
        subtract(&mut now, &serde_json::to_value(then).ok()?);
        serde_json::from_value(now).ok()
    }
}

impl Report {
    pub(super) fn lately(&self) -> Recent {
        self.recent.clone().unwrap_or_else(|| Recent::all_of(self))
    }
}

fn subtract(now: &mut Value, then: &Value) {
    match now {
        Value::Number(count) => {
            *count = count
                .as_u64()
                .unwrap_or(0)
                .saturating_sub(then.as_u64().unwrap_or(0))
                .into()
        }
        Value::Object(members) => {
            for (key, value) in members
                .iter_mut()
                .filter(|(key, _)| !MAXIMA.contains(&key.as_str()))
            {
                subtract(value, &then[key]);
            }
        }
        Value::Array(rows) => rows.retain_mut(|row| {
            let mut old_rows = then.as_array().into_iter().flatten();
            if let Some(old) = old_rows.find(|old| is_same_row(old, row)) {
                subtract(row, old);
            }
            row["writes"] != 0 && row["count"] != 0
        }),
        _ => {}
    }
}
