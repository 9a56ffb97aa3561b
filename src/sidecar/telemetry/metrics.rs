//! The Prometheus metrics. The manual's reference lists each, and a test keeps the two in step.

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use hyper::{Method, StatusCode};
use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry, TextEncoder,
};

use strum::{EnumCount, VariantArray};

use crate::client::upstream::Fault;
use crate::kube::api::Resource;
use crate::rules::update::Miss;
use crate::sync::lock;

/// The results of a lookup, beside those of a [`Miss`].
const FOUND: &str = "ok";
const CACHED: &str = "cached";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr, EnumCount)]
#[strum(serialize_all = "UPPERCASE", const_into_str)]
pub(crate) enum Verb {
    Get,
    Watch,
    Post,
    Put,
    Patch,
    Delete,
    Upgrade,
    Other,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub(crate) enum Lookup {
    Object,
    /// The version that a stale caller read.
    Version,
    /// The versions since then.
    History,
    Schema,
    /// What a caller's patch would store.
    DryRun,
    /// The version before a write that has passed.
    Sample,
}

impl Verb {
    pub(crate) fn of(method: &Method, watch: bool, upgrade: bool) -> Self {
        match *method {
            _ if upgrade => Self::Upgrade,
            _ if watch => Self::Watch,
            Method::GET => Self::Get,
            Method::POST => Self::Post,
            Method::PUT => Self::Put,
            Method::PATCH => Self::Patch,
            Method::DELETE => Self::Delete,
            _ => Self::Other,
        }
    }
}

pub(crate) struct Metrics {
    registry: Registry,
    pub(super) updates: ByResource,
    pub(super) rewrites: ByResource,
    pub(super) preserved: ByResource,
    pub(super) empties: ByResource,
    pub(super) conflicts: ByResource,
    pub(super) respelled_anyway: ByResource,
    pub(super) repeated: ByResource,
    pub(super) without_schema: ByResource,
    pub(super) ignore_bypassed: ByResource,
    pub(super) wakes: ByResource,
    pub(super) typed: ByResource,
    pub(super) taken: ByResource,
    pub(super) others: ByResource,
    pub(super) patches: ByResource,
    pub(super) patterns: ByResource,
    pub(super) upstream_errors: IntCounterVec,
    pub(super) config_reloads: IntCounterVec,
    pub(super) config_refused: IntGauge,
    pub(crate) types_missing: IntGauge,
    lookups: IntCounterVec,
    requests: IntCounterVec,
    added: HistogramVec,
    upstream: HistogramVec,
    /// By verb, for the status 200. Nearly every request has that, and finding a series takes a lock.
    usual: [OnceLock<RequestSeries>; Verb::COUNT],
    watches: IntGauge,
    /// Brought up to date for each scrape.
    dropped_lines: Mutex<IntCounter>,
}

/// The series that a relayed request counts in.
struct RequestSeries {
    requests: IntCounter,
    upstream: Histogram,
    added: Histogram,
}

/// Counts as one open watch until it is dropped.
pub(crate) struct OpenWatch(IntGauge);

impl Drop for OpenWatch {
    fn drop(&mut self) {
        self.0.dec();
    }
}

fn register<T: Collector + Clone + 'static>(
    registry: &Registry,
    metric: T,
) -> prometheus::Result<T> {
    registry.register(Box::new(metric.clone())).map(|()| metric)
}

/// A counter whose first labels are `group` and `resource`.
pub(super) struct ByResource(IntCounterVec);

impl ByResource {
    /// To add zero creates the series, so that an alert sees its first step.
    pub(super) fn add(&self, resource: &Resource, labels: &[&str], count: impl Into<u64>) {
        let labels = [&[&*resource.group, &*resource.plural], labels].concat();
        self.0.with_label_values(&labels).inc_by(count.into());
    }

    pub(super) fn inc(&self, resource: &Resource, labels: &[&str]) {
        self.add(resource, labels, true);
    }
}

const SECONDS: [f64; 14] = [
    25e-6, 1e-4, 25e-5, 5e-4, 1e-3, 25e-4, 5e-3, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0,
];

impl Metrics {
    pub(super) fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let build = IntGaugeVec::new(
            Opts::new(
                "putpatch_build_info",
                "Always 1, with the version as a label.",
            ),
            &["version"],
        )?;
        register(&registry, build)?
            .with_label_values(&[env!("CARGO_PKG_VERSION")])
            .set(1);
        #[cfg(target_os = "linux")]
        registry.register(Box::new(
            prometheus::process_collector::ProcessCollector::for_self(),
        ))?;
        let counter = |name: &str, help: &str, labels: &[&str]| {
            register(
                &registry,
                IntCounterVec::new(Opts::new(name, help), labels)?,
            )
        };
        let by_resource = |name, help, labels: &[&str]| {
            counter(name, help, &[&["group", "resource"], labels].concat()).map(ByResource)
        };
        let gauge = |name: &str, help: &str| register(&registry, IntGauge::new(name, help)?);
        // A histogram of seconds, by verb.
        let histogram = |name: &str, help: &str| {
            let options = HistogramOpts::new(name, help).buckets(SECONDS.into());
            register(&registry, HistogramVec::new(options, &["verb"])?)
        };
        let metrics = Self {
            updates: by_resource(
                "putpatch_updates_total",
                "PUTs, by what was done with them and why.",
                &["action", "reason", "mode"],
            )?,
            rewrites: by_resource(
                "putpatch_rewrites_total",
                "Accepted patches and repairs, by whether the original would have changed more.",
                &["effect", "mode"],
            )?,
            preserved: by_resource(
                "putpatch_values_preserved_total",
                "Stored values that a write would have changed, by kind of noise.",
                &["noise", "mode"],
            )?,
            empties: by_resource(
                "putpatch_empty_values_left_out_total",
                "Empty values that a write would have added or removed.",
                &["mode"],
            )?,
            conflicts: by_resource(
                "putpatch_conflicts_total",
                "Conflicting writes, by whether the caller got the 409.",
                &["outcome", "mode"],
            )?,
            respelled_anyway: by_resource(
                "putpatch_respelled_anyway_total",
                "Writes whose protected values came back respelled.",
                &[],
            )?,
            repeated: by_resource(
                "putpatch_repeated_writes_total",
                "Writes that repeat a suppressed change in a tight loop.",
                &[],
            )?,
            without_schema: by_resource(
                "putpatch_writes_without_schema_total",
                "Writes that were decided without their kind's schema.",
                &[],
            )?,
            ignore_bypassed: by_resource(
                "putpatch_ignore_bypassed_total",
                "Accepted writes to which an ignore rule could not be applied.",
                &[],
            )?,
            wakes: by_resource(
                "putpatch_wakes_total",
                "Finalizer writes whose withheld noise would have raised the generation.",
                &["outcome"],
            )?,
            typed: by_resource(
                "putpatch_compared_writes_total",
                "Writes that were compared, by whether the caller's Go types fitted.",
                &["types"],
            )?,
            taken: by_resource(
                "putpatch_fields_taken_total",
                "Fields that writes have taken from the field managers of users' tools.",
                &["mode"],
            )?,
            others: by_resource(
                "putpatch_others_entries_total",
                "Entries of other field managers that writes have erased or overwritten, or that were kept.",
                &["fate", "mode"],
            )?,
            patches: by_resource(
                "putpatch_guarded_patches_total",
                "Callers' own patches that could have erased the entries of others.",
                &["outcome", "mode"],
            )?,
            patterns: by_resource(
                "putpatch_write_patterns_total",
                "Writes of any verb that went on a loop, by its pattern, or that stored nothing.",
                &["pattern"],
            )?,
            upstream_errors: counter(
                "putpatch_upstream_errors_total",
                "Exchanges with the upstream that failed, by stage.",
                &["stage"],
            )?,
            config_reloads: counter(
                "putpatch_config_reloads_total",
                "Changes of the config file, by whether they could be used.",
                &["result"],
            )?,
            config_refused: gauge(
                "putpatch_config_refused",
                "1 while the config file holds something that cannot be used.",
            )?,
            types_missing: gauge(
                "putpatch_types_missing",
                "Containers whose Go types were asked for, and are not there.",
            )?,
            lookups: counter(
                "putpatch_lookups_total",
                "Reads that putpatch needed for a decision, by result.",
                &["lookup", "result"],
            )?,
            requests: counter(
                "putpatch_requests_total",
                "Requests from callers, by verb and status code.",
                &["verb", "code"],
            )?,
            added: histogram(
                "putpatch_added_duration_seconds",
                "Time to a reply's headers beyond the upstream's, with lookups and retries.",
            )?,
            upstream: histogram(
                "putpatch_upstream_duration_seconds",
                "Time that the upstream took to send the headers of a relayed reply.",
            )?,
            usual: Default::default(),
            watches: gauge("putpatch_open_watches", "Watches that are being relayed.")?,
            dropped_lines: Mutex::new(register(
                &registry,
                IntCounter::new(
                    "putpatch_log_lines_dropped_total",
                    "Log lines that were dropped because standard error was blocked.",
                )?,
            )?),
            registry: registry.clone(),
        };
        // An alert on a rate needs the series to exist before its first failure.
        for fault in Fault::VARIANTS {
            metrics
                .upstream_errors
                .with_label_values(&[fault.into_str()]);
        }
        for result in ["ok", "failed"] {
            metrics.config_reloads.with_label_values(&[result]);
        }
        for lookup in Lookup::VARIANTS {
            let misses = Miss::VARIANTS.iter().map(Miss::into_str);
            for result in misses.chain([FOUND, CACHED]) {
                metrics
                    .lookups
                    .with_label_values(&[lookup.into_str(), result]);
            }
        }
        metrics
            .requests
            .with_label_values(&[Verb::Get.into_str(), "200"]);
        Ok(metrics)
    }

    pub(crate) fn request(
        &self,
        verb: Verb,
        status: StatusCode,
        total: Duration,
        upstream: Option<Duration>,
    ) {
        let labels = [verb.into_str(), status.as_str()];
        let Some(upstream) = upstream else {
            return self.requests.with_label_values(&labels).inc();
        };
        let series = match status {
            StatusCode::OK => self.usual[verb as usize].get_or_init(|| self.series(labels)),
            _ => &self.series(labels),
        };
        series.requests.inc();
        series.upstream.observe(upstream.as_secs_f64());
        series
            .added
            .observe(total.saturating_sub(upstream).as_secs_f64());
    }

    fn series(&self, [verb, code]: [&str; 2]) -> RequestSeries {
        RequestSeries {
            requests: self.requests.with_label_values(&[verb, code]),
            upstream: self.upstream.with_label_values(&[verb]),
            added: self.added.with_label_values(&[verb]),
        }
    }

    pub(crate) fn lookup<T>(&self, lookup: Lookup, result: &Result<T, Miss>) {
        let result = match result {
            Ok(_) => FOUND,
            Err(miss) => miss.into_str(),
        };
        self.lookups
            .with_label_values(&[lookup.into_str(), result])
            .inc();
    }

    pub(super) fn saved_lookup(&self) {
        self.lookups
            .with_label_values(&[Lookup::Object.into_str(), CACHED])
            .inc();
    }

    pub(super) fn request_count(&self) -> u64 {
        let families = self.requests.collect();
        let series = families.iter().flat_map(|family| family.get_metric());
        series.map(|one| one.get_counter().get_value() as u64).sum()
    }

    pub(super) fn open_watches(&self) -> u64 {
        self.watches.get().unsigned_abs()
    }

    pub(crate) fn open_watch(&self) -> OpenWatch {
        self.watches.inc();
        OpenWatch(self.watches.clone())
    }

    pub(crate) fn text(&self) -> prometheus::Result<String> {
        let dropped_lines = lock(&self.dropped_lines);
        dropped_lines.inc_by(super::logs::dropped_lines() - dropped_lines.get());
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}
