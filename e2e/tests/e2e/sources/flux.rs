//! Flux sources. source-controller cannot run here: the tests stand in for it, and write its status and its artifact.

use serde_json::{Value, json};
use tranche_e2e::{FileServer, Scenario, Served, charts, eventually, manifests::*};

use super::{all_at_once, policy_says};

fn repository(fleet: &Scenario) -> FileServer {
    let mut crd = schemaless_crd("source.toolkit.fluxcd.io/v1", "GitRepository", "Namespaced");
    (crd["metadata"]["name"], crd["spec"]["names"]["plural"]) =
        (json!("gitrepositories.source.toolkit.fluxcd.io"), json!("gitrepositories"));
    fleet.hub.apply(&[crd]);
    let source =
        json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "platform"}});
    eventually(|| {
        Some(fleet.hub.try_apply(&source)).filter(|ran| ran.code == Some(0)).ok_or("it is not served".into())
    });
    FileServer::start()
}

fn commit(fleet: &Scenario, storage: &FileServer, id: &str, files: &[(String, String)]) {
    let (archive, path) = (charts::archive(files), format!("gitrepository/{}/platform/{id}.tar.gz", fleet.name));
    let artifact = json!({"path": path, "url": format!("{}/{path}", storage.url), "revision": format!("main@sha1:{id}"), "digest": charts::sha256(&archive)});
    storage.put(&format!("/{path}"), Served::File(archive));
    let patch = json!({"status": {"artifact": artifact}}).to_string();
    fleet
        .hub
        .kubectl_with(&["patch", "gitrepository/platform", "--subresource=status", "--type=merge", "-p", &patch], "")
        .ok();
}

fn source(path: &str) -> Value {
    json!({"sourceRef": {"kind": "GitRepository", "name": "platform", "path": path}})
}

#[test]
fn a_commit_is_a_revision_if_it_changes_a_chart_a_kustomization_or_a_folder() {
    let fleet = Scenario::with_members("flux-source", 1);
    let storage = repository(&fleet);
    let files = |version: &str, kustomization: &str, note: &str| {
        let others = [
            ("README.md", note.to_owned()),
            ("base/kustomization.yaml", "resources: [map.yaml]".into()),
            ("base/map.yaml", config_map("built", "$(cluster.name)").to_string()),
            ("overlays/prod/kustomization.yaml", kustomization.into()),
            ("plain/deep/map.yml", config_map("plain", "1").to_string()),
            ("plain/.hidden.yaml", "a: b".into()),
        ];
        [charts::web_files("charts/web", version, &[]), others.map(|(path, text)| (path.to_owned(), text)).into()]
            .concat()
    };
    let policy = charts::policy("web", fleet.name, json!({"chart": source("./charts/web")}));
    fleet.hub.apply(&[
        with_spec(policy, json!({"manifestsFrom": [source("overlays/prod/"), source("plain")]})),
        all_at_once("web"),
    ]);
    policy_says(&fleet, "Ready", "SourceUnavailable", "GitRepository platform: it has no artifact yet");

    // Its three sources are fetched one by one, and settling makes one revision of them.
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"settle": "3s"}}}));
    let overlay = "{resources: [../../base], namePrefix: prod-}";
    commit(&fleet, &storage, "a1", &files("1.0.0", overlay, "one"));
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(fleet.spoke(1).get("configmaps/prod-built")["data"]["value"], "spoke1");
    assert!(fleet.spoke(1).has("configmaps/plain"));

    commit(&fleet, &storage, "b2", &files("1.0.0", overlay, "two"));
    fleet.wait_for_status("web", |status| {
        status["inputs"][0]["sources"][2]["version"] == "main@sha1:b2" && status["revision"] == 1
    });
    commit(&fleet, &storage, "c3", &files("1.1.0", overlay, "two"));
    crate::says(&fleet.wait_for("web", 2, "Succeeded")["history"][0]["cause"], "web 1.0.0 to 1.1.0");

    let remote = format!("resources: [{}/map.yaml]", storage.url);
    commit(&fleet, &storage, "d4", &files("1.1.0", &remote, "two"));
    policy_says(&fleet, "SourcesReady", "SourceUnavailable", "Remote bases are not fetched");
    assert!(
        storage.requests().iter().all(|(path, _)| path != "/map.yaml") && fleet.spoke(1).has("configmaps/prod-built")
    );
}
