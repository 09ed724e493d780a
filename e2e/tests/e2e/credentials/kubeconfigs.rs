//! The real kubectl is the judge of which kubeconfigs work.

use std::process::Command;

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyPair, date_time_ymd};
use serde_json::{Value, json};
use tranche_e2e::{Scenario, eventually, manifests::*};

use super::{
    certificates::{self, authority, wrapped},
    gateway::{Gateway, acceptor},
    kubeconfig_with, plugins, token_of,
    tunnel::{HOST, LOGIN, Protocol, Tunnel},
    write_file,
};

const AUTHORITY: &str = "certificate-authority-data";

/// A FleetCluster's name, its kubeconfig, and the words with which it is refused, if it is.
type Case = (&'static str, Vec<u8>, Option<&'static str>);

fn case(fleet: &Scenario, name: &'static str, cluster: &Value, user: &Value, refusal: Option<&'static str>) -> Case {
    (name, kubeconfig_with(fleet.spoke(1), cluster.clone(), user.clone()).to_string().into_bytes(), refusal)
}

/// Checks that kubectl and the operator both do as each case says.
#[track_caller]
fn agree_with_kubectl(fleet: &Scenario, cases: &[Case]) {
    let objects = cases.iter().flat_map(|(name, kubeconfig, _)| {
        let data = json!({"data": {"kubeconfig": BASE64_STANDARD.encode(kubeconfig)}});
        [with(secret(name, json!({})), data), cluster(name, json!({}), json!({"name": name}))]
    });
    fleet.hub.apply(&objects.collect::<Vec<_>>());
    for (name, kubeconfig, refusal) in cases {
        let mut kubectl = Command::new(fleet.hub.sandbox.programs().kubectl());
        kubectl.arg("--kubeconfig").arg(write_file(fleet, name, kubeconfig)).args(["get", "--raw", "/api"]);
        let ran = kubectl.output().unwrap();
        assert_eq!(
            ran.status.success(),
            refusal.is_none(),
            "kubectl, {name}: {}",
            String::from_utf8_lossy(&ran.stderr)
        );
    }
    eventually(|| {
        let differs = |(name, _, refusal): &Case| {
            let ready = fleet.hub.get(&format!("fleetclusters/{name}"))["status"]["conditions"][0].take();
            let (status, words) = refusal.map_or(("True", ""), |words| ("False", words));
            let agrees = ready["status"] == status && ready["message"].to_string().contains(words);
            (!agrees).then(|| format!("\n{name}: {} {}", ready["reason"], ready["message"]))
        };
        let differences: String = cases.iter().filter_map(differs).collect();
        if differences.is_empty() { Ok(()) } else { Err(differences) }
    });
    assert!(!fleet.operator.log().contains("panicked"));
}

#[test]
fn certificates_are_taken_and_refused_as_kubectl_does() {
    let fleet = Scenario::dialled("certificates", 1);
    let (member, key, none) = (fleet.spoke(1), KeyPair::generate().unwrap(), json!({}));
    let (mut gateways, mut cases) = (Vec::new(), Vec::new());

    type Edit = fn(&mut CertificateParams);
    let as_it_is: Edit = |_| {};
    let expired: Edit = |params| params.not_after = date_time_ymd(2020, 1, 1);
    let pinned: [(_, Edit, _); 6] = [
        ("pinned", as_it_is, None),
        ("pinned-authority", |params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained), None),
        ("pinned-expired", expired, Some("Expired")),
        ("pinned-early", |params| params.not_before = date_time_ymd(4000, 1, 1), Some("NotValidYet")),
        ("pinned-unnamed", |params| params.subject_alt_names.clear(), Some("not valid for name")),
        (
            "pinned-client",
            |params| params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth],
            Some("Purpose"),
        ),
    ];
    for (name, edit, refusal) in pinned {
        let mut params = certificates::server();
        edit(&mut params);
        let gateway = Gateway::serving(member, &params.signed_by(&key, &authority(as_it_is)).unwrap(), &key, None);
        cases.push(case(&fleet, name, &gateway.cluster, &none, refusal));
        gateways.push(gateway);
    }
    let elsewhere = json!({AUTHORITY: gateways[0].cluster[AUTHORITY]});
    cases.push(case(&fleet, "pinned-another", &elsewhere, &none, Some("UnknownIssuer")));
    cases.push(case(&fleet, "another-name", &json!({"tls-server-name": HOST}), &none, Some("not valid for name")));

    let issuers: [(_, Edit, _); 3] = [
        ("issuer", as_it_is, None),
        ("issuer-expired", expired, Some("UnknownIssuer")),
        ("issuer-no-authority", |params| params.is_ca = IsCa::ExplicitNoCa, Some("UnknownIssuer")),
    ];
    for (name, edit, refusal) in issuers {
        let issuer = authority(edit);
        let gateway = Gateway::serving(member, &certificates::server().signed_by(&key, &issuer).unwrap(), &key, None);
        let cluster = with(gateway.cluster.clone(), json!({AUTHORITY: BASE64_STANDARD.encode(issuer.pem())}));
        cases.push(case(&fleet, name, &cluster, &none, refusal));
        gateways.push(gateway);
    }

    let client_key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let client_certificate = certificates::version_1(&client_key);
    let gateway = Gateway::serving(member, &certificates::server().self_signed(&key).unwrap(), &key, Some(&client_key));
    let user = |key: &KeyPair| {
        json!({"token": null, "client-certificate-data": BASE64_STANDARD.encode(&client_certificate),
            "client-key-data": BASE64_STANDARD.encode(key.serialize_pem())})
    };
    cases.push(case(&fleet, "version-1", &gateway.cluster, &user(&client_key), None));
    cases.push(case(&fleet, "another-key", &gateway.cluster, &user(&key), Some("does not belong to")));
    agree_with_kubectl(&fleet, &cases);

    // Only the certificate gives these any rights: in the operator, from a plugin, and on the command line.
    let mut fleet = fleet;
    let status = json!({"clientCertificateData": client_certificate, "clientKeyData": client_key.serialize_pem()});
    let (program, exec) = plugins::plugin(&fleet, "certificate", "", status);
    let from_plugin = kubeconfig_with(fleet.spoke(1), gateway.cluster.clone(), exec);
    fleet.restart_operator(&["--allow-exec", &program]);
    fleet.hub.apply(&[super::kubeconfig_secret("spoke1", &from_plugin)]);
    let kubeconfig = kubeconfig_with(fleet.spoke(1), gateway.cluster.clone(), user(&client_key));
    let file = write_file(&fleet, "microk8s", kubeconfig.to_string());
    fleet.tranche(&format!("join microk8s --member-kubeconfig {}", file.display())).ok();
    for name in ["version-1", "spoke1", "microk8s"] {
        fleet
            .hub
            .apply(&[fleet.policy(name, &[namespace(&format!("certificates-{name}"))]), rollout_to(name, &[name])]);
        fleet.wait_for(name, 1, "Succeeded");
    }
}

#[test]
fn proxies_and_odd_fields_are_taken_and_refused_as_kubectl_does() {
    let fleet = Scenario::dialled("kubectl-fields", 1);
    let (member, none) = (fleet.spoke(1), json!({}));
    let usual = kubeconfig_with(member, json!({}), json!({}));
    let authority = usual["clusters"][0]["cluster"][AUTHORITY].as_str().unwrap();
    let keys = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let both = BASE64_STANDARD.encode([BASE64_STANDARD.decode(authority).unwrap(), keys.cert.pem().into()].concat());

    let (mut tunnels, mut cases) = (Vec::new(), Vec::new());
    let tls = acceptor(&keys.cert, &keys.signing_key, None, "http/1.1");
    for (name, protocol, start, refusal) in [
        ("socks5", Protocol::Socks5, "socks5://".to_owned(), None),
        ("socks5-login", Protocol::Socks5WithLogin, format!("socks5://{LOGIN}@"), None),
        (
            "socks5-wrong",
            Protocol::Socks5WithLogin,
            "socks5://ann:hunter2@".into(),
            Some("through the proxy 127.0.0.1:"),
        ),
        ("http", Protocol::HttpWithLogin, format!("http://{LOGIN}@"), None),
        ("https", Protocol::HttpsWithLogin(tls), format!("https://{LOGIN}@"), None),
        ("ftp", Protocol::Socks5, "ftp://ann:hunter2@".into(), Some("its proxy-url must begin with")),
    ] {
        let tunnel = Tunnel::start(member, protocol);
        let cluster = json!({"server": format!("https://{HOST}"), "tls-server-name": "localhost", AUTHORITY: both,
            "proxy-url": start + &tunnel.address});
        cases.push(case(&fleet, name, &cluster, &none, refusal));
        tunnels.push(tunnel);
    }

    let address = member.plane.url().trim_start_matches("https://");
    let empty_cluster = json!({"tls-server-name": "", "proxy-url": "", "certificate-authority": ""});
    let empty_user =
        json!({"username": "", "password": "", "client-certificate-data": "", "client-key-data": "", "as": ""});
    let utf16 = "\u{feff}".encode_utf16().chain(usual.to_string().encode_utf16()).flat_map(u16::to_le_bytes).collect();
    cases.extend([
        case(&fleet, "no-scheme", &json!({"server": address}), &none, Some("begins with https://")),
        case(&fleet, "wrapped", &json!({AUTHORITY: wrapped(authority)}), &none, None),
        case(&fleet, "empty", &empty_cluster, &empty_user, None),
        case(&fleet, "insecure", &json!({AUTHORITY: "", "insecure-skip-tls-verify": true}), &none, None),
        ("utf-16", utf16, None),
        case(
            &fleet,
            "token-newline",
            &none,
            &json!({"token": token_of(member) + "\n"}),
            Some("its token has a line break"),
        ),
        case(&fleet, "as-newline", &none, &json!({"as": "ann\n"}), Some("its as, as-uid")),
        case(&fleet, "server-newline", &json!({"server": format!("https://{address}\n")}), &none, Some("malformed")),
        case(&fleet, "no-authority", &json!({AUTHORITY: "aGVsbG8="}), &none, Some("holds no certificate")),
    ]);
    agree_with_kubectl(&fleet, &cases);
    assert!(!(fleet.hub.kubectl("get fleetclusters -o yaml") + &fleet.operator.log()).contains("hunter2"));

    // Watches and writes go through a proxy too, and the command line says what is wrong with a token.
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["socks5-login"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let file = fleet.hub.sandbox.dir().join(format!("{}.token-newline", fleet.name));
    fleet.tranche(&format!("join edge --member-kubeconfig {}", file.display())).fails(2, "its token has a line break");
}

#[test]
fn text_that_no_request_can_hold_is_said_and_panics_nothing() {
    let fleet = Scenario::dialled("oversized", 2);
    let member = fleet.spoke(1);
    let extra: serde_json::Map<_, _> = (0..33_000).map(|number| (format!("k{number}"), json!(["v"]))).collect();
    // With this path the server's URL is valid, and no request's is.
    let server = format!("{0}/{1}", member.plane.url(), "a".repeat(65_533 - member.plane.url().len()));
    for (name, cluster, user, words) in [
        ("spoke1", json!({}), json!({"as": "ann", "as-user-extra": extra}), "have over 1000 values"),
        ("spoke2", json!({"server": server}), json!({}), ""),
    ] {
        let data = json!({"stringData": {"kubeconfig": kubeconfig_with(member, cluster, user).to_string()}});
        fleet.hub.try_call("MERGE", &format!("secrets/{name}"), &data).unwrap();
        fleet.hub.wait_for(&format!("fleetclusters/{name}"), |cluster| {
            let ready = &cluster["status"]["conditions"][0];
            ready["status"] == "False" && ready["message"].to_string().contains(words)
        });
    }
    assert!(!fleet.operator.log().contains("panicked"));
}
