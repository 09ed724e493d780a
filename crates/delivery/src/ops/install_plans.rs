//! Approving the Operator Lifecycle Manager's InstallPlans.

use http::Method;
use serde_json::{Value, json};
use tranche_api::{Failure, ObjectId, marks};

use super::apply::MERGE;
use crate::{
    Session,
    error::{
        network::not_served,
        refusal::{CallError, Subject},
    },
    rest::resource::Resource,
};

impl Session {
    /// Approves the InstallPlan `name` of a Subscription, unless there is an `objection` to what it installs.
    /// That is also told the versions that the Subscriptions beside it are annotated with.
    pub async fn approve(
        &self,
        subscription: &ObjectId,
        name: &str,
        objection: impl Fn(&[&str], &[&str]) -> Option<Failure>,
    ) -> Result<(), CallError> {
        let id = ObjectId { kind: "InstallPlan".into(), name: name.into(), ..subscription.clone() };
        let resource = self.resolve_any(&id.group, "v1alpha1", &id.kind).await?.ok_or_else(not_served)?;
        let plan = self.get_whole(&resource, &id).await?.ok_or(CallError::Changed)?;
        if plan["spec"]["approved"] == true {
            return Err(CallError::Changed);
        }
        let subscriptions = Resource { plural: "subscriptions".into(), ..(*resource).clone() };
        let answer =
            self.rest.call(Subject::Secret, Method::GET, &subscriptions.collection(subscription), None).await?;
        let (_, beside) = self.outcome(&subscriptions, answer)?;
        let beside = beside["items"].as_array().into_iter().flatten();
        let named: Vec<_> =
            beside.filter_map(|it| it["metadata"]["annotations"][marks::APPROVE_CSV].as_str()).collect();
        let installs = plan["spec"]["clusterServiceVersionNames"].as_array().into_iter().flatten();
        if let Some(failure) = objection(&installs.filter_map(Value::as_str).collect::<Vec<_>>(), &named) {
            return Err(failure.into());
        }
        let patch =
            json!({"metadata": {"resourceVersion": plan["metadata"]["resourceVersion"]}, "spec": {"approved": true}});
        let path = format!("{}?fieldManager={}", resource.path(&id), marks::FIELD_MANAGER);
        let answer = self.rest.call(Subject::Plain, Method::PATCH, &path, Some((MERGE, &patch))).await?;
        self.outcome(&resource, answer).map(drop)
    }
}
