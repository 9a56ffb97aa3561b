//! The sidecar's requests and limits.
//!
//! A quota, a LimitRange and the pod's QoS class each judge every container. The controller has
//! passed them, so the sidecar takes after it. If the controller has a CPU limit, the sidecar gets
//! one too, and if it has none, neither has the sidecar. The same goes for requests and for memory.
//! The sidecar's ratio of limit to request is never wider than the controller's.

use std::str::FromStr;

use serde_json::{Value, json};

use super::tree::Node;
use crate::budgets;
use crate::scalar::quantity;

const MEMORY_LIMIT_MIB: i128 = budgets::SIDECAR_LIMIT as i128 >> 20;

/// CPU or memory, with the bounds within which the sidecar follows the controller.
pub(super) struct Dimension {
    pub(super) name: &'static str,
    suffix: &'static str,
    /// One millicore or one mebibyte, in billionths of a core or a byte.
    pub(super) unit: i128,
    /// This and the limits are in units. A larger request of the controller's is followed only this far.
    pub(super) most_requested: i128,
    pub(super) least_limit: i128,
    pub(super) most_limit: i128,
}

pub(super) const DIMENSIONS: [Dimension; 2] = [
    Dimension {
        name: "cpu",
        suffix: "m",
        unit: 1_000_000,
        most_requested: 100,
        least_limit: 1,
        most_limit: 500,
    },
    Dimension {
        name: "memory",
        suffix: "Mi",
        unit: 1_000_000_000 << 20,
        most_requested: 128,
        least_limit: MEMORY_LIMIT_MIB,
        most_limit: MEMORY_LIMIT_MIB,
    },
];

/// Such as `cpu=50m,memory=32Mi`, in the order of [`DIMENSIONS`].
#[derive(Debug, Clone, Default)]
pub(crate) struct Amounts(pub(super) [Option<Amount>; 2]);

#[derive(Debug, Clone)]
pub(super) struct Amount {
    pub(super) text: String,
    pub(super) nanos: i128,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum AmountError {
    #[error("{0:?} is not cpu=AMOUNT or memory=AMOUNT; write it like cpu=50m,memory=32Mi")]
    Entry(String),
    #[error("{0} is less than a mebibyte; write it like memory=32Mi")]
    Tiny(String),
    #[error("--requests has more {0} than --limits")]
    AboveLimit(&'static str),
}

impl Amount {
    fn parse(text: &str) -> Option<Self> {
        let nanos = quantity::nanos(text).filter(|nanos| *nanos > 0)?;
        Some(Self {
            text: text.to_owned(),
            nanos,
        })
    }
}

impl FromStr for Amounts {
    type Err = AmountError;

    fn from_str(text: &str) -> Result<Self, AmountError> {
        let mut amounts = Self::default();
        for entry in text.split(',').map(str::trim) {
            let (name, amount) = entry.split_once('=').unwrap_or_default();
            let at = DIMENSIONS
                .iter()
                .position(|dimension| dimension.name == name);
            let Some((at, amount)) = at.zip(Amount::parse(amount)) else {
                return Err(AmountError::Entry(entry.to_owned()));
            };
            if name == "memory" && amount.nanos < DIMENSIONS[at].unit {
                return Err(AmountError::Tiny(entry.to_owned()));
            }
            amounts.0[at] = Some(amount);
        }
        Ok(amounts)
    }
}

impl Amounts {
    pub(crate) fn check_within(&self, limits: &Self) -> Result<(), AmountError> {
        for (at, dimension) in DIMENSIONS.iter().enumerate() {
            if let (Some(request), Some(limit)) = (&self.0[at], &limits.0[at])
                && request.nanos > limit.nanos
            {
                return Err(AmountError::AboveLimit(dimension.name));
            }
        }
        Ok(())
    }
}

/// `model` is the container to follow. `requests` and `limits` are what the user has set.
pub(super) fn resources(model: Option<&Node>, requests: &Amounts, limits: &Amounts) -> Value {
    let mut resources = json!({});
    for (at, dimension) in DIMENSIONS.iter().enumerate() {
        let own_limit = dimension.set_in(model, "limits");
        // The server takes a missing request to equal the limit.
        let own_request = dimension.set_in(model, "requests").or(own_limit);

        let mut request = requests.0[at].clone();
        let mut limit = limits.0[at].clone();
        if let Some(own_limit) = own_limit
            && limit.is_none()
        {
            limit = Some(dimension.limit(own_limit, request.as_ref()));
        }
        if let Some(own_request) = own_request
            && request.is_none()
        {
            request = Some(dimension.request(own_request, own_limit, limit.as_ref()));
        }
        for (key, amount) in [("requests", request), ("limits", limit)] {
            if let Some(amount) = amount {
                resources[key][dimension.name] = amount.text.into();
            }
        }
    }
    resources
}

impl Dimension {
    /// The units that a container has under `resources.<key>`.
    fn set_in(&self, container: Option<&Node>, key: &str) -> Option<i128> {
        let amount = Amount::parse(container?.text_at(&["resources", key, self.name])?)?;
        Some(self.units(&amount))
    }

    /// An amount in whole units, rounded up.
    pub(super) fn units(&self, amount: &Amount) -> i128 {
        (amount.nanos + self.unit - 1) / self.unit
    }

    fn amount(&self, units: i128) -> Amount {
        Amount {
            text: format!("{units}{}", self.suffix),
            nanos: units * self.unit,
        }
    }

    fn limit(&self, own_limit: i128, request: Option<&Amount>) -> Amount {
        let limit = self.amount(own_limit.clamp(self.least_limit, self.most_limit));
        request
            .filter(|request| request.nanos > limit.nanos)
            .cloned()
            .unwrap_or(limit)
    }

    fn request(
        &self,
        own_request: i128,
        own_limit: Option<i128>,
        limit: Option<&Amount>,
    ) -> Amount {
        let mut units = own_request.min(self.most_requested);
        if let Some((limit, own_limit)) = limit.zip(own_limit) {
            let at_same_ratio = (self.units(limit) * own_request + own_limit - 1) / own_limit;
            units = units.max(at_same_ratio);
        }
        let request = self.amount(units);
        limit
            .filter(|limit| limit.nanos < request.nanos)
            .cloned()
            .unwrap_or(request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn amounts(text: &str) -> Amounts {
        text.parse().unwrap_or_default()
    }

    #[test]
    fn the_sidecar_takes_after_the_controller() {
        // The controller's resources, `--requests`, and the sidecar's resources.
        let cases = [
            (json!({}), "", json!({})),
            (json!({}), "cpu=5m", json!({"requests": {"cpu": "5m"}})),
            (
                json!({"requests": {"cpu": "10m"}}),
                "",
                json!({"requests": {"cpu": "10m"}}),
            ),
            (
                json!({"requests": {"cpu": "2"}}),
                "",
                json!({"requests": {"cpu": "100m"}}),
            ),
            (
                json!({"limits": {"cpu": "2"}}),
                "",
                json!({"requests": {"cpu": "500m"}, "limits": {"cpu": "500m"}}),
            ),
            (
                json!({"requests": {"cpu": "1"}, "limits": {"cpu": "2"}}),
                "",
                json!({"requests": {"cpu": "250m"}, "limits": {"cpu": "500m"}}),
            ),
            (
                json!({"limits": {"cpu": "200m"}}),
                "cpu=1",
                json!({"requests": {"cpu": "1"}, "limits": {"cpu": "1"}}),
            ),
            (
                json!({"limits": {"memory": "16Mi"}}),
                "",
                json!({"requests": {"memory": "128Mi"}, "limits": {"memory": "128Mi"}}),
            ),
        ];
        for (controller, requests, wanted) in cases {
            let model = Node::from(json!({"resources": controller}));
            let found = resources(Some(&model), &amounts(requests), &Amounts::default());
            assert_eq!(found, wanted, "{controller} {requests}");
        }
    }

    #[test]
    fn amounts_that_no_pod_could_have_are_refused() {
        for text in [
            "cpu",
            "cpu=0",
            "cpu=-1",
            "cpu=lots",
            "disk=1Gi",
            "memory=32",
            "memory=32m",
        ] {
            assert!(text.parse::<Amounts>().is_err(), "{text}");
        }
        let limits = amounts("cpu=1, memory=1Gi");
        assert!(amounts("cpu=1000m").check_within(&limits).is_ok());
        assert!(amounts("cpu=1001m").check_within(&limits).is_err());
    }
}
