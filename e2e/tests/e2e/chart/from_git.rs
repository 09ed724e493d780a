//! The chart as Flux takes it from a Git repository.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tranche_e2e::{helm, repository};

use super::render;

/// A stand-in for Flux's source-controller, whose artifacts hold only regular files and folders.
fn copy_without_links(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (kind, copy) = (entry.file_type().unwrap(), to.join(entry.file_name()));
        if kind.is_dir() {
            copy_without_links(&entry.path(), &copy);
        } else if kind.is_file() {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

#[test]
fn the_chart_is_whole_with_its_own_folder_and_no_links() {
    let folder = tempfile::tempdir().unwrap();
    let chart = folder.path().join("tranche");
    copy_without_links(&repository().join("charts/tranche"), &chart);
    let on = json!({"enabled": true});
    let values =
        json!({"image": {"repository": "registry.example.com/tranche"}, "prometheusRule": on, "dashboard": on});
    let rendered = helm(&format!("template tranche {} -n system", chart.display()), &values).ok();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
    assert!(objects == render(values), "the copy renders other objects than the chart in the repository");
}
