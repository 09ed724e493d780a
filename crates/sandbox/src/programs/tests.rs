//! Installation, against a loopback server that has the layout of the official releases.

use std::{
    collections::HashMap,
    fs::{self, Permissions},
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    sync::Arc,
};

use flate2::{Compression, write::GzEncoder};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::*;

const API_SERVER: &str = "/k8s/v1.34.3/bin/linux/amd64/kube-apiserver";
const ETCD_SUMS: &str = "/etcd/v3.6.4/SHA256SUMS";

/// A user's home, and the server that they download from.
struct Machine {
    home: TempDir,
    url: String,
    answers: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Machine {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let machine = Self {
            home: TempDir::new().unwrap(),
            url: format!("http://{}", listener.local_addr().unwrap()),
            answers: Arc::default(),
            requests: Arc::default(),
        };
        machine.publish_releases();
        let (answers, requests) = (machine.answers.clone(), machine.requests.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                requests.lock().push(path.to_owned());
                let answer = answers.lock().get(path).cloned().unwrap_or_else(|| answer("404 Not Found", b""));
                stream.write_all(&answer).unwrap();
            }
        });
        machine
    }

    fn publish_releases(&self) {
        for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
            let path = API_SERVER.replace("kube-apiserver", name);
            self.publish(&path, name.as_bytes());
            self.publish(&format!("{path}.sha256"), hex::encode(Sha256::digest(name)).as_bytes());
        }
        let archive = archive("etcd-v3.6.4-linux-amd64", &["etcdctl", "etcd"]);
        let (other, ours) = ("0".repeat(64), hex::encode(Sha256::digest(&archive)));
        let sums = format!("{other}  etcd-v3.6.4-darwin-amd64.zip\n{ours}  etcd-v3.6.4-linux-amd64.tar.gz\n");
        self.publish("/etcd/v3.6.4/etcd-v3.6.4-linux-amd64.tar.gz", &archive);
        self.publish(ETCD_SUMS, sums.as_bytes());
    }

    fn publish(&self, path: &str, body: &[u8]) {
        self.answers.lock().insert(path.to_owned(), answer("200 OK", body));
    }

    fn script(&self, folder: &str, name: &str, body: &str) -> PathBuf {
        let path = self.home.path().join(folder).join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
        path
    }

    fn sources(&self) -> Sources {
        let folders = vec![self.home.path().join("assets"), self.home.path().join("bin")];
        let (kubernetes, etcd) = (format!("{}/k8s", self.url), format!("{}/etcd", self.url));
        Sources {
            conda: Conda::find(&folders),
            folders,
            cache: ProgramCache::of_user(None, Some(self.home.path().to_owned())),
            releases: Releases {
                prometheus: format!("{}/prometheus", self.url),
                helm: format!("{}/helm", self.url),
                kustomize: format!("{}/kustomize", self.url),
                kubernetes,
                etcd,
                os: "linux",
                arch: "x86_64",
                proxy: None,
            },
        }
    }

    fn cached(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.home.path().join(".cache/tranche").join(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[track_caller]
    fn fails_with(&self, words: &[&str]) {
        let message = self.sources().find_or_install().unwrap_err().to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
        assert_eq!(self.cached(""), ["install.lock"]);
    }
}

/// Each file holds its own name.
fn archive(folder: &str, names: &[&str]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for name in names {
        let mut header = tar::Header::new_gnu();
        header.set_size(name.len() as u64);
        archive.append_data(&mut header, format!("{folder}/{name}"), name.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn answer(status: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

#[test]
fn installers_that_race_download_each_program_once() {
    let machine = Machine::new();
    fs::create_dir_all(machine.home.path().join(".cache/tranche/installing-before-a-power-cut")).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let Programs { etcd, api_server, controllers, kubectl } = machine.sources().find_or_install().unwrap();
                let contents = [etcd, api_server, controllers, kubectl].map(|path| fs::read_to_string(path).unwrap());
                assert_eq!(contents, Program::ALL.map(Program::name));
            });
        }
    });
    assert_eq!(machine.requests.lock().len(), 8, "a checksum and a file for each of four programs");
    assert_eq!(machine.cached(""), ["install.lock", "kubernetes-1.34"]);
}

#[test]
fn each_program_is_looked_up_on_its_own() {
    let machine = Machine::new();
    let (etcd, kubectl) = (machine.script("assets", "etcd", ""), machine.script("bin", "kubectl", ""));
    machine.script("bin", "etcd", "");
    machine.script("assets", "kube-apiserver", "");
    fs::write(machine.home.path().join("assets/kubectl"), "not executable").unwrap();
    let programs = machine.sources().find_or_install().unwrap();
    assert_eq!((programs.etcd, programs.kubectl), (etcd, kubectl));
    assert_eq!(machine.cached("kubernetes-1.34"), ["kube-controller-manager"]);
}

#[test]
fn helm_is_installed_alone_from_its_archive() {
    let machine = Machine::new();
    let (path, archive) = ("/helm/helm-v4.2.0-linux-amd64.tar.gz", archive("linux-amd64", &["LICENSE", "helm"]));
    machine.publish(path, &archive);
    machine.publish(&format!("{path}.sha256"), hex::encode(Sha256::digest(&archive)).as_bytes());
    let [helm] = machine.sources().provide([Program::Helm(Helm::V4)]).unwrap();
    assert_eq!(fs::read_to_string(helm).unwrap(), "helm");
    assert_eq!(machine.cached("helm-4"), ["helm"]);
}

#[test]
fn a_version_that_is_asked_for_is_not_taken_from_the_path_or_from_another_version() {
    let machine = Machine::new();
    machine.sources().find_or_install().unwrap();
    machine.script("bin", "kube-apiserver", "");
    let path = API_SERVER.replace("v1.34.3", "v1.32.3");
    machine.publish(&path, b"older");
    machine.publish(&format!("{path}.sha256"), hex::encode(Sha256::digest("older")).as_bytes());
    let [api_server] = machine.sources().cache_only().provide([Program::ApiServer(Kubernetes::V1_32)]).unwrap();
    assert_eq!(fs::read_to_string(api_server).unwrap(), "older");
    assert_eq!(machine.cached("kubernetes-1.32"), ["kube-apiserver"]);
}

#[test]
fn a_file_with_the_wrong_checksum_is_discarded() {
    let machine = Machine::new();
    machine.publish(API_SERVER, b"something else");
    machine.fails_with(&[API_SERVER, "checksum", "discarded"]);
}

#[test]
fn a_file_with_no_published_checksum_is_not_fetched() {
    let machine = Machine::new();
    machine.publish(ETCD_SUMS, b"<html>Sign in to this network</html>");
    machine.fails_with(&["no checksum for etcd-v3.6.4-linux-amd64.tar.gz"]);
    assert_eq!(*machine.requests.lock(), [ETCD_SUMS]);
}

#[test]
fn a_missing_file_is_named() {
    let machine = Machine::new();
    machine.answers.lock().remove(API_SERVER);
    machine.fails_with(&[API_SERVER, "404", "KUBEBUILDER_ASSETS"]);
}

#[test]
fn a_download_that_is_cut_off_leaves_nothing_and_can_be_tried_again() {
    let machine = Machine::new();
    machine.answers.lock().get_mut(API_SERVER).unwrap().pop();
    machine.fails_with(&["cannot download", API_SERVER]);
    machine.publish_releases();
    machine.sources().find_or_install().unwrap();
}

#[test]
fn a_platform_without_builds_is_named() {
    let machine = Machine::new();
    let mut sources = machine.sources();
    sources.releases.os = "freebsd";
    let message = sources.find_or_install().unwrap_err().to_string();
    assert!(message.contains("no servers for freebsd on x86_64"), "{message}");
}

#[test]
fn a_conda_tool_is_preferred_and_asked_for_conda_forge_alone() {
    let machine = Machine::new();
    let script = r#"all="$*"; while [ "$1" != --prefix ]; do shift; done; mkdir -p "$2/bin"; cd "$2/bin"
        echo "$all" | tee etcd kube-apiserver kube-controller-manager kubectl"#;
    machine.script("bin", "mamba", script);
    let arguments = fs::read_to_string(machine.sources().find_or_install().unwrap().etcd).unwrap();
    assert!(arguments.contains("--override-channels --channel conda-forge --prefix"), "{arguments}");
    assert!(arguments.ends_with(" etcd>=3.4.16 kubernetes-client=1.34 kubernetes-server=1.34\n"), "{arguments}");
    assert!(machine.requests.lock().is_empty());
}

#[test]
fn when_conda_fails_the_releases_are_tried_and_both_causes_are_reported() {
    let machine = Machine::new();
    machine.script("bin", "conda", "echo nothing provides etcd >&2; exit 1");
    machine.answers.lock().clear();
    machine.fails_with(&["conda failed", "nothing provides etcd", "The official releases failed too", "404"]);
    machine.publish_releases();
    machine.sources().find_or_install().unwrap();
}

#[test]
fn the_cache_follows_xdg_cache_home_unless_it_is_relative() {
    let folder =
        |xdg: &str| ProgramCache::of_user(Some(xdg.into()), Some("/home/me".into())).unwrap().folder(Program::Etcd);
    assert_eq!(folder("/cache"), Path::new("/cache/tranche/kubernetes-1.34"));
    assert_eq!(folder(""), Path::new("/home/me/.cache/tranche/kubernetes-1.34"));
}
