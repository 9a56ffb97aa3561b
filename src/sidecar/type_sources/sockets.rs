//! Which process is at the other end of a local connection, by `/proc`.
//!
//! A search takes as long as the callers have sockets. So one search places every connection that is
//! open by then, and a flood of new ones needs only a few.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::load;

/// A connection from this host.
#[derive(Clone, Copy)]
pub(super) struct LocalConnection {
    pub(super) callers_port: u16,
    pub(super) own_port: u16,
    pub(super) accepted: Instant,
}

/// The callers' ends of one listener's connections, as the last search has found them.
#[derive(Default)]
pub(super) struct CallersSockets {
    /// When that search began. A connection that was accepted later may have the port of an earlier one.
    searched: Option<Instant>,
    /// Each socket's inode, by its port.
    inodes: HashMap<u16, u64>,
    /// Each inode's process. `None` if it is hidden, as another user's is.
    owners: HashMap<u64, Option<Arc<Path>>>,
    /// The process that was found last, which is looked at first.
    last_found: Option<Arc<Path>>,
}

impl CallersSockets {
    /// The folder in `/proc` of the process that has made this connection.
    pub(super) fn find_process(&mut self, connection: LocalConnection) -> Option<Arc<Path>> {
        // The table is not read in one step, so a search can miss a row while others come and go.
        let is_placed = self.searched > Some(connection.accepted)
            && self.inodes.contains_key(&connection.callers_port);
        if !is_placed {
            self.search(connection.own_port);
        }
        self.owners
            .get(self.inodes.get(&connection.callers_port)?)?
            .clone()
    }

    fn search(&mut self, own_port: u16) {
        self.searched = Some(Instant::now());
        self.inodes = sockets_connected_to(own_port);
        let mut earlier = std::mem::take(&mut self.owners);
        let mut new = HashMap::new();
        for &inode in self.inodes.values() {
            let owner = earlier.remove(&inode);
            if owner.is_none() {
                new.insert(PathBuf::from(format!("socket:[{inode}]")), inode);
            }
            self.owners.insert(inode, owner.flatten());
        }
        self.find_owners(new);
    }

    /// Goes through the processes until it has met all of these inodes. Each stands under the name
    /// that a descriptor's link has for it.
    fn find_owners(&mut self, mut new: HashMap<PathBuf, u64>) {
        let likely = self.last_found.clone();
        for process in likely.into_iter().chain(load::processes().map(Arc::from)) {
            for file in open_files(&process) {
                if let Some(inode) = new.remove(&file) {
                    self.owners.insert(inode, Some(Arc::clone(&process)));
                    self.last_found = Some(Arc::clone(&process));
                }
                if new.is_empty() {
                    return;
                }
            }
        }
    }
}

/// What a process has open, from its highest descriptor down. A new socket most often has the highest.
fn open_files(process: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(process.join("fd")).into_iter().flatten();
    let descriptors: Vec<_> = entries.flatten().collect();
    descriptors
        .into_iter()
        .rev()
        .flat_map(|descriptor| descriptor.path().read_link())
}

/// The inodes of the sockets that are connected to this port, each by its own port: see
/// <https://www.kernel.org/doc/html/v6.6/networking/proc_net_tcp.html>.
fn sockets_connected_to(port: u16) -> HashMap<u16, u64> {
    const ESTABLISHED: &str = "01";
    let port = format!(":{port:04X}");
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .flat_map(File::open);
    let rows = tables.flat_map(|table| BufReader::new(table).lines().map_while(Result::ok));
    let sockets = rows.filter_map(|row| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, from, to, ESTABLISHED, _, _, _, _, _, inode, ..] if to.ends_with(&port) => {
            let callers_port = u16::from_str_radix(from.split_once(':')?.1, 16).ok()?;
            Some((callers_port, inode.parse().ok()?))
        }
        _ => None,
    });
    sockets.collect()
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use std::net::{TcpListener, TcpStream};
    use std::os::fd::OwnedFd;
    use std::process::Command;

    use super::*;

    fn connect(listener: &TcpListener) -> (LocalConnection, TcpStream) {
        let own = listener.local_addr().unwrap();
        let socket = TcpStream::connect(own).unwrap();
        let connection = LocalConnection {
            callers_port: socket.local_addr().unwrap().port(),
            own_port: own.port(),
            accepted: Instant::now(),
        };
        (connection, socket)
    }

    fn folder_of(process: u32) -> Option<Arc<Path>> {
        Some(PathBuf::from(format!("/proc/{process}")).into())
    }

    #[test]
    fn one_search_places_every_open_connection_with_its_own_process() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (theirs, socket) = connect(&listener);
        // It ends when the listener does.
        let child = Command::new("cat").stdin(OwnedFd::from(socket)).spawn();
        let mut child = child.unwrap();
        let mine = [0; 20].map(|_| connect(&listener));

        let mut sockets = CallersSockets::default();
        assert_eq!(sockets.find_process(theirs), folder_of(child.id()));
        let searched = sockets.searched;
        for (connection, _) in &mine {
            let found = sockets.find_process(*connection);
            assert_eq!(found, folder_of(std::process::id()));
        }
        assert_eq!(sockets.searched, searched);
        child.kill().unwrap();
        child.wait().unwrap();
    }

    #[test]
    fn a_later_connection_does_not_inherit_the_process_of_its_port() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let searched = Some(Instant::now());
        let (connection, _socket) = connect(&listener);
        let mut sockets = CallersSockets {
            searched,
            inodes: [(connection.callers_port, 0)].into(),
            owners: [(0, folder_of(0))].into(),
            last_found: None,
        };
        let found = sockets.find_process(connection);
        assert_eq!(found, folder_of(std::process::id()));
    }
}
