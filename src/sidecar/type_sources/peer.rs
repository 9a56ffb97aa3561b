//! The executable of the process at the other end of a local connection.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::net::TcpStream;
use tokio::sync::OnceCell;

use super::load::{self, Stamp};
use super::sockets::{CallersSockets, LocalConnection};
use crate::kube::go_types::Programs;
use crate::kube::go_types::reader::{self, ReadError};
use crate::sync::lock;

const MAX_EXECUTABLES: usize = 16;

/// One connection.
pub(crate) struct Peer {
    /// Absent unless the caller is on this host.
    local: Option<LocalConnection>,
    /// `None` inside unless the caller is a Go program whose executable has been read.
    programs: OnceCell<Option<Programs>>,
}

/// The types of the executables that have been read.
#[derive(Default)]
pub(super) struct Executables {
    /// `None` for one that is not in Go, or that cannot be read.
    read: Mutex<HashMap<Stamp, Option<Programs>>>,
    /// It is held during a search, so that many new connections do not take a thread each.
    sockets: Arc<tokio::sync::Mutex<CallersSockets>>,
}

impl Peer {
    pub(crate) fn of(socket: &TcpStream) -> Self {
        let caller = socket
            .peer_addr()
            .ok()
            .filter(|caller| caller.ip().to_canonical().is_loopback());
        let addresses = caller.zip(socket.local_addr().ok());
        Self {
            local: addresses.map(|(caller, own)| LocalConnection {
                callers_port: caller.port(),
                own_port: own.port(),
                accepted: Instant::now(),
            }),
            programs: OnceCell::new(),
        }
    }

    /// The types of the caller's own executable. They are looked for once for each connection.
    pub(super) async fn programs(&self, known: &Arc<Executables>) -> Option<Programs> {
        self.programs
            .get_or_init(|| self.find(Arc::clone(known)))
            .await
            .clone()
    }

    /// The same, as far as they have been found.
    pub(crate) fn known_programs(&self) -> Programs {
        self.programs.get().cloned().flatten().unwrap_or_default()
    }

    async fn find(&self, known: Arc<Executables>) -> Option<Programs> {
        let connection = self.local?;
        let mut sockets = Arc::clone(&known.sockets).lock_owned().await;
        let task = tokio::task::spawn_blocking(move || {
            known.of(&sockets.find_process(connection)?.join("exe"))
        });
        task.await.ok()?
    }
}

impl Executables {
    /// Those that have been read so far. None while one is being read, which this does not wait for.
    pub(super) fn all(&self) -> Programs {
        let Ok(known) = self.read.try_lock() else {
            return Programs::default();
        };
        known
            .values()
            .flatten()
            .flat_map(Programs::iter)
            .cloned()
            .collect()
    }

    fn of(&self, executable: &Path) -> Option<Programs> {
        let stamp = Stamp::of(executable)?;
        let mut known = lock(&self.read);
        if known.len() >= MAX_EXECUTABLES {
            known.clear();
        }
        known
            .entry(stamp)
            .or_insert_with(|| read(executable))
            .clone()
    }
}

fn read(executable: &Path) -> Option<Programs> {
    let name = load::program_name(executable);
    match reader::read(&name, &mut File::open(executable).ok()?) {
        Ok(program) => Some([Arc::new(program)].into_iter().collect()),
        Err(ReadError::NoKinds) => Some(Programs::default()),
        Err(ReadError::NotGo) => None,
        Err(error) => {
            tracing::info!(name, %error, "the caller's types are not known");
            None
        }
    }
}
