//! Wires the parts together, runs them, and drains them.

mod admin;
mod config_file;
mod listener;
mod memory;
mod options;
mod status;
mod trust;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::client::upstream::{UnusableConfig, Upstream};
use crate::client::upstream_config::UpstreamConfigError;
use crate::files::FileError;
use crate::sidecar::live_config::LiveConfig;
use crate::sidecar::own_credentials::{BearerToken, OwnCredentialsError, PodFolder, StateFolder};
use crate::sidecar::proxy::{
    self, Capacity, Lookups, Proxy, Spellings, UnseenGuards, Wakes, WriteQueue,
};
use crate::sidecar::telemetry::Telemetry;
use crate::sidecar::type_sources::TypeSources;
pub(crate) use config_file::ConfigFile;
pub(crate) use listener::{Address, Endpoint, ListenError};
pub(crate) use memory::container_limit;
pub(crate) use options::Options;
use trust::CallerFiles;

const HOUSEKEEPING: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub(crate) enum StartError {
    #[error(transparent)]
    UpstreamConfig(#[from] UpstreamConfigError),
    #[error(transparent)]
    Upstream(#[from] UnusableConfig),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error(transparent)]
    OwnCredentials(#[from] OwnCredentialsError),
    #[error(transparent)]
    Types(#[from] FileError),
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("cannot set up the metrics: {0}")]
    Metrics(#[from] prometheus::Error),
}

/// A running proxy.
pub(crate) struct App {
    pub(crate) proxy: Arc<Proxy>,
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) admin: SocketAddr,
    server: JoinHandle<()>,
    shutdown_timeout: Duration,
    _state: StateFolder,
}

impl App {
    pub(crate) fn start(options: Options) -> Result<Self, StartError> {
        let upstream_config = options.upstream.resolve()?;
        let listen = options.listen.bind()?;
        let admin = options.admin.bind()?;
        upstream_config.check_is_not(listen.address)?;
        upstream_config.check_is_not(admin.address)?;
        let upstream = Upstream::new(&upstream_config, options.timeouts)?;
        let files = CallerFiles::open(&options, &upstream_config, listen.reachable())?;
        let proxy = Arc::new(assemble(&options, upstream, files.token)?);

        let server = tokio::spawn(proxy::serve(
            Arc::clone(&proxy),
            listen.listener,
            files.authority.acceptor()?,
            options.timeouts.connect,
            options.header_timeout,
        ));
        let admin_address = admin.reachable();
        tokio::spawn(serve_admin(Arc::clone(&proxy), admin.listener));
        tokio::spawn(Arc::clone(&proxy.lookups.copies).copy_in_background());
        tokio::spawn(proxy::judge_writes(Arc::clone(&proxy)));
        tokio::spawn(keep_house(Arc::clone(&proxy), files.pod));
        if let Some(file) = options.config_file {
            tokio::spawn(file.follow(Arc::clone(&proxy)));
        }
        tracing::info!(
                    listen = %listen.address,
                    admin = %admin.address,
                    upstream = %proxy.upstream.server(),
                    mode = %proxy.config.in_force().mode,
                    max_reads = options.max_reads,
        ca = %files.state.folder.join("ca.crt").display(),
                    kubeconfig = files.kubeconfig.as_ref().and_then(|file| file.to_str()),
                    "putpatch is listening"
                );
        status::warn_of_unused_types(&proxy.config.in_force());

        Ok(Self {
            proxy,
            kubeconfig: files.kubeconfig,
            admin: admin_address,
            server,
            shutdown_timeout: options.shutdown_timeout,
            _state: files.state,
        })
    }

    /// Ends the watches, and waits for the other requests until the deadline.
    pub(crate) async fn stop(self) {
        self.proxy.stopping.cancel();
        if tokio::time::timeout(self.shutdown_timeout, self.server)
            .await
            .is_err()
        {
            tracing::warn!(
                requests = self.proxy.in_flight.len(),
                "the shutdown deadline has passed; leaving requests unfinished"
            );
        }
    }
}

fn assemble(
    options: &Options,
    upstream: Upstream,
    token: Option<BearerToken>,
) -> Result<Proxy, StartError> {
    let may_change = options.config_file.is_some();
    let config = Arc::new(LiveConfig::new(
        options.config.clone(),
        options.mode,
        may_change,
    ));
    let telemetry = Arc::new(Telemetry::new(Arc::clone(&config))?);
    let upstream = Arc::new(upstream);
    let lookups = Lookups::new(
        Arc::clone(&upstream),
        Arc::clone(&telemetry),
        options.inspect_bytes,
        options.cache_bytes,
    );
    let capacity = Capacity::new(options.max_reads);
    Ok(Proxy {
        config,
        upstream,
        lookups,
        wakes: Arc::new(Wakes::new(Arc::clone(&telemetry), capacity.clone())),
        telemetry,
        token,
        unseen: UnseenGuards::default(),
        spellings: Spellings::default(),
        throttle: proxy::ThrottleClock::default(),
        sight: proxy::Sight::default(),
        writes: WriteQueue::default(),
        capacity,
        types: TypeSources::open(&options.types)?,
        lookup_timeout: options.lookup_timeout,
        stopping: CancellationToken::new(),
        in_flight: TaskTracker::new(),
    })
}

async fn serve_admin(proxy: Arc<Proxy>, listener: TcpListener) {
    loop {
        let socket = proxy::accept(&listener).await;
        tokio::spawn(admin::connection(socket, Arc::clone(&proxy)));
    }
}

async fn keep_house(proxy: Arc<Proxy>, pod: Option<PodFolder>) {
    let mut lack = status::Lack::default();
    loop {
        tokio::time::sleep(HOUSEKEEPING).await;
        lack.follow(&proxy).await;
        proxy.lookups.drop_expired();
        proxy.wakes.drop_expired();
        proxy.telemetry.keep_house();
        proxy.spellings.drop_expired();
        memory::give_back();
        if let Some(Err(error)) = pod.as_ref().map(PodFolder::refresh) {
            tracing::warn!(%error, "keeping the service-account folder as it is");
        }
    }
}
