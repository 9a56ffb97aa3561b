//! The executable of the process at the other end of a local connection.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::net::TcpStream;
use tokio::sync::OnceCell;

use super::load::{self, Stamp};
use crate::go_types::Programs;
use crate::sync::lock;

const MAX_EXECUTABLES: usize = 16;

/// One connection.
pub(crate) struct Peer {
    /// The caller's port and the proxy's. Absent unless the caller is on this host.
    ports: Option<(u16, u16)>,
    programs: OnceCell<Programs>,
}

/// The types of the executables that have been read.
#[derive(Default)]
pub(super) struct Executables(Mutex<HashMap<Stamp, Programs>>);

impl Peer {
    pub(crate) fn of(socket: &TcpStream) -> Self {
        let caller = socket
            .peer_addr()
            .ok()
            .filter(|caller| caller.ip().to_canonical().is_loopback());
        let addresses = caller.zip(socket.local_addr().ok());
        Self {
            ports: addresses.map(|(caller, own)| (caller.port(), own.port())),
            programs: OnceCell::new(),
        }
    }

    /// The caller's types. They are looked for once for each connection.
    pub(super) async fn programs(&self, known: &Arc<Executables>) -> Programs {
        self.programs
            .get_or_init(|| self.find(Arc::clone(known)))
            .await
            .clone()
    }

    async fn find(&self, known: Arc<Executables>) -> Programs {
        let ports = self.ports;
        let task = tokio::task::spawn_blocking(move || known.of(executable(ports?)?));
        task.await.ok().flatten().unwrap_or_default()
    }
}

impl Executables {
    /// Those that have been read so far. None while one is being read, which this does not wait for.
    pub(super) fn all(&self) -> Programs {
        let Ok(known) = self.0.try_lock() else {
            return Programs::default();
        };
        known.values().flat_map(Programs::iter).cloned().collect()
    }
    fn of(&self, executable: PathBuf) -> Option<Programs> {
        let stamp = Stamp::of(&executable)?;
        let mut known = lock(&self.0);
        if known.len() >= MAX_EXECUTABLES {
            known.clear();
        }
        Some(
            known
                .entry(stamp)
                .or_insert_with(|| read(&executable))
                .clone(),
        )
    }
}

fn read(executable: &Path) -> Programs {
    match load::file(executable) {
        Ok(programs) => programs.into_iter().map(Arc::new).collect(),
        Err(error) => {
            tracing::info!(%error, "the caller's types are not known");
            Programs::default()
        }
    }
}

/// The executable of the process that has the caller's end of the connection with these ports.
fn executable(ports: (u16, u16)) -> Option<PathBuf> {
    let socket = PathBuf::from(format!("socket:[{}]", socket_inode(ports)?));
    let process = load::processes().find(|process| has_open(process, &socket))?;
    Some(process.join("exe"))
}

fn has_open(process: &Path, socket: &Path) -> bool {
    let mut descriptors = std::fs::read_dir(process.join("fd"))
        .into_iter()
        .flatten()
        .flatten();
    descriptors.any(|descriptor| {
        descriptor
            .path()
            .read_link()
            .is_ok_and(|link| link == socket)
    })
}

fn has_port(address: &str, port: u16) -> bool {
    address.ends_with(&format!(":{port:04X}"))
}

/// The inode of the caller's socket: see
/// <https://www.kernel.org/doc/html/v6.6/networking/proc_net_tcp.html>.
fn socket_inode((caller, own): (u16, u16)) -> Option<String> {
    const ESTABLISHED: &str = "01";

    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    let mut rows = tables.iter().flatten().flat_map(|table| table.lines());
    rows.find_map(|row| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, from, to, ESTABLISHED, _, _, _, _, _, inode, ..]
            if has_port(from, caller) && has_port(to, own) =>
        {
            Some(inode.to_owned())
        }
        _ => None,
    })
}
