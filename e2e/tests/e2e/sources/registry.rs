//! A real registry with TLS and a password, filled by the real helm, oras and cosign.

use std::{
    fs::{self, File},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::Command,
};

use serde_json::{Value, json};
use tranche_e2e::{Ran, Scenario, charts, eventually, manifests::*};
use tranche_sandbox::{Process, Programs};

use super::{BASIC, all_at_once, policy_says};
use crate::says;

/// The user `ci`, with the password `hunter2`.
const HTPASSWD: &str = "ci:$2b$04$q8nFFeeO0wtv73f60IU0Meitgsm9QQ./FH5p9hIABxfn/gE8Ul7j2";

struct PrivateRegistry {
    address: String,
    folder: PathBuf,
    _server: Process,
}

impl PrivateRegistry {
    fn start(fleet: &Scenario) -> Self {
        let folder = fleet.hub.sandbox.dir().join(format!("{}-registry", fleet.name));
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let config = json!({
            "version": "0.1", "storage": {"filesystem": {"rootdirectory": "blobs"}},
            "http": {"addr": address, "tls": {"certificate": "ca.crt", "key": "tls.key"}},
            "auth": {"htpasswd": {"realm": "registry", "path": "htpasswd"}},
        });
        let login = json!({"auths": {&address: {"auth": BASIC["Basic ".len()..]}}});
        fs::create_dir(&folder).unwrap();
        for (name, text) in [
            ("ca.crt", identity.cert.pem()),
            ("tls.key", identity.signing_key.serialize_pem()),
            ("htpasswd", HTPASSWD.into()),
            ("registry.json", config.to_string()),
            ("config.json", login.to_string()),
        ] {
            fs::write(folder.join(name), text).unwrap();
        }
        let (mut command, log) = (Command::new("docker-registry"), File::create(folder.join("log")).unwrap());
        command.current_dir(&folder).args(["serve", "registry.json"]).stdout(log.try_clone().unwrap()).stderr(log);
        let server = fleet.hub.sandbox.spawn(command).unwrap();
        eventually(|| TcpStream::connect(&address).map_err(|_| fs::read_to_string(folder.join("log")).unwrap()));
        Self { address, folder, _server: server }
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    /// `REGISTRY` stands for its address. No other server can be reached.
    fn run(&self, program: impl Into<PathBuf>, words: &str) {
        let mut command = Command::new(program.into());
        command.current_dir(&self.folder).args(words.replace("REGISTRY", &self.address).split(' '));
        command.envs([
            ("HOME", &self.folder),
            ("DOCKER_CONFIG", &self.folder),
            ("SSL_CERT_FILE", &self.folder.join("ca.crt")),
        ]);
        command.envs([
            ("COSIGN_PASSWORD", ""),
            ("HTTPS_PROXY", "http://127.0.0.1:0"),
            ("https_proxy", "http://127.0.0.1:0"),
        ]);
        Ran::from(&mut command, b"").ok();
    }

    fn push_chart(&self, version: &str) {
        fs::write(self.folder.join("web.tgz"), charts::web(version)).unwrap();
        self.run(
            Programs::find_or_install_helm().unwrap(),
            "push web.tgz oci://REGISTRY/charts --registry-config config.json",
        );
    }

    fn sign(&self, cosign: &str, key: &str, name: &str) {
        let offline =
            if cosign == "cosign3" { "--use-signing-config=false --tlog-upload=false" } else { "--tlog-upload=false" };
        self.run(cosign, &format!("sign --yes --key {key}.key {offline} REGISTRY/{name}"));
    }

    /// The Secrets `login` and `keys`. It makes the key pairs `ours` and `theirs`, and trusts the first.
    fn secrets(&self) -> [Value; 2] {
        ["ours", "theirs"]
            .iter()
            .for_each(|name| self.run("cosign3", &format!("generate-key-pair --output-key-prefix {name}")));
        let login = json!({".dockerconfigjson": self.read("config.json"), "ca.crt": self.read("ca.crt")});
        [secret("login", login), secret("keys", json!({"cosign.pub": self.read("ours.pub")}))]
    }
}

fn access() -> Value {
    json!({"interval": "1s", "secretRef": {"name": "login"}, "verify": {"secretRef": {"name": "keys"}}})
}

#[test]
#[ignore = "needs docker-registry, cosign2 and cosign3"]
fn registry_charts_go_out_only_when_a_trusted_key_has_signed_them() {
    let mut fleet = Scenario::with_members("signed-charts", 1);
    let registry = PrivateRegistry::start(&fleet);
    let secrets = registry.secrets();
    registry.push_chart("1.0.0");
    let chart = with(
        access(),
        json!({"repository": format!("oci://{}/charts", registry.address), "name": "web", "version": ">=1 <2"}),
    );
    let login = |more: Value| secret("login", with(json!({"username": "ci", "password": "wrong"}), more));
    fleet.hub.apply(&[
        login(json!({})),
        charts::policy("web", fleet.name, json!({"chart": chart})),
        all_at_once("web"),
    ]);
    policy_says(&fleet, "Ready", "SourceUnavailable", "as ca.crt");
    fleet.hub.apply(&[login(json!({"ca.crt": registry.read("ca.crt")}))]);
    policy_says(&fleet, "Ready", "SourceUnavailable", "refuses the credentials");
    fleet.hub.apply(&secrets);
    policy_says(&fleet, "Ready", "VerificationFailed", "has no cosign signature");

    for (revision, cosign, version) in [(1, "cosign2", "1.0.0"), (2, "cosign3", "1.1.0")] {
        if revision > 1 {
            registry.push_chart(version);
        }
        let (name, before) = (format!("charts/web:{version}"), fleet.member_writes());
        registry.sign(cosign, "theirs", &name);
        policy_says(&fleet, "Ready", "VerificationFailed", "no key in Secret keys has signed");
        assert_eq!(fleet.writes_since(&before), [0]);
        registry.sign(cosign, "ours", &name);
        fleet.wait_for("web", revision, "Succeeded");
        let status = policy_says(&fleet, "Ready", "Succeeded", "");
        assert_eq!((&status["sources"][0]["verified"], fleet.tags()), (&json!(true), vec![version.to_owned()]));
    }
    let digest = policy_says(&fleet, "Ready", "Succeeded", "")["sources"][0]["digest"].take();
    fleet.hub.patch("fpol/web", json!({"spec": {"helm": {"chart": {"version": digest}}}}));
    fleet.wait_for("web", 3, "Succeeded");
    assert!(fleet.tranche_with("plan -f -", &[all_at_once("web")]).ok().contains("stays at revision 3"));
    fleet.hub.apply(&[secret("keys", json!({"cosign.pub": "none"}))]);
    fleet.wait_for("web", 3, "VerificationFailed");
    // What is no longer trusted does not come back when the registry goes.
    drop(registry);
    fleet.wait_for("web", 3, "SourceUnavailable");
    fleet.restart_operator(&[]);
    fleet.hub.patch("cgr/web", json!({"spec": {"revisionHistoryLimit": 5}}));
    fleet.wait_for("web", 3, "SourceUnavailable");
}

#[test]
#[ignore = "needs docker-registry, oras, cosign2 and cosign3"]
fn registry_artifacts_give_their_files_or_their_kustomization_and_a_moved_tag_is_a_revision() {
    let fleet = Scenario::with_members("oci-artifacts", 1);
    let registry = PrivateRegistry::start(&fleet);
    fleet.hub.apply(&registry.secrets());
    let push = |value: &str, what: &str| {
        fs::create_dir_all(registry.folder.join("base")).unwrap();
        fs::write(registry.folder.join("base/map.yaml"), config_map("web", value).to_string()).unwrap();
        fs::write(registry.folder.join("base/kustomization.yaml"), "{resources: [map.yaml], nameSuffix: -built}")
            .unwrap();
        registry.run("oras", &format!("push REGISTRY/platform:stable {what}"));
        registry.sign("cosign3", "ours", "platform:stable");
    };
    push("1", "base/map.yaml");
    let oci = with(access(), json!({"url": format!("oci://{}/platform:stable", registry.address), "path": "base"}));
    let policy = with_spec(fleet.policy("web", &[]), json!({"createNamespace": true, "manifestsFrom": [{"oci": oci}]}));
    fleet.hub.apply(&[policy, all_at_once("web")]);
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(fleet.spoke(1).get("configmaps/web")["data"]["value"], "1");

    push("2", "base");
    says(&fleet.wait_for("web", 2, "Succeeded")["history"][0]["cause"], "platform stable from sha256:");
    assert_eq!(fleet.spoke(1).get("configmaps/web-built")["data"]["value"], "2");
    assert!(!fleet.spoke(1).has("configmaps/web"));
}
