//! The executable of the process at the other end of a local connection.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::net::TcpStream;
use tokio::sync::OnceCell;

use super::load::{self, Stamp};
use crate::kube::go_types::Programs;
use crate::kube::go_types::reader::{self, ReadError};
use crate::sync::lock;

const MAX_EXECUTABLES: usize = 16;

/// One connection.
pub(crate) struct Peer {
    /// The caller's port and the proxy's. Absent unless the caller is on this host.
    ports: Option<(u16, u16)>,
    /// `None` inside unless the caller is a Go program whose executable has been read.
    programs: OnceCell<Option<Programs>>,
}

/// The types of the executables that have been read.
#[derive(Default)]
pub(super) struct Executables {
    /// `None` for one that is not in Go, or that cannot be read.
    read: Mutex<HashMap<Stamp, Option<Programs>>>,
    /// The process that was found last, which is looked at first. It is held during a search, so that
    /// many new connections do not take a thread each.
    last_found: Arc<tokio::sync::Mutex<Option<PathBuf>>>,
}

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
        let ports = self.ports?;
        let mut last_found = Arc::clone(&known.last_found).lock_owned().await;
        let task = tokio::task::spawn_blocking(move || {
            let process = process_with(ports, last_found.clone())?;
            known.of(&last_found.insert(process).join("exe"))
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

/// The process that has the caller's end of the connection with these ports.
fn process_with(ports: (u16, u16), likely: Option<PathBuf>) -> Option<PathBuf> {
    let socket = PathBuf::from(format!("socket:[{}]", socket_inode(ports)?));
    likely
        .into_iter()
        .chain(load::processes())
        .find(|process| has_open(process, &socket))
}

/// A new socket most often has the highest descriptor, so a process with thousands is not read through.
fn has_open(process: &Path, socket: &Path) -> bool {
    let descriptors: Vec<_> = std::fs::read_dir(process.join("fd"))
        .into_iter()
        .flatten()
        .flatten()
        .collect();
    let mut links = descriptors
        .iter()
        .rev()
        .flat_map(|descriptor| descriptor.path().read_link());
    links.any(|link| link == socket)
}

/// The inode of the caller's socket: see
/// <https://www.kernel.org/doc/html/v6.6/networking/proc_net_tcp.html>.
fn socket_inode((caller, own): (u16, u16)) -> Option<String> {
    const ESTABLISHED: &str = "01";
    let [caller, own] = [caller, own].map(|port| format!(":{port:04X}"));
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .flat_map(File::open);
    let rows = tables.flat_map(|table| BufReader::new(table).lines().map_while(Result::ok));
    rows.filter(|row| row.contains(&caller)).find_map(|row| {
        match row.split_whitespace().collect::<Vec<_>>()[..] {
            [_, from, to, ESTABLISHED, _, _, _, _, _, inode, ..]
                if from.ends_with(&caller) && to.ends_with(&own) =>
            {
                Some(inode.to_owned())
            }
            _ => None,
        }
    })
}
