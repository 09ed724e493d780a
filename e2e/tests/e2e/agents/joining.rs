//! Joining, who is refused, and the commands for a member that has an agent.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tranche_e2e::{Agent, Scenario, agent_address, eventually, manifests::*};

use super::{invitation, settings, wait_for_log, wait_for_reason};
use crate::{each, says};

/// A stand-in for an HTTP proxy that leads only to the fleet's operator. It tells of each request's head.
fn proxy(fleet: &Scenario) -> (String, mpsc::Receiver<String>) {
    let (listener, hub) = (TcpListener::bind("127.0.0.1:0").unwrap(), agent_address(fleet.name));
    let (url, (told, heads)) = (format!("http://ann:p%40ss@{}", listener.local_addr().unwrap()), mpsc::channel());
    std::thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            let head = BufReader::new(&near).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let _ = told.send(head.collect::<Vec<_>>().join("\n"));
            let Ok(far) = TcpStream::connect(hub) else { continue };
            near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(std::net::Shutdown::Both)));
            }
        }
    });
    (url, heads)
}

#[test]
fn a_member_joins_through_a_proxy_is_rolled_out_to_and_renews_its_certificate() {
    let fleet =
        Scenario::for_agents("agent-joins", 2, &["--agent-certificate-lifetime=20s", "--agent-image=example.com/t:1"]);
    let (url, heads) = proxy(&fleet);
    let mut manifests = invitation(&fleet, "spoke1", &format!("--https-proxy {url} --host-network"));
    says(&wait_for_reason(&fleet, "spoke1", "AgentNotJoined")["conditions"][0]["message"], "tranche join NAME --agent");
    let pod = &manifests["items"][7]["spec"]["template"]["spec"];
    assert_eq!((&pod["containers"][0]["image"], &pod["hostNetwork"]), (&json!("example.com/t:1"), &json!(true)));
    let mut agent = Agent::install(fleet.spoke(1), &manifests);
    let first = wait_for_reason(&fleet, "spoke1", "Connected");
    assert_eq!((&first["agent"]["version"], &first["invitation"]), (&json!(env!("CARGO_PKG_VERSION")), &Value::Null));
    let head = heads.recv().unwrap();
    assert!(head.starts_with(&format!("CONNECT {} ", agent_address(fleet.name))), "{head}");
    assert!(head.contains(&BASE64_STANDARD.encode("ann:p@ss")), "{head}");
    let (token, on_the_hub) = (settings(&mut manifests)["token"].take(), fleet.hub.kubectl("get fcl,secrets -o json"));
    assert!(!on_the_hub.contains(token.as_str().unwrap()) && !fleet.operator.log().contains(token.as_str().unwrap()));
    assert_eq!(fleet.hub.kubectl("get secrets -o name"), "secret/tranche-agent-ca\n");

    // More watches than an API server allows one connection.
    let member = fleet.spoke(1);
    let watched: Vec<_> = (0..120)
        .map(|number| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": format!("no-{number}")}))
        .collect();
    let policy = |tag| with_spec(fleet.web(tag), json!({"absent": watched}));
    fleet.hub.apply(&[policy("1"), with_spec(rollout_to("web", &["spoke1"]), json!({"backup": {}}))]);
    fleet.wait_for("web", 1, "Succeeded");
    let writers = member
        .plane
        .writes()
        .unwrap()
        .into_iter()
        .filter(|it| it.namespace == fleet.name && it.resource == "deployments");
    assert!(
        writers
            .map(|write| write.user)
            .any(|user| user == "system:serviceaccount:tranche-agent-agent-joins:tranche-agent")
    );

    // The commands reach it only with the user's own kubeconfig, and never take another member for it.
    let [own, other] =
        [1, 2].map(|number| format!("--member-kubeconfig {}", fleet.spoke(number).plane.kubeconfig().display()));
    for flag in ["", &other] {
        let planned = fleet.tranche_with(&format!("plan --live -f - {flag}"), &[policy("2")]).stdout;
        assert!(planned.contains("it is left out") && planned.contains("spoke1"), "{planned}");
    }
    let planned = fleet.tranche_with(&format!("plan --live -f - {other} {own}"), &[policy("2")]).stdout;
    assert!(!planned.contains("left out") && planned.contains("against the live objects"), "{planned}");
    fleet.hub.apply(&[policy("2")]);
    fleet.wait_for("web", 2, "Succeeded");
    fleet.tranche("restore web --cluster spoke1 --yes").fails(1, "--member-kubeconfig");
    let [named, misspelt] = ["spoke1", "spoek1"].map(|name| own.replacen(' ', &format!(" {name}="), 1));
    for command in ["restore web --cluster spoke1 --dry-run", "plan --live -f -"] {
        let with = |flag| fleet.tranche_with(&format!("{command} {flag}"), &[policy("3")]);
        assert!(!with(&named).ok().contains("left out"));
        with(&misspelt).fails(2, "names spoek1, and there is no such FleetCluster");
    }
    fleet.tranche(&format!("restore web --cluster spoke1 --yes {own}")).ok();
    assert_eq!(fleet.tags()[0], "1");
    assert!(fleet.tranche("describe cluster spoke1").ok().contains("has been connected since"));

    // It outlives its first certificate on one connection, and has stored the new one.
    let expired = |at: &Value| at.as_str().unwrap().parse::<jiff::Timestamp>().unwrap() < jiff::Timestamp::now();
    let later =
        fleet.hub.wait_for("fleetclusters/spoke1", |_| expired(&first["agent"]["certificateExpires"]))["status"].take();
    assert!(!expired(&later["agent"]["certificateExpires"]));
    assert_eq!(later["agent"]["connectedSince"], first["agent"]["connectedSince"]);
    fleet
        .hub
        .kubectl_with(&["replace", "-f", "-"], resource("FleetCluster", "spoke1", json!({"agent": {}})).to_string())
        .ok();
    agent.restart();
    fleet.hub.wait_for("fleetclusters/spoke1", |it| {
        it["status"]["agent"]["connectedSince"].as_str() > first["agent"]["connectedSince"].as_str()
    });

    fleet.tranche(&format!("unjoin spoke1 {other}")).fails(1, "has no agent for spoke1, so nothing is changed");
    fleet.tranche("restore web --cluster spoke1 --member-kubeconfig missing.yaml").fails(2, "No such file");
    assert!(fleet.tranche(&format!("unjoin spoke1 {own}")).ok().contains("Its agent is removed"));
    agent.wait_for_log("has been deleted", 1);
}

#[test]
fn a_used_or_expired_token_and_a_wrong_or_revoked_certificate_are_refused_and_logged() {
    let mut fleet = Scenario::for_agents("agent-refusals", 3, &[]);
    let refused = |agent: &Agent, words: &str| {
        wait_for_log(&fleet, &format!("an agent is refused: {words}"));
        agent.wait_for_log(words, 1);
    };
    let (first, expiring) = (invitation(&fleet, "spoke1", ""), invitation(&fleet, "spoke3", "--valid-for 1s"));
    let rightful = Agent::install(fleet.spoke(1), &first);
    let since = wait_for_reason(&fleet, "spoke1", "Connected")["agent"]["connectedSince"].take();
    refused(&Agent::install(fleet.spoke(2), &first), "the join token has been used");
    let expires = fleet.hub.get("fleetclusters/spoke3")["metadata"]["annotations"]["tranche.dev/join-token"].take();
    let expires: jiff::Timestamp = expires.as_str().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
    eventually(|| (jiff::Timestamp::now() > expires).then_some(()).ok_or("the token is still good".into()));
    let late = Agent::install(fleet.spoke(3), &expiring);
    refused(&late, "the join token has expired");
    // A new file is taken up without a restart.
    late.home().try_apply(invitation(&fleet, "spoke3", "")).ok();
    wait_for_reason(&fleet, "spoke3", "Connected");

    // With spoke3's key and certificate, it says that it is spoke1.
    let mut liar = late;
    liar.home().patch("secret/tranche-agent", json!({"stringData": {"cluster": "spoke1"}}));
    liar.restart();
    refused(&liar, "the certificate is for another cluster, spoke3");
    assert_eq!(wait_for_reason(&fleet, "spoke1", "Connected")["agent"]["connectedSince"], since);

    let forged = rcgen::generate_simple_self_signed(["spoke1".to_owned()]).unwrap();
    let pair = json!({"tls.crt": forged.cert.pem(), "tls.key": forged.signing_key.serialize_pem()});
    liar.home().patch("secret/tranche-agent-key", json!({"stringData": pair}));
    liar.restart();
    wait_for_log(&fleet, "an agent is refused: its certificate is not this fleet's");

    fleet.hub.kubectl("delete fleetcluster spoke1");
    refused(&rightful, "the certificate's FleetCluster has been deleted");
    let again = invitation(&fleet, "spoke1", "");
    refused(&rightful, "the certificate is revoked");
    assert_eq!(rightful.log().matches("connected to the hub").count(), 1);
    wait_for_reason(&fleet, "spoke1", "AgentNotJoined");

    // Connections that say nothing are closed, the oldest first, and keep no agent out.
    let silent: Vec<_> = (0..600).map(|_| TcpStream::connect(agent_address(fleet.name)).unwrap()).collect();
    let is_closed_within = |mut socket: &TcpStream, seconds| {
        socket.set_read_timeout(Some(Duration::from_secs(seconds))).unwrap();
        socket.read(&mut [0]).is_ok_and(|bytes| bytes == 0)
    };
    assert!(silent[..88].iter().all(|socket| is_closed_within(socket, 10)));
    let _joined = (drop(rightful), Agent::install(fleet.spoke(1), &again));
    wait_for_reason(&fleet, "spoke1", "Connected");
    assert!(silent.iter().all(|socket| is_closed_within(socket, 60)));

    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["spoke1"])]);
    assert_eq!(each(&fleet.wait_for("web", 1, "Succeeded"), "name"), ["spoke1"]);
    assert_eq!(fleet.tags(), ["1", "-", "-"]);
    if !tranche_e2e::through_agents() {
        fleet.restart_operator(&[]);
        fleet.tranche("join spoke2 --agent").fails(1, "the operator accepts no agents");
    }
}
