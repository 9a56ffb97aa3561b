//! `putpatch run`.

use std::process::Command;

use crate::support::*;

fn wrap(scratch: &Folder, command: &[&str]) -> Command {
    let mut run = putpatch();
    run.env("KUBECONFIG", cluster().kubeconfig("operator"))
        .env("TMPDIR", scratch.path(""))
        .env("HOME", scratch.path(""));
    // In a pod, too, a kubeconfig comes first for kubectl.
    run.env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", free_port().to_string());
    run.args(["run", "--"]).args(command);
    run
}

fn is_empty(scratch: &Folder) -> bool {
    std::fs::read_dir(scratch.path("")).unwrap().count() == 0
}

#[test]
fn kubectl_replace_is_rewritten_and_nothing_is_left_behind() {
    let scratch = Folder::new();
    let (path, stored) = cluster().space().widget(json!({"image": "a"}), &[]);
    let kubectl = tool_path("kubectl");
    let command = [
        &kubectl,
        "--cache-dir",
        &cluster().file("cache"),
        "replace",
        "-f",
        "-",
    ];
    let ran = run(
        &mut wrap(&scratch, &command),
        with_finalizers(&stored, &[MINE]).to_string(),
    );
    let told: Vec<_> = ran
        .err
        .lines()
        .filter(|line| !line.contains("no OpenAPI v3 schema"))
        .collect();
    assert_eq!(
        told,
        ["putpatch: rewrote 1 of 1 PUT to widgets.legacy.test: 1 patch (finalizers)"]
    );
    assert!(
        ran.expect_success().ends_with(" replaced\n")
            && cluster().writes(&path) == ["patch 200"]
            && is_empty(&scratch)
    );
}

#[test]
fn the_exit_status_is_the_commands() {
    let scratch = Folder::new();
    for (command, wanted) in [
        (&["sh", "-c", "exit 7"][..], 7),
        (&["sh", "-c", "kill -KILL $$"], 137),
        (&["no-such-program"], 127),
    ] {
        assert_eq!(
            run(&mut wrap(&scratch, command), "").code,
            Some(wanted),
            "{command:?}"
        );
    }
    assert!(is_empty(&scratch));
}

#[test]
fn signals_are_passed_on() {
    for (signal, name) in [
        (Signal::TERM, "TERM"),
        (Signal::INT, "INT"),
        (Signal::HUP, "HUP"),
    ] {
        let scratch = Folder::new();
        let script =
            format!("trap 'exit 42' {name}; echo ready; for n in $(seq 900); do sleep 0.1; done");
        let mut process = Process::start(&mut wrap(&scratch, &["sh", "-c", &script]));
        wait_until("the command", || process.log().contains("ready"));
        process.signal(signal);
        assert!(
            process.exit_status().code() == Some(42) && is_empty(&scratch),
            "{name}"
        );
    }
}

#[test]
fn the_command_has_the_terminal_and_gets_ctrl_c_once() {
    let folder = Folder::new();
    let body = "trap 'echo interrupted >>seen' INT; [ -t 0 ] && [ -t 1 ] && echo terminal >seen; until read -r line; do :; done; echo \"$line\" >>seen";
    let line = format!(
        "exec {} run --kubeconfig {} -- {}",
        env!("CARGO_BIN_EXE_putpatch"),
        cluster().kubeconfig("operator"),
        folder.script("command", body)
    );
    let mut script = tool("script");
    script
        .args(["--quiet", "--return", "--command", &line, "/dev/null"])
        .current_dir(folder.path(""));
    let mut terminal = script
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    for (after, keys) in [("terminal", "\x03"), ("interrupted", "typed\n")] {
        wait_until(after, || folder.read("seen").contains(after));
        std::io::Write::write_all(terminal.stdin.as_mut().unwrap(), keys.as_bytes()).unwrap();
    }
    wait_until("the input", || folder.read("seen").contains("typed"));
    assert!(terminal.wait().unwrap().success());
    assert_eq!(folder.read("seen"), "terminal\ninterrupted\ntyped\n");
}

#[test]
fn the_command_finds_the_admin_listener_and_its_own_context() {
    let scratch = Folder::new();
    let script = format!(
        "{} --context test get widgets && {} report",
        tool_path("kubectl"),
        env!("CARGO_BIN_EXE_putpatch"),
    );
    let ran = run(&mut wrap(&scratch, &["sh", "-c", &script]), "");
    assert!(!ran.err.contains("sent no request") && ran.expect_success().contains("No PUT"));
    assert!(
        run(&mut wrap(&scratch, &["true"]), "")
            .err
            .contains("sent no request")
    );
}

#[test]
fn a_caller_with_another_token_is_told_the_cause_once() {
    let script = "kubectl --token other get ns; kubectl --token other get ns";
    let ran = run(&mut wrap(&Folder::new(), &["sh", "-c", script]), "");
    assert_eq!(
        ran.err.matches("Leave out its --token").count(),
        1,
        "{}",
        ran.err
    );
}
