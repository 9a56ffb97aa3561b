//! What putpatch tells of its work: metrics, the report and logs. They hold paths, never values or
//! tokens.

mod contact;
mod ledger;
pub(crate) mod logs;
mod metrics;
mod others;
mod page;
mod patterns;
mod recent;
mod repeats;

mod tally;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use crate::client::upstream;
use crate::kube::api::Resource;
use crate::report::{Permission, Report, TypesReport, VERSION};
use crate::rules::config::{Config, Mode};
use crate::rules::damage::Loss;
use crate::sidecar::live_config::LiveConfig;
use crate::sync::lock;
use ledger::Ledger;
pub(crate) use metrics::{Lookup, Metrics, OpenWatch, Verb};

pub(crate) struct Telemetry {
    pub(crate) metrics: Metrics,
    pub(crate) contact: contact::Contact,
    ledger: Mutex<Ledger>,
    repeats: repeats::Repeats,
    config: Arc<LiveConfig>,
    started: Instant,
    lease_reads: AtomicU64,
    upstream_warned: LogPace,
    handshake_warned: LogPace,
    reads_warned: LogPace,
    token_warned: Once,
    past: Mutex<recent::Past>,
    refused_requests: AtomicU64,
}

/// Keeps a fault that hits every request to one log line a second.
#[derive(Default)]
struct LogPace(Mutex<Option<Instant>>);

impl LogPace {
    /// Says whether a line may be written now, and if so takes it for written.
    fn take_turn(&self) -> bool {
        let mut last_line = lock(&self.0);
        if last_line.is_some_and(|when| when.elapsed() < Duration::from_secs(1)) {
            return false;
        }
        *last_line = Some(Instant::now());
        true
    }
}

impl Telemetry {
    pub(crate) fn new(config: Arc<LiveConfig>) -> prometheus::Result<Self> {
        Ok(Self {
            metrics: Metrics::new()?,
            contact: contact::Contact::default(),
            ledger: Mutex::default(),
            repeats: repeats::Repeats::default(),
            config,
            started: Instant::now(),
            lease_reads: AtomicU64::new(0),
            upstream_warned: LogPace::default(),
            handshake_warned: LogPace::default(),
            reads_warned: LogPace::default(),
            token_warned: Once::new(),
            past: Mutex::default(),
            refused_requests: AtomicU64::new(0),
        })
    }

    /// The report, but for what it says of the types that there are.
    pub(crate) fn report(&self) -> Report {
        let mut report = self.totals();
        report.recent = lock(&self.past).since(&report);
        report
    }

    /// Call this every few seconds.
    pub(crate) fn keep_house(&self) {
        lock(&self.past).keep(self.started.elapsed(), || self.totals());
    }

    fn totals(&self) -> Report {
        let config = self.config.given();
        Report {
            seconds: self.started.elapsed().as_secs(),
            version: VERSION.to_owned(),
            commit: env!("PUTPATCH_COMMIT").to_owned(),
            mode_flag: self.config.mode_flag,
            upstream_failure: self.contact.failure().map(|stage| stage.to_string()),
            types: TypesReport::default(),
            config: Config::clone(&config),
            is_config_refused: self.metrics.config_refused.get() != 0,
            requests: self.metrics.request_count(),
            open_watches: self.metrics.open_watches(),
            refused_requests: self.refused_requests.load(Relaxed),
            recent: None,
            lease_reads: self.lease_reads.load(Relaxed),
            resources: lock(&self.ledger).resources(&config),
        }
    }

    /// Counts a changed config file that is now in force.
    pub(crate) fn config_reloaded(&self) {
        self.metrics.config_reloads.with_label_values(&["ok"]).inc();
        self.metrics.config_refused.set(0);
    }

    /// Counts a config file that cannot be used.
    pub(crate) fn config_refused(&self) {
        self.metrics
            .config_reloads
            .with_label_values(&["failed"])
            .inc();
        self.metrics.config_refused.set(1);
    }

    pub(crate) fn upstream_error(&self, error: &upstream::Error) {
        self.contact.note_error(error.fault);
        self.metrics
            .upstream_errors
            .with_label_values(&[error.fault.into_str()])
            .inc();
        if self.upstream_warned.take_turn() {
            tracing::warn!(stage = %error.fault, %error, "an exchange with the upstream failed");
        }
    }

    pub(crate) fn too_many_requests(&self, error: &impl std::fmt::Display) {
        self.refused_requests.fetch_add(1, Relaxed);
        if self.reads_warned.take_turn() {
            tracing::warn!(%error, "refused a request");
        }
    }

    /// client-go shows its user no more of a 401 than "Unauthorized".
    pub(crate) fn lacks_token(&self) {
        self.refused_requests.fetch_add(1, Relaxed);
        self.token_warned.call_once(|| {
            tracing::warn!(
                "refused a request that lacks the token from putpatch's kubeconfig: the caller brings credentials of its own, or none. \
                 Leave out its --token or the like, and put those credentials into the kubeconfig that putpatch is given"
            );
        });
    }

    pub(crate) fn handshake_error(&self, error: &std::io::Error) {
        if error.kind() == std::io::ErrorKind::TimedOut {
            tracing::debug!("a caller's TLS handshake timed out");
        }
        // A probe that only opens the port is no fault.
        if error.kind() == std::io::ErrorKind::InvalidData && self.handshake_warned.take_turn() {
            tracing::warn!(%error, "a caller's TLS handshake failed; it must use HTTPS and trust putpatch's ca.crt");
        }
    }

    /// Notes whether the server allowed a caller something. A refusal does not show that the
    /// resource exists.
    pub(crate) fn permission(&self, resource: &Resource, permission: Permission, allowed: bool) {
        let mut ledger = lock(&self.ledger);
        ledger.permission(resource, permission, allowed);
        if permission == Permission::Get && !allowed && ledger.claim_warning(resource) {
            tracing::warn!(
                %resource,
                "the caller may not get this resource, so its writes are not protected; `putpatch report` has the rule to add"
            );
        }
    }

    pub(crate) fn lease_read(&self) {
        self.lease_reads.fetch_add(1, Relaxed);
    }

    pub(crate) fn fields_taken(&self, resource: &Resource, mode: Mode, losses: Vec<Loss>) {
        if let Some(page) = lock(&self.ledger).page(resource, false) {
            let count = losses.len() as u64;
            self.metrics.taken.add(resource, &[mode.into_str()], count);
            page.add_losses(losses);
        }
    }

    /// Counts a write whose caller got an extra watch event, or would have but for its client library.
    pub(crate) fn owed_wake(&self, resource: &Resource, is_woken: bool) {
        if let Some(page) = lock(&self.ledger).page(resource, true) {
            page.totals.woken += u64::from(is_woken);
            page.totals.not_woken += u64::from(!is_woken);
            let outcome = if is_woken { "woken" } else { "client_unsafe" };
            self.metrics.wakes.inc(resource, &[outcome]);
        }
    }

    pub(crate) fn respelled_anyway(&self, resource: &Resource) {
        if let Some(page) = lock(&self.ledger).page(resource, false) {
            page.totals.respelled_anyway += 1;
            self.metrics.respelled_anyway.inc(resource, &[]);
        }
    }
}
