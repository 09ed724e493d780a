//! Names that kustomize makes reach the fields that refer to them.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use tranche_e2e::{Cluster, Scenario, manifests::*, repository};

/// A folder in Git that lists the shipped component.
struct Folder(TempDir);

impl Folder {
    fn new(kustomization: Value, resources: &[Value]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(repository().join("gitops/kustomize"), folder.0.path().join("tranche")).unwrap();
        folder
            .write("resources.yaml", resources.iter().map(|resource| format!("---\n{resource}\n")).collect::<String>());
        let own = json!({"resources": ["resources.yaml"], "components": ["tranche"]});
        folder.write("kustomization.yaml", with(own, kustomization));
        folder
    }

    fn write(&self, file: &str, text: impl ToString) {
        fs::write(self.0.path().join(file), text.to_string()).unwrap();
    }

    fn build(&self, hub: &Cluster) -> Vec<Value> {
        serde_saphyr::from_multiple(&hub.kubectl_with(&["kustomize", self.0.path().to_str().unwrap()], "").ok())
            .unwrap()
    }
}

#[test]
fn the_config_maps_and_secrets_of_generators_are_rolled_out_and_an_edit_makes_a_revision() {
    let fleet = Scenario::begin("generators");
    let sources = json!([{"configMapRef": {"name": "plain"}}, {"secretRef": {"name": "secret"}}]);
    let variables = json!({"variablesFrom": [{"secretRef": {"name": "variables"}}]});
    let folder = Folder::new(
        json!({
            "namespace": fleet.name,
            "configMapGenerator": [{"name": "plain", "files": ["plain.yaml"]}],
            "secretGenerator": [
                {"name": "secret", "files": ["secret.yaml"]},
                {"name": "credentials", "files": ["kubeconfig"]},
                {"name": "variables", "literals": ["password=hunter2"]},
            ],
        }),
        &[
            with_spec(cluster("edge-1", json!({}), json!({"name": "credentials"})), variables),
            with_spec(fleet.policy("web", &[namespace(fleet.name)]), json!({"manifestsFrom": sources})),
            rollout_to("web", &["edge-1"]),
        ],
    );
    folder.write("kubeconfig", fs::read_to_string(fleet.spoke(1).plane.operator_kubeconfig()).unwrap());
    folder.write("secret.yaml", secret("login", json!({"password": "$(cluster.variables.password)"})));
    for revision in [1, 2] {
        folder.write("plain.yaml", config_map("settings", &revision.to_string()));
        fleet.hub.apply(&folder.build(&fleet.hub));
        fleet.wait_for("web", revision, "Succeeded");
        assert_eq!(fleet.spoke(1).get("configmaps/settings")["data"]["value"], revision.to_string());
    }
    assert_eq!(fleet.spoke(1).get("secrets/login")["data"]["password"], "aHVudGVyMg==");
}

#[test]
fn a_name_prefix_reaches_every_field_that_names_a_resource_of_the_hub() {
    let fleet = Scenario::begin("prefixes");
    let resources = |prefix: &str| {
        let [edge, base, web] = ["edge-1", "base", "web"].map(|name| format!("{prefix}{name}"));
        let target = json!({"clusterNames": [edge], "exclude": [edge]});
        // These name objects on the members, which the prefix does not rename.
        let (manifests, selectors) =
            ([config_map("web", "1")], json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "web"}]));
        let plan = json!({"policies": [web], "clusters": [edge, "spoke1"], "strategy": {"canaries": [edge]}, "dependsOn": [base]});
        vec![
            resource("ClusterGroupRollout", &base, json!({"promoteFrom": {"rollout": web}, "clusterSelector": {}})),
            resource("ClusterGroupRollout", &web, plan),
            cluster(&edge, json!({}), json!({"name": "spoke1"})),
            resource("FleetFreeze", &base, json!({"clusters": [edge], "except": [{"rollout": web}]})),
            resource("FleetOverride", &base, json!({"targetCluster": target, "resourceSelectors": selectors})),
            resource("FleetOverride", &web, json!({"policies": [web], "overrideRules": [{"targetCluster": target}]})),
            resource("FleetPolicy", &web, json!({"manifests": manifests})),
            resource("RolloutApproval", &web, json!({"rollout": web})),
        ]
    };
    let mut built = Folder::new(json!({"namePrefix": "eu-"}), &resources("")).build(&fleet.hub);
    built.sort_by_key(|resource| (resource["kind"].to_string(), resource["metadata"]["name"].to_string()));
    assert_eq!(built, resources("eu-"));
}

/// The path of the name in each field below `path` whose own name ends in `Ref`.
fn references(path: &str, schema: &Value) -> Vec<String> {
    let schema = schema.get("items").unwrap_or(schema);
    let fields = schema["properties"].as_object().into_iter().flatten();
    let below = fields.flat_map(|(name, field)| references(&format!("{path}/{name}"), field));
    path.ends_with("Ref").then(|| format!("{path}/name")).into_iter().chain(below).collect()
}

#[test]
fn no_reference_in_a_crd_is_left_out_of_the_configuration() {
    let text = fs::read_to_string(repository().join("gitops/kustomize/name-references.yaml")).unwrap();
    let configuration: Value = serde_saphyr::from_str(&text).unwrap();
    let referents = configuration["nameReference"].as_array().unwrap();
    let listed: Vec<_> = referents.iter().flat_map(|referent| referent["fieldSpecs"].as_array().unwrap()).collect();
    let mut checked = 0;
    for crd in tranche_api::crds() {
        let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        for path in references("spec", spec) {
            let field = json!({"group": "tranche.dev", "kind": crd["spec"]["names"]["kind"], "path": path});
            assert!(listed.contains(&&field), "name-references.yaml lacks {field}");
            checked += 1;
        }
    }
    assert!(checked > 0, "the CRDs' references were not found");
}
