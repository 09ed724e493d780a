//! The words with which a cluster's pulls are reported.

use std::fmt::Display;

pub const POD_DELETED: &str = "its pod was deleted";

pub fn cannot_pull(image: &dyn Display) -> String {
    format!("cannot pull {image}")
}

pub fn timed_out(timeout: &dyn Display, image: &dyn Display) -> String {
    format!("preCache.timeout of {timeout} ran out while pulling {image}")
}

pub fn unplaced(images: &dyn Display) -> String {
    format!("; no ready node could run {images}")
}

pub fn left_out_unready(nodes: &dyn Display) -> String {
    format!("; left out {nodes} not ready")
}

pub fn left_out_refusing(nodes: &dyn Display) -> String {
    format!("; left out {nodes} that refused its pods")
}

pub fn trying_again(node: &dyn Display, image: &dyn Display) -> String {
    format!("; trying again on {node}: {image}")
}

pub fn pulled(pulled: &dyn Display, images: &dyn Display) -> String {
    format!("{pulled} of {images}")
}
