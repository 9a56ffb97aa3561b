//! What tests and benchmarks share: processes, clients, a real cluster and a scripted upstream.

mod client;
mod cluster;
mod generated;
mod objects;
mod proxy;
mod race;
mod relay;
mod scripted;

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub(crate) use client::*;
pub(crate) use cluster::{Cluster, Space, cluster};
pub(crate) use generated::Generated;
pub(crate) use objects::*;
pub(crate) use proxy::*;
pub(crate) use putpatch::kube::api::PROTOBUF;
#[allow(unused_imports, reason = "only a benchmark needs churn")]
pub(crate) use race::{Pace, churn, race};
pub(crate) use relay::Relay;
pub(crate) use rustix::process::Signal;
pub(crate) use scripted::{Answer, Scripted, Seen, answer, reset, stream};

pub(crate) const PATIENCE: Duration = Duration::from_secs(90);
/// The most requests that one write becomes, as `docs/rewriting.md` promises.
pub(crate) const MAX_ATTEMPTS: usize = 10;
pub(crate) const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub(crate) static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// Runs async code from a test, and fails it if that hangs.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async {
        tokio::time::timeout(PATIENCE, work)
            .await
            .expect("timed out")
    })
}

#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "timed out waiting for {what}");
        std::thread::sleep(
            (started.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(100)),
        );
    }
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

pub(crate) fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1000);
    format!("{prefix}{}", NEXT.fetch_add(1, Relaxed))
}

/// A number from the environment, for runs that are longer than CI's.
pub(crate) fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

fn provider() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}

pub(crate) fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

pub(crate) fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A program that `make test` provides.
pub(crate) fn tool(name: &str) -> Command {
    let path = std::env::var_os("PATH").unwrap();
    let mut folders = std::env::var_os("KUBEBUILDER_ASSETS")
        .map(PathBuf::from)
        .into_iter()
        .chain(std::env::split_paths(&path));
    let found = folders.find_map(|folder| Some(folder.join(name)).filter(|file| file.is_file()));
    Command::new(
        found.unwrap_or_else(|| {
            panic!("{name} is missing: run this through make, which sets it up")
        }),
    )
}

pub(crate) fn tool_path(name: &str) -> String {
    tool(name).get_program().to_str().unwrap().to_owned()
}

/// A temporary folder.
pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// On a tmpfs, as an emptyDir in memory is.
    pub(crate) fn in_memory() -> Self {
        Self(tempfile::tempdir_in("/dev/shm").unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Replaces a file in one step, and returns its path.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        let draft = self.path(&unique("draft"));
        std::fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        std::fs::write(&draft, content).unwrap();
        std::fs::rename(draft, &path).unwrap();
        path
    }

    /// Written by a child, so that no other thread's fork can hold the file open while it is run.
    pub(crate) fn script(&self, name: &str, body: &str) -> String {
        let draft = self.write(&unique("script"), format!("#!/bin/sh\n{body}\n"));
        run(Command::new("install").args([&draft, &self.path(name)]), "").expect_success();
        self.path(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }
}

/// A finished command.
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn expect_success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.out, self.err);
        self.out
    }

    /// Asserts a failure with these words on standard error, whatever else it prints.
    #[track_caller]
    pub(crate) fn fails_with_error(&self, words: &str) {
        assert!(
            self.code != Some(0) && self.err.contains(words),
            "wanted {words:?} in: {}",
            self.err
        );
    }

    /// Asserts a failure that prints nothing but a message with these words.
    #[track_caller]
    pub(crate) fn fails_with(&self, words: &[&str]) {
        assert!(
            matches!(self.code, Some(1 | 2)) && self.out.is_empty(),
            "{:?} {}{}",
            self.code,
            self.out,
            self.err
        );
        assert!(
            words.iter().all(|word| self.err.contains(word)),
            "wanted {words:?} in: {}",
            self.err
        );
    }
}

pub(crate) fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let input = input.as_ref().to_vec();
    std::thread::spawn(move || std::io::Write::write_all(&mut stdin, &input));
    let Output {
        status,
        stdout,
        stderr,
    } = child.wait_with_output().unwrap();
    Ran {
        code: status.code(),
        out: String::from_utf8(stdout).unwrap(),
        err: String::from_utf8_lossy(&stderr).into(),
    }
}

/// A child that ends with its test, which then shows the end of its output if it has failed.
pub(crate) struct Process {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        let log = tempfile::Builder::new().append(true).tempfile().unwrap();
        let output = || log.as_file().try_clone().unwrap();
        Self {
            child: command
                .stdin(Stdio::null())
                .stdout(output())
                .stderr(output())
                .spawn()
                .unwrap(),
            log,
        }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap()).into()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal)
            .unwrap();
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub(crate) fn exit_status(&mut self) -> ExitStatus {
        wait_for("the process to exit", || self.child.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "--- output of process {} ---\n{}",
                self.id(),
                &log[log.floor_char_boundary(log.len().saturating_sub(2500))..]
            );
        }
    }
}

/// Each HTTP/1.1 watch takes a descriptor, and the usual soft limit is 1,024.
pub(crate) fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: limit.maximum,
            ..limit
        },
    )
    .ok();
}
