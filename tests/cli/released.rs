//! What released versions have stored still opens.

use crate::support::*;

fn released(name: &str) -> String {
    std::fs::read_to_string(project("tests/data/released/v1").join(name)).unwrap()
}

#[test]
fn a_state_folder_keeps_its_ca_and_token() {
    let upstream = Scripted::start(Http::Two, |_| async { answer(200, "{}") });
    let folder = Folder::new();
    for name in [
        "state/ca.crt",
        "state/ca.key",
        "state/caller.token",
        "state/kubeconfig",
    ] {
        folder.write(name, released(name));
    }
    let cluster = json!({
        "server": format!("https://127.0.0.1:{}", upstream.port),
        "certificate-authority": upstream.folder.path("ca.crt"),
    });
    let kubeconfig = json!({
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": cluster}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "namespace": "team"}}],
    });
    let kubeconfig = folder.write("upstream", kubeconfig.to_string());
    let proxy = Proxy::in_folder(folder, &["--kubeconfig", &kubeconfig], &[]);

    let old_caller = Client::new(proxy.client.port, &released("state/ca.crt"))
        .user(&released("state/caller.token"));
    old_caller.get("/version").expect_success();
    let server = format!("https://127.0.0.1:{}", proxy.client.port);
    assert_eq!(
        yaml(&proxy.folder.read("state/kubeconfig"))[0],
        edited(
            &yaml(&released("state/kubeconfig"))[0],
            json!({"/clusters/0/cluster/server": server})
        ),
    );
}

#[test]
fn a_config_file_and_the_sidecars_copy_of_it_keep_every_value() {
    let upstream = Scripted::start(Http::Two, |_| async { answer(200, "{}") });
    let injected = yaml(&released("injected.yaml")).remove(0);
    let variables = injected
        .pointer("/spec/template/spec/initContainers/0/env")
        .unwrap();
    let shipped = variables.as_array().unwrap().last().unwrap()["value"]
        .as_str()
        .unwrap();
    let file = released("config.yaml");
    for text in [&file, shipped] {
        let report = upstream.proxy(&["--config-text", text]).report("json");
        let running = &yaml(&report)[0]["config"];
        // These are two names for one level.
        let wanted = yaml(&file.replace("rebase: finalizers", "rebase: auto")).remove(0);
        for (key, value) in wanted.as_object().unwrap() {
            assert_eq!(&running[key], value, "{key}");
        }
    }
}

#[test]
fn an_injection_can_be_undone_and_replaced() {
    let original = released("original.yaml");
    for injected in [released("injected.yaml"), released("../v2/injected.yaml")] {
        let removed = run(putpatch().args(["inject", "--remove"]), &injected);
        assert_eq!(removed.expect_success(), original);

        let [again, afresh] = [&injected, &original].map(|input| {
            run(putpatch().args(["inject", "--image", "new"]), input).expect_success()
        });
        assert_eq!(yaml(&again), yaml(&afresh));
    }
}

#[test]
fn saved_types_open_whole() {
    let file = project("tests/data/released/v2/types.json");
    let saved_again = run(putpatch().arg("types").arg(file), "").expect_success();
    assert_eq!(yaml(&saved_again), yaml(&released("../v2/types.json")));
}
