//! The stand-in for an image registry: what a pull gives, by the image's tag, in a kubelet's and containerd's words.

use k8s_openapi::api::core::v1::{Node, Pod, Secret};
use kube::{Api, Client, ResourceExt};

const LINK_ANNOTATION: &str = "sandbox.tranche.dev/registry";

/// How the registry is for one pod.
#[derive(Default)]
pub(super) struct Registry {
    /// Its Node's annotation.
    link: String,
    is_logged_in: bool,
}

/// Why a container does not have its image.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Miss {
    BackOff,
    NotFound,
    Denied,
    Unreachable,
    Stalled,
}

/// The tag in `[host[:port]/]path[:tag][@digest]`.
pub(super) fn tag(image: &str) -> Option<&str> {
    let name = image.split('@').next()?.rsplit('/').next()?;
    name.split_once(':').map(|(_, tag)| tag)
}

impl Registry {
    /// Reads only what the pod's tags call for.
    pub(super) async fn new(pod: &Pod, client: &Client) -> kube::Result<Self> {
        let (mut registry, Some(spec)) = (Self::default(), &pod.spec) else { return Ok(Self::default()) };
        let containers = spec.init_containers.iter().flatten().chain(&spec.containers);
        let tags: Vec<_> = containers.filter_map(|container| tag(container.image.as_deref()?)).collect();
        if let Some(name) = spec.node_name.as_ref().filter(|_| tags.iter().any(|tag| tag.starts_with("remote"))) {
            let node = Api::<Node>::all(client.clone()).get_opt(name).await?;
            registry.link = node.and_then(|node| node.annotations().get(LINK_ANNOTATION).cloned()).unwrap_or_default();
        }
        let secrets = Api::<Secret>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
        for named in spec.image_pull_secrets.iter().flatten().filter(|_| tags.contains(&"private")) {
            let kind = secrets.get_opt(&named.name).await?.and_then(|secret| secret.type_);
            registry.is_logged_in |= kind.as_deref() == Some("kubernetes.io/dockerconfigjson");
        }
        Ok(registry)
    }

    pub(super) fn pull(&self, image: &str) -> Option<Miss> {
        match (tag(image)?, &*self.link) {
            ("broken", _) => Some(Miss::BackOff),
            ("missing", _) => Some(Miss::NotFound),
            ("private", _) if !self.is_logged_in => Some(Miss::Denied),
            (tag, "down") if tag.starts_with("remote") => Some(Miss::Unreachable),
            (tag, "stalled") if tag.starts_with("remote") => Some(Miss::Stalled),
            _ => None,
        }
    }
}

impl Miss {
    /// The reason for which the container waits, and the message.
    pub(super) fn words(self, image: &str) -> (&'static str, Option<String>) {
        let failed =
            |cause: &str| ("ErrImagePull", Some(format!("failed to pull and unpack image \"{image}\": {cause}")));
        match self {
            Self::BackOff => ("ImagePullBackOff", Some(format!("Back-off pulling image \"{image}\""))),
            Self::NotFound => failed(&format!("{image}: not found")),
            Self::Denied => failed("pull access denied"),
            Self::Unreachable => failed("connect: connection refused"),
            Self::Stalled => ("ContainerCreating", None),
        }
    }
}
