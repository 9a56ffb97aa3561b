//! Puts the reports of a workload's replicas together.
//!
//! This works on their JSON, so that a new count needs no line here. Numbers are added up. Rows of a
//! list are the same row if they agree in everything but their numbers and lists.

use serde_json::{Map, Value};

use super::{Report, ResourceReport};

/// Numbers of which the largest is taken. Two replicas may have seen the same objects.
pub(super) const MAXIMA: [&str; 2] = ["seconds", "objects"];

impl Report {
    /// The settings, the mode and the version are those of the replica that has had the most PUTs.
    pub(crate) fn of_replicas(mut reports: Vec<&Self>) -> serde_json::Result<Self> {
        reports.sort_by_key(|report| {
            std::cmp::Reverse(
                report
                    .resources
                    .iter()
                    .map(ResourceReport::total)
                    .sum::<u64>(),
            )
        });
        let has_recent = reports.iter().any(|report| report.recent.is_some());
        let mut sum = Value::Null;
        for report in reports {
            let recent = has_recent.then(|| report.lately());
            add(
                &mut sum,
                serde_json::to_value(Self {
                    recent,
                    ..report.clone()
                })?,
            );
        }
        serde_json::from_value(sum)
    }
}

fn add(sum: &mut Value, more: Value) {
    match (sum, more) {
        (sum @ Value::Null, more) => *sum = more,
        (Value::Bool(sum), Value::Bool(more)) => *sum |= more,
        (Value::Number(sum), Value::Number(more)) => {
            *sum = sum
                .as_u64()
                .unwrap_or(0)
                .saturating_add(more.as_u64().unwrap_or(0))
                .into();
        }
        (Value::Array(sum), Value::Array(more)) => add_rows(sum, more),
        (Value::Object(sum), Value::Object(more)) => add_members(sum, more),
        _ => {}
    }
}

fn add_members(sum: &mut Map<String, Value>, more: Map<String, Value>) {
    for (key, value) in more.into_iter().filter(|(key, _)| key != "config") {
        let is_a_maximum = MAXIMA.contains(&key.as_str());
        let own = sum.entry(key).or_insert(Value::Null);
        if is_a_maximum {
            *own = own.as_u64().max(value.as_u64()).into();
        } else {
            add(own, value);
        }
    }
}

fn add_rows(sum: &mut Vec<Value>, more: Vec<Value>) {
    for row in more {
        match sum.iter_mut().find(|own| is_same_row(own, &row)) {
            Some(own) => add(own, row),
            None => sum.push(row),
        }
    }
}

pub(super) fn is_same_row(one: &Value, other: &Value) -> bool {
    let Some(members) = one.as_object() else {
        return one == other;
    };
    let mut names = members
        .iter()
        .filter(|(_, value)| value.is_string() || value.is_boolean());
    names.all(|(key, value)| other[key] == *value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::objects::edited;

    fn report(seconds: u64, send: &str, writes: &[(&str, u64)]) -> Report {
        let rows = writes.iter().map(|(reason, count)| json!({"action": "patch", "reason": reason, "mode": "rewrite", "count": count}));
        let resource = json!({"/resource": "things.a.io", "/managers": ["m"], "/writes": Vec::from_iter(rows), "/woken": 1});
        let resource = edited(&json!(ResourceReport::default()), resource);
        let own = json!({"/seconds": seconds, "/config/send": send, "/requests": 5, "/resources": [resource]});
        serde_json::from_value(edited(&json!(Report::default()), own)).unwrap()
    }

    #[test]
    fn counts_are_added_and_the_busiest_replica_gives_the_settings() {
        let standby = report(90, "patch", &[("noop", 1)]);
        let leader = report(60, "put", &[("noop", 2), ("finalizers", 4)]);
        let sum = json!(Report::of_replicas(vec![&standby, &leader]).unwrap());

        let mut wanted = json!(report(90, "put", &[("noop", 3), ("finalizers", 4)]));
        wanted["requests"] = json!(10);
        wanted["resources"][0]["woken"] = json!(2);
        assert_eq!(sum, wanted);
    }
}
