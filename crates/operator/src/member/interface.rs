//! What the target controller needs of a member, whichever way it is reached.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use tranche_api::{Failure, FleetCluster, Inventory, LiveObject, ObjectId, RulesVersion};
use tranche_delivery::{CallError, Desired, Resource, Session};
use tranche_plan::target::ObjectState;
use tranche_render::RenderedPolicy;

use super::{first_lists::FirstLists, observed::Observed};
use crate::{runtime::key::Key, sources::pinned::Renders};

/// What to look at on a member.
#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub rollout: &'a Key,
    pub cluster: &'a FleetCluster,
    pub turn: u64,
    /// The rules that the objects are judged by.
    pub rules: RulesVersion,
    /// `None` if the pin cannot be rendered, recorded or carried out. Nothing that is held for the target may then be cleared away.
    pub policies: Option<&'a [RenderedPolicy]>,
    pub renders: &'a Renders,
    pub inventory: &'a Inventory,
    pub first_lists: &'a FirstLists,
}

/// An object on a member, and its kind there.
pub type Address<'a> = (&'a Arc<Resource>, &'a ObjectId);

pub type Written<'a, T = ()> = BoxFuture<'a, Result<T, CallError>>;

/// One target's way to its member. Each write names the object as it was `seen`, and fails if that has changed.
pub trait Member: Send + Sync {
    /// What is known of the wanted and the recorded objects, without asking for each.
    fn observe<'s, 'a: 's>(&'s mut self, lookup: Lookup<'a>) -> BoxFuture<'s, Observed<'a>>;

    /// Asks about objects by name.
    fn look<'a>(
        &'a self,
        observed: &'a Observed<'a>,
        ids: Vec<ObjectId>,
    ) -> BoxFuture<'a, Vec<(ObjectId, ObjectState)>>;

    /// The whole of an object, for a backup; `None` if it does not exist.
    fn copy<'a>(&'a self, at: Address<'a>) -> BoxFuture<'a, Result<Option<Value>, Failure>>;

    fn apply<'a>(&'a self, at: Address<'a>, desired: &'a Desired<'a>, seen: Option<&'a LiveObject>) -> Written<'a>;

    /// Puts back an object that has drifted. Returns the paths of the fields that the member has kept all the same.
    fn repair<'a>(
        &'a self,
        at: Address<'a>,
        desired: &'a Desired<'a>,
        seen: Option<&'a LiveObject>,
    ) -> Written<'a, Vec<String>>;

    fn delete<'a>(&'a self, at: Address<'a>, seen: &'a LiveObject) -> Written<'a>;

    /// Takes tranche's marks off an object, and leaves it there.
    fn release<'a>(&'a self, at: Address<'a>, seen: &'a LiveObject) -> Written<'a>;

    /// Whether a write only leaves a request, which an agent carries out later and in any order.
    fn is_relayed(&self) -> bool {
        false
    }

    /// For what takes a connection of the hub's own: dry runs, Events, InstallPlans and pods.
    fn session(&self) -> Option<&Arc<Session>> {
        None
    }

    /// Returns once something that was observed has changed. One that wakes the controller by the hub's stores never does.
    fn changed(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }
}
