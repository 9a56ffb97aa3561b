//! The contenders, each as one process with one worker, in front of one upstream.

use std::time::Instant;

use crate::support::*;

pub(crate) struct Peer {
    pub(crate) name: String,
    pub(crate) client: Client,
    /// From the start of the process to its first relayed reply.
    pub(crate) start_up: f64,
    process: Process,
    admin_port: u16,
    _folder: Folder,
}

#[derive(Clone, Copy)]
pub(crate) struct Upstream<'a> {
    pub(crate) port: u16,
    pub(crate) ca: &'a str,
    /// nginx's and haproxy's, in KiB: large for speed, or their defaults for memory.
    pub(crate) buffers: Option<usize>,
}

impl Upstream<'_> {
    pub(crate) fn all(self) -> Vec<Peer> {
        self.start_each(&["putpatch", "kubectl proxy", "nginx", "haproxy"])
    }

    /// These contenders, and then the other builds of putpatch that `make bench EARLIER=FILE:FILE` names.
    pub(crate) fn start_each(self, names: &[&str]) -> Vec<Peer> {
        self.start_each_with(names, &[])
    }

    /// The same, with flags for each putpatch.
    pub(crate) fn start_each_with(self, names: &[&str], flags: &[&str]) -> Vec<Peer> {
        let earlier = std::env::var("EARLIER").unwrap_or_default();
        let names = names.iter().copied().chain(earlier.split_terminator(':'));
        names.map(|name| self.start(name, flags)).collect()
    }

    pub(crate) fn start(self, name: &str, flags: &[&str]) -> Peer {
        let Self {
            port: upstream, ca, ..
        } = self;
        let port = free_port();
        let admin_port = free_port();
        let folder = Folder::new();
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let pem = folder.write("own.pem", own.cert.pem() + &own.signing_key.serialize_pem());
        let url = format!("https://127.0.0.1:{upstream}");
        let listen = format!("127.0.0.1:{port}");
        let is_putpatch = !matches!(name, "nginx" | "haproxy" | "kubectl proxy");
        let mut command = match name {
            "putpatch" => putpatch(),
            earlier if is_putpatch => putpatch_at(earlier),
            _ => tool(name.split(' ').next().unwrap()),
        };
        match name {
            _ if is_putpatch => command
                .args([
                    "serve",
                    "--upstream",
                    &url,
                    "--upstream-ca",
                    ca,
                    "--listen",
                    &listen,
                    "--admin-listen",
                    &format!("127.0.0.1:{admin_port}"),
                    "--state-dir",
                    &folder.path("state"),
                ])
                .args(flags),
            "nginx" => command.args([
                "-e",
                "stderr",
                "-c",
                &folder.write("nginx.conf", self.nginx(&folder, &listen, &pem)),
            ]),
            "haproxy" => command.args([
                "-f",
                &folder.write("haproxy.cfg", self.haproxy(&listen, &pem)),
            ]),
            _ => command.args([
                "proxy",
                "--kubeconfig=/dev/null",
                "--server",
                &url,
                "--certificate-authority",
                ca,
                "--token=operator",
                "--port",
                &port.to_string(),
            ]),
        };
        let started = Instant::now();
        let process = Process::start(&mut command);
        let ca = wait_for(name, || {
            std::net::TcpStream::connect(&listen).ok()?;
            Some(if is_putpatch {
                folder.read("state/ca.crt")
            } else {
                own.cert.pem()
            })
            .filter(|ca| !ca.is_empty())
        });
        let client = if name == "kubectl proxy" {
            Client::plain(port)
        } else {
            Client::new(port, &ca)
        }
        .user("operator");
        assert_eq!(client.get("/version").code, 200, "{name}");
        Peer {
            name: name.to_owned(),
            client,
            start_up: started.elapsed().as_secs_f64() * 1e3,
            process,
            admin_port,
            _folder: folder,
        }
    }

    /// It has no HTTP/2 towards an upstream, and keeps HTTP/1.1 connections alive instead.
    fn nginx(self, folder: &Folder, listen: &str, pem: &str) -> String {
        let Self { port, ca, buffers } = self;
        let home = folder.path("");
        let buffer = buffers
            .map(|size| format!("proxy_buffer_size {size}k; proxy_buffers 8 {size}k;"))
            .unwrap_or_default();
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {home}{kind};"))
            .concat();
        format!(
            "daemon off; master_process off; pid {home}pid; error_log stderr info; events {{ worker_connections 4096; }}
            http {{ access_log off; {paths} keepalive_requests 10000000; keepalive_timeout 1h;
              upstream api {{ server 127.0.0.1:{port}; keepalive 64; keepalive_requests 10000000; keepalive_timeout 1h; }}
              server {{ listen {listen} ssl http2; ssl_certificate {pem}; ssl_certificate_key {pem}; ssl_protocols TLSv1.3;
                location / {{ proxy_pass https://api; proxy_http_version 1.1; proxy_set_header Connection ''; proxy_buffering off; {buffer}
                  proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_name kubernetes; proxy_ssl_trusted_certificate {ca}; proxy_read_timeout 1h; }} }} }}"
        )
    }

    fn haproxy(self, listen: &str, pem: &str) -> String {
        let Self { port, ca, buffers } = self;
        let buffer = buffers
            .map(|size| {
                format!(
                    "tune.bufsize {0}\n tune.h2.max-frame-size {0}\n tune.h2.initial-window-size 1048576",
                    size << 10
                )
            })
            .unwrap_or_default();
        format!(
            "global\n nbthread 1\n maxconn 4096\n {buffer}
            listen api\n mode http\n timeout connect 10s\n timeout client 1h\n timeout server 1h\n http-reuse always
              bind {listen} ssl crt {pem} alpn h2,http/1.1
              server api 127.0.0.1:{port} ssl verify required ca-file {ca} alpn h2\n"
        )
    }
}

impl Peer {
    /// Seconds on a CPU, over all threads.
    pub(crate) fn cpu(&self) -> f64 {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.process.id()))
            .unwrap()
            .flatten();
        let nanos = |thread: std::fs::DirEntry| {
            std::fs::read_to_string(thread.path().join("schedstat"))
                .ok()?
                .split(' ')
                .next()?
                .parse::<f64>()
                .ok()
        };
        threads.filter_map(nanos).sum::<f64>() / 1e9
    }

    /// The sum of those of putpatch's series that `is_wanted` chooses.
    pub(crate) fn count(&self, is_wanted: impl Fn(&str) -> bool) -> u64 {
        let metrics = Client::plain(self.admin_port).get("/metrics").body;
        let lines = str::from_utf8(&metrics).unwrap().lines();
        lines
            .filter(|line| is_wanted(line))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum()
    }

    pub(crate) fn memory(&self) -> f64 {
        mebibytes(&self.process, "VmRSS")
    }
}

/// A line of `/proc/PID/status`.
pub(crate) fn mebibytes(process: &Process, line: &str) -> f64 {
    try_mebibytes(process, line).unwrap()
}

/// `None` once the process has ended.
pub(crate) fn try_mebibytes(process: &Process, line: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).ok()?;
    let found = status.lines().find(|found| found.starts_with(line))?;
    Some(found.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}
