//! The binary under test.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::process::Command;

use super::{Client, Cluster, Folder, Process, Signal, Value, wait_for, yaml};

/// The binary, in an environment that says nothing about any cluster.
pub(crate) fn putpatch() -> Command {
    match std::env::var_os("STATIC_PUTPATCH") {
        Some(as_in_the_image) => putpatch_at(as_in_the_image),
        None => putpatch_at(env!("CARGO_BIN_EXE_putpatch")),
    }
}

/// The same for another build.
pub(crate) fn putpatch_at(executable: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(executable);
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", "/nonexistent");
    // On a busy machine a lookup can be slow, which would turn the write under test into a
    // forwarded one.
    command.env("PUTPATCH_LOOKUP_TIMEOUT", "30s");
    command
}

/// `putpatch serve` on free ports.
pub(crate) struct Proxy {
    pub(crate) process: Process,
    pub(crate) folder: Folder,
    /// With the generated token if there is one, and else as the user `operator`.
    pub(crate) client: Client,
    pub(crate) admin_port: u16,
    command: Command,
}

impl Proxy {
    pub(crate) fn start(flags: &[&str]) -> Self {
        Self::with_env(flags, &[])
    }

    pub(crate) fn with_env(flags: &[&str], variables: &[(&str, &str)]) -> Self {
        Self::in_folder(Folder::new(), flags, variables)
    }

    /// The state folder is `state` in this one.
    pub(crate) fn in_folder(folder: Folder, flags: &[&str], variables: &[(&str, &str)]) -> Self {
        let mut command = putpatch();
        command
            .arg("serve")
            .args(flags)
            .args(["--state-dir", &folder.path("state")])
            .envs(variables.iter().copied());
        command.envs([
            ("PUTPATCH_LISTEN", "127.0.0.1:0"),
            ("PUTPATCH_ADMIN_LISTEN", "127.0.0.1:0"),
        ]);
        let (process, port, admin_port) = launch(&mut command);
        let kubeconfig = yaml(&folder.read("state/kubeconfig"))
            .pop()
            .unwrap_or_default();
        let mut client = Client::new(port, &folder.read("state/ca.crt")).user("operator");
        if let Some(token) = kubeconfig["users"][0]["user"]["token"].as_str() {
            client = client.with("authorization", &format!("Bearer {token}"));
        }
        Self {
            process,
            folder,
            client,
            admin_port,
            command,
        }
    }

    pub(crate) fn kill_and_restart(&mut self) {
        self.process.signal(Signal::KILL);
        self.process.exit_status();
        self.command
            .env("PUTPATCH_LISTEN", format!("127.0.0.1:{}", self.client.port));
        (self.process, _, self.admin_port) = launch(&mut self.command);
    }

    pub(crate) fn kubeconfig(&self) -> String {
        self.folder.path("state/kubeconfig")
    }

    pub(crate) fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.client.port)
    }

    /// A file with this proxy's CA and the cluster's.
    pub(crate) fn bundle_with(&self, cluster: &Cluster) -> String {
        let theirs = std::fs::read_to_string(cluster.ca_file()).unwrap();
        self.folder
            .write("bundle.crt", self.folder.read("state/ca.crt") + &theirs)
    }

    /// Log lines are written by another thread, a moment after their event.
    #[track_caller]
    pub(crate) fn wait_for_log(&self, text: &str) -> String {
        wait_for(text, || {
            Some(self.process.log()).filter(|log| log.contains(text))
        })
    }

    /// The status code and body of an admin page.
    pub(crate) fn admin(&self, path: &str) -> (u16, String) {
        let mut socket = std::net::TcpStream::connect(("127.0.0.1", self.admin_port)).unwrap();
        let mut text = String::new();
        socket
            .write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())
            .unwrap();
        socket.read_to_string(&mut text).unwrap();
        (
            text[9..12].parse().unwrap(),
            text.split_once("\r\n\r\n").unwrap().1.to_owned(),
        )
    }

    /// The sum of the series of `putpatch_NAME` that have these labels, given as `a=b c=d`.
    ///
    /// A counter has no series until it is touched, so the name and labels are checked against the
    /// manual, which another test keeps in step with the code.
    #[track_caller]
    pub(crate) fn metric(&self, name: &str, labels: &str) -> u64 {
        let name = format!("putpatch_{name}");
        let mut manual = include_str!("../../docs/metrics.md").lines();
        let row = manual.find(|row| row.starts_with(&format!("| `{name}` |")));
        let row = row.unwrap_or_else(|| panic!("there is no metric {name}"));
        let known_labels: Vec<_> = row
            .split('|')
            .nth(3)
            .unwrap()
            .split(',')
            .map(str::trim)
            .collect();

        let mut wanted = Vec::new();
        for label in labels.split_whitespace() {
            let (key, value) = label.split_once('=').unwrap();
            assert!(known_labels.contains(&key), "{name} has no label {key}");
            wanted.push(format!("{key}=\"{value}\""));
        }
        self.admin("/metrics")
            .1
            .lines()
            .filter(|line| line.split(['{', ' ']).next() == Some(&name))
            .filter(|line| wanted.iter().all(|label| line.contains(label)))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum()
    }

    pub(crate) fn report(&self, format: &str) -> String {
        super::run(
            putpatch().args([
                "report",
                "--admin",
                &format!("http://127.0.0.1:{}", self.admin_port),
                "-o",
                format,
                "--verbose",
            ]),
            "",
        )
        .expect_success()
    }

    /// The report as it is printed without any flag.
    pub(crate) fn brief_report(&self) -> String {
        let admin = format!("--admin=127.0.0.1:{}", self.admin_port);
        super::run(putpatch().args(["report", &admin]), "").expect_success()
    }

    pub(crate) fn report_on(&self, resource: &str) -> Value {
        let report: Value = serde_json::from_str(&self.report("json")).unwrap();
        report["resources"]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["resource"] == resource)
            .unwrap()
            .clone()
    }
}

fn launch(command: &mut Command) -> (Process, u16, u16) {
    let mut process = Process::start(command);
    let (port, admin_port) = wait_for("putpatch to listen", || {
        assert!(process.is_running(), "putpatch exited");
        let log = process.log();
        let line = log
            .split_inclusive('\n')
            .find(|line| line.contains("is listening") && line.ends_with('\n'))?
            .replace("\":\"", "=");
        let port = |key: &str| {
            line.split_once(&format!("{key}=127.0.0.1:"))?
                .1
                .split([' ', '"'])
                .next()?
                .parse()
                .ok()
        };
        port("listen").zip(port("admin"))
    });
    (process, port, admin_port)
}
