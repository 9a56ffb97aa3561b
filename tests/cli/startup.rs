//! Whatever stops start-up is named, with its cause.

use crate::support::*;

fn serve(folder: &Folder, flags: &[&str]) -> Ran {
    let mut command = putpatch();
    command.envs([
        ("PUTPATCH_LISTEN", "127.0.0.1:0"),
        ("PUTPATCH_ADMIN_LISTEN", "127.0.0.1:0"),
        ("PUTPATCH_STATE_DIR", &folder.path("state")),
    ]);
    run(command.arg("serve").args(flags), "")
}

fn upstream() -> (Scripted, String) {
    let upstream = Scripted::start(Http::Two, |_| async { answer(200, "{}") });
    let url = format!("https://127.0.0.1:{}", upstream.port);
    (upstream, url)
}

#[test]
fn bad_flags_and_files() {
    let (upstream, url) = upstream();
    let folder = Folder::new();
    let own = format!("127.0.0.1:{}", free_port());
    let busy = url.replace("https://", "");
    let ca = upstream.folder.path("ca.crt");
    let cases: [(&[&str], &[&str]); 9] = [
        (
            &["--config", &folder.write("bad.yaml", "mode: loud\n")],
            &["bad.yaml", "line 1", "observe"],
        ),
        (
            &["--config", &folder.path("absent.yaml")],
            &["absent.yaml", "No such file"],
        ),
        (
            &["--config", &folder.write("latin1.yaml", b"\n# \xe9\n")],
            &["latin1.yaml", "line 2", "UTF-8"],
        ),
        (&["--listen", &busy], &["--listen", &busy, "in use"]),
        (&["--admin-listen", &busy], &["--admin-listen", "in use"]),
        (&["--listen", "0.0.0.0:0"], &["--listen", "--allow-remote"]),
        (
            &["--admin-listen", ":0"],
            &["--admin-listen", "--allow-remote-admin"],
        ),
        (&["--lookup-timeout", "2"], &["--lookup-timeout", "2s"]),
        (
            &["--inspect-bytes", "48m"],
            &["--inspect-bytes", "48M or 48Mi"],
        ),
    ];
    for (flags, words) in cases {
        serve(
            &folder,
            &[&["--upstream", &url, "--upstream-ca", &ca], flags].concat(),
        )
        .fails_with(words);
    }
    serve(
        &folder,
        &[
            "--upstream",
            &url,
            "--upstream-ca",
            &folder.write("ca.txt", "text"),
        ],
    )
    .fails_with(&["ca.txt", "no PEM certificate"]);
    serve(&folder, &["--upstream", "http://127.0.0.1:1"]).fails_with(&["--upstream", "https://"]);
    serve(
        &folder,
        &["--upstream", &format!("https://{own}"), "--listen", &own],
    )
    .fails_with(&["own listener"]);
    serve(&folder, &[]).fails_with(&[".kube/config", "no such file"]);
}

#[test]
fn bad_kubeconfigs() {
    let ((upstream, url), (other, _), folder) = (upstream(), upstream(), Folder::new());
    let good = json!({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}], "users": [{"name": "u", "user": {}}],
        "clusters": [{"name": "k", "cluster": {"server": url, "certificate-authority": upstream.folder.path("ca.crt")}}],
    });
    let chain = upstream.folder.path("ca.crt");
    let user = "/users/0/user";
    let cases: [(Value, &[&str]); 10] = [
        (json!({"/current-context": "DROP"}), &["--context"]),
        (
            json!({"/contexts/0/context/cluster": "x"}),
            &["no cluster named \"x\"", "found: k"],
        ),
        (
            json!({"/clusters/0/cluster/certificate-authority": "gone.crt"}),
            &["gone.crt", "No such file"],
        ),
        (
            json!({"/clusters/0/cluster/certificate-authority-data": "!"}),
            &["certificate-authority-data", "base64"],
        ),
        (
            json!({"/clusters/0/cluster/proxy-url": "ftp://127.0.0.1"}),
            &["proxy-url"],
        ),
        (
            json!({user: {"client-certificate": chain}}),
            &["client key"],
        ),
        (
            json!({user: {"client-certificate": chain, "client-key": other.folder.path("ca.key")}}),
            &["does not belong"],
        ),
        (
            json!({user: {"exec": {"command": "no-such-login", "installHint": "Ask your admin."}}}),
            &["no-such-login", "Ask your admin."],
        ),
        (
            json!({user: {"auth-provider": {"name": "gcp"}}}),
            &["exec plugin"],
        ),
        (json!({user: "hidden-token"}), &["line 1"]),
    ];
    for (changes, words) in cases {
        let ran = serve(
            &folder,
            &[
                "--kubeconfig",
                &folder.write("my.kubeconfig", edited(&good, changes).to_string()),
            ],
        );
        ran.fails_with(&[&["my.kubeconfig"], words].concat());
        assert!(!ran.err.contains("hidden-token"));
    }
    let ran = serve(
        &folder,
        &[
            "--kubeconfig",
            &folder.write(
                "broken",
                "users:\n- name: u\n  user: {token: hidden-token\n",
            ),
        ],
    );
    assert!(
        ran.err.contains("line") && !ran.err.contains("hidden-token"),
        "{}",
        ran.err
    );

    let mine = folder.write("state/kubeconfig", good.to_string());
    serve(&folder, &["--kubeconfig", &mine]).fails_with(&["state/kubeconfig", "will not replace"]);
    assert_eq!(folder.read("state/kubeconfig"), good.to_string());
}

#[test]
fn a_state_folder_that_is_damaged_or_in_use_is_left_alone() {
    let (upstream, url) = upstream();
    let running = upstream.proxy(&[]);
    let flags = [
        "--upstream",
        &url,
        "--upstream-ca",
        &upstream.folder.path("ca.crt"),
    ];
    serve(&running.folder, &flags).fails_with(&["--state-dir", "another putpatch"]);
    let certificate = running.folder.read("state/ca.crt");
    let other_key = upstream.folder.read("ca.key");
    for (key, words) in [
        (None, ["ca.crt", "no ca.key"]),
        (Some("junk"), ["ca.key", "not a PEM"]),
        (Some(&other_key), ["ca.crt", "not the certificate of"]),
    ] {
        let folder = Folder::new();
        folder.write("state/ca.crt", &certificate);
        if let Some(key) = key {
            folder.write("state/ca.key", key);
        }
        serve(&folder, &flags).fails_with(&words);
        assert_eq!(folder.read("state/ca.crt"), certificate);
    }
}

#[test]
fn a_report_without_a_putpatch_says_where_it_looked() {
    let address = format!("127.0.0.1:{}", free_port());
    run(putpatch().args(["report", "--admin", &address]), "")
        .fails_with(&[&address, "Is putpatch running"]);
}

#[test]
fn the_state_folder_is_private_and_anothers_kubeconfig_in_it_is_left_alone() {
    use std::os::unix::fs::PermissionsExt;

    let (upstream, url) = upstream();
    let cluster = json!({"server": url, "certificate-authority": upstream.folder.path("ca.crt")});
    let theirs = json!({"current-context": "c", "clusters": [{"name": "c", "cluster": cluster}], "contexts": [{"name": "c", "context": {"cluster": "c"}}]}).to_string();
    let flags = [
        "--kubeconfig",
        &upstream.folder.write("kubeconfig", &theirs),
    ];

    let running = Proxy::start(&flags);
    for (name, mode) in [
        ("", 0o700),
        ("ca.key", 0o600),
        ("caller.token", 0o600),
        ("kubeconfig", 0o600),
    ] {
        let file = std::fs::metadata(running.folder.path(&format!("state/{name}"))).unwrap();
        assert_eq!(file.permissions().mode() & 0o777, mode, "{name}");
    }

    let folder = Folder::new();
    let file = folder.write("state/kubeconfig", &theirs);
    serve(&folder, &flags).fails_with(&[&file]);
    assert_eq!(folder.read("state/kubeconfig"), theirs);
}

#[test]
fn the_admin_listener_takes_no_write() {
    let proxy = upstream().0.proxy(&[]);
    for method in ["POST", "PUT", "PATCH", "DELETE"] {
        assert_eq!(
            Client::plain(proxy.admin_port)
                .call(method, "/report", "")
                .code,
            405
        );
    }
}

#[test]
fn values_that_do_nothing_are_accepted_and_not_offered() {
    let help = run(putpatch().args(["serve", "-h"]), "").expect_success();
    assert!(
        !help.contains("trace") && help.contains("[possible values: kubefed, rabbitmq, skyhook]"),
        "{help}"
    );
    let proxy = upstream()
        .0
        .proxy(&["--preset=skyhook", "--log-level=trace"]);
    assert_eq!(proxy.admin("/readyz").0, 200);
}
