//! The sidecar's requests and limits.
//!
//! A quota, a LimitRange and the pod's QoS class each judge every container. The controller has
//! passed them, so the sidecar takes after it. If the controller has a CPU limit, the sidecar gets
//! one too, and if it has none, neither has the sidecar. The same goes for requests and for memory.
//! The sidecar's limit is never above the controller's, nor its ratio of limit to request wider.
//!
//! Of several containers the largest is followed, so that a small helper cannot starve the sidecar.

use std::str::FromStr;

use serde_json::{Value, json};

use super::tree::Node;
use crate::budgets;
use crate::kube::scalar::quantity;

const MEMORY_LIMIT_MIB: i128 = budgets::SIDECAR_LIMIT as i128 >> 20;
/// Below this, reading a large schema or a burst of writes can get the sidecar killed.
pub(super) const COMFORTABLE_MEMORY_MIB: i128 = 32;

/// CPU or memory, with the bounds within which the sidecar follows the controller.
pub(super) struct Dimension {
    pub(super) name: &'static str,
    suffix: &'static str,
    /// One millicore or one mebibyte, in billionths of a core or a byte.
    pub(super) unit: i128,
    /// This and the limits are in units. A larger request of the controller's is followed only this far.
    pub(super) most_requested: i128,

    pub(super) most_limit: i128,
}

pub(super) const DIMENSIONS: [Dimension; 2] = [
    Dimension {
        name: "cpu",
        suffix: "m",
        unit: 1_000_000,
        most_requested: 100,

        most_limit: 500,
    },
    Dimension {
        name: "memory",
        suffix: "Mi",
        unit: 1_000_000_000 << 20,
        most_requested: 128,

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

/// A warning, if the sidecar is left with little memory because the controller has little.
pub(super) fn shortage(models: &[Node], limits: &Amounts) -> Option<String> {
    let own_limit = DIMENSIONS[1].largest(models).limit?;
    (limits.0[1].is_none() && own_limit < COMFORTABLE_MEMORY_MIB)
        .then(|| shortage_warning(&own_limit.to_string()))
}

pub(super) fn shortage_warning(mebibytes: &str) -> String {
    format!(
        "the sidecar's memory limit is only {mebibytes}Mi, like the controller's. If the namespace allows it, add --limits memory=64Mi"
    )
}

/// One container's amounts in one dimension, in units.
#[derive(Default)]
struct Size {
    request: Option<i128>,
    limit: Option<i128>,
}

/// `models` are the containers to follow. `requests` and `limits` are what the user has set.
pub(super) fn resources(models: &[Node], requests: &Amounts, limits: &Amounts) -> Value {
    let mut resources = json!({});
    for (at, dimension) in DIMENSIONS.iter().enumerate() {
        let Size {
            request: own_request,
            limit: own_limit,
        } = dimension.largest(models);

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
    /// The size of the container that may use the most. One without a limit may use all there is.
    fn largest(&self, containers: &[Node]) -> Size {
        let sizes = containers.iter().map(|container| self.size_of(container));
        sizes
            .max_by_key(|size| (size.limit.unwrap_or(i128::MAX), size.request))
            .unwrap_or_default()
    }

    fn size_of(&self, container: &Node) -> Size {
        let limit = self.set_in(container, "limits");
        // The server takes a missing request to equal the limit.
        let request = self.set_in(container, "requests").or(limit.clone());
        Size {
            request: request.map(|request| self.units(&request)),
            // Rounded down, since the controller's limit may be a LimitRange's maximum.
            limit: limit.map(|limit| (limit.nanos / self.unit).max(1)),
        }
    }

    fn set_in(&self, container: &Node, key: &str) -> Option<Amount> {
        Amount::parse(container.text_at(&["resources", key, self.name])?)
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
        let limit = self.amount(own_limit.min(self.most_limit));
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
                json!({"limits": {"memory": "100M"}}),
                "",
                json!({"requests": {"memory": "95Mi"}, "limits": {"memory": "95Mi"}}),
            ),
        ];
        for (controller, requests, wanted) in cases {
            let model = Node::from(json!({"resources": controller}));
            let found = resources(&[model], &amounts(requests), &Amounts::default());
            assert_eq!(found, wanted, "{controller} {requests}");
        }
    }

    #[test]
    fn of_several_containers_the_largest_is_followed_in_any_order() {
        let helper = json!({"limits": {"cpu": "10m", "memory": "1Gi"}});
        for (operator, wanted) in [
            (
                json!({"limits": {"cpu": "300m", "memory": "64Mi"}}),
                json!({"cpu": "300m", "memory": "128Mi"}),
            ),
            (json!({"requests": {"cpu": "5m"}}), Value::Null),
        ] {
            for pair in [[&helper, &operator], [&operator, &helper]] {
                let models = pair.map(|own| Node::from(json!({"resources": own})));
                assert_eq!(
                    resources(&models, &Amounts::default(), &Amounts::default())["limits"],
                    wanted
                );
            }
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
