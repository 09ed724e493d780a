//! The places in a fleet's budgets: which are taken, and whether one more turn fits.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
    sync::Arc,
};

use jiff::Timestamp;
use tranche_api::{ClusterGroupRollout, Disruption, DisruptionCause, FleetBudget, FleetCluster};

use super::{
    freezes::selects_rollout,
    load::{Load, Occupant},
};

/// Whether a budget has a say in this rollout's turn on this cluster.
pub fn covers(budget: &FleetBudget, rollout: &ClusterGroupRollout, cluster: &FleetCluster) -> bool {
    selects_rollout(budget.spec.rollout_selector.as_ref(), rollout.metadata.labels.as_ref())
        && budget.spec.cluster_selector.matches(cluster.labels())
}

/// Every budget of a fleet. The default has none, and refuses nothing.
#[derive(Clone, Default)]
pub struct Places<'a>(pub(super) Vec<BudgetAccount<'a>>);

/// One budget.
#[derive(Clone)]
pub(super) struct BudgetAccount<'a> {
    budget: &'a FleetBudget,
    load: &'a Load,
    /// The group of each cluster that it covers.
    pub group_of: Rc<HashMap<&'a str, &'a str>>,
    pub groups: BTreeMap<&'a str, GroupAccount<'a>>,
}

#[derive(Clone, Default)]
pub(super) struct GroupAccount<'a> {
    pub total: usize,
    pub limit: Option<usize>,
    /// By cluster.
    pub holders: BTreeMap<&'a str, Vec<Holder<'a>>>,
}

#[derive(Clone, Copy)]
pub(super) struct Holder<'a> {
    pub rollout: &'a str,
    /// `None` if its turn there is only about to start.
    pub occupant: Option<&'a Occupant>,
}

/// Why a turn does not fit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoPlace {
    pub budget: String,
    pub limit: BudgetLimit,
    /// Who has the places.
    pub holders: Vec<Disruption>,
    /// The rollouts that are about to take the others.
    pub ahead: Vec<String>,
    /// The clusters that fill the group, if nothing will free it but a turn on one of them.
    pub stuck: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BudgetLimit {
    /// `maxDisrupted`. `group` is the label and its value, if the budget has groups.
    Disrupted {
        most: usize,
        group: Option<(String, String)>,
    },
    RolloutsPerCluster(usize),
}

impl<'a> Places<'a> {
    pub fn new(budgets: &'a [Arc<FleetBudget>], clusters: &'a [Arc<FleetCluster>], load: &'a Load) -> Self {
        Self(budgets.iter().map(|budget| BudgetAccount::new(budget, clusters, load)).collect())
    }

    /// Gives the rollouts that have waited longer than this one what they could take now. One that can take nothing keeps
    /// nothing, so no two wait for each other.
    pub fn after_those_ahead_of(mut self, load: &'a Load, rollout: &str, since: Option<Timestamp>) -> Self {
        for (other, waiter) in load.waiters.iter().filter(|(other, _)| other != rollout) {
            if since.is_none_or(|since| (waiter.since, &**other) < (since, rollout)) {
                waiter.clusters.iter().filter(|cluster| self.take(other, cluster)).take(waiter.most).for_each(drop);
            }
        }
        self
    }

    pub fn is_unlimited(&self) -> bool {
        self.0.is_empty()
    }

    pub fn fits(&self, rollout: &str, cluster: &str) -> bool {
        self.0.iter().all(|account| account.exceeded(rollout, cluster).is_none())
    }

    /// Takes a place in each budget, if each has one.
    pub fn take(&mut self, rollout: &'a str, cluster: &'a str) -> bool {
        let fits = self.fits(rollout, cluster);
        for account in self.0.iter_mut().filter(|_| fits) {
            account.add(cluster, Holder { rollout, occupant: None });
        }
        fits
    }

    /// Whether unhealthy clusters fill this cluster's group in this budget.
    pub fn is_full_of_failures(&self, budget: &str, rollout: &str, cluster: &str) -> bool {
        let account = self.0.iter().find(|account| account.budget.metadata.name.as_deref() == Some(budget));
        let group = account.and_then(|account| account.groups.get(account.group(rollout, cluster)?));
        group.is_some_and(|group| group.limit.is_some_and(|limit| group.stuck("").count() >= limit))
    }

    /// The first budget that a turn does not fit.
    pub fn refusal(&self, rollout: &str, cluster: &str) -> Option<NoPlace> {
        self.0.iter().find_map(|account| account.refusal(rollout, cluster))
    }
}

impl<'a> BudgetAccount<'a> {
    fn new(budget: &'a FleetBudget, clusters: &'a [Arc<FleetCluster>], load: &'a Load) -> Self {
        let (spec, mut groups) = (&budget.spec, BTreeMap::<_, GroupAccount>::new());
        let value = |cluster: &'a FleetCluster| spec.per.as_ref().and_then(|key| cluster.labels().get(key));
        let covered = clusters.iter().filter(|cluster| spec.cluster_selector.matches(cluster.labels()));
        let group_of: HashMap<_, _> = covered.map(|it| (it.name(), value(it).map_or("", String::as_str))).collect();
        group_of.values().for_each(|value| groups.entry(*value).or_default().total += 1);
        for group in groups.values_mut() {
            group.limit = spec.max_disrupted.as_ref().map(|most| most.of(group.total).unwrap_or(1).max(1));
        }
        let mut account = Self { budget, load, group_of: Rc::new(group_of), groups };
        for occupant in &load.occupants {
            let Disruption { cluster, rollout, .. } = &occupant.disruption;
            account.add(cluster, Holder { rollout, occupant: Some(occupant) });
        }
        account
    }

    /// The group in which this rollout's turn on this cluster counts, if it does.
    fn group(&self, rollout: &str, cluster: &str) -> Option<&'a str> {
        let is_selected = || selects_rollout(self.budget.spec.rollout_selector.as_ref(), self.load.labels.get(rollout));
        self.group_of.get(cluster).copied().filter(|_| is_selected())
    }

    fn add(&mut self, cluster: &'a str, holder: Holder<'a>) {
        if let Some(group) = self.group(holder.rollout, cluster).and_then(|value| self.groups.get_mut(value)) {
            group.holders.entry(cluster).or_default().push(holder);
        }
    }

    /// The group and the limit that this turn would go past: with `true`, `maxDisrupted`. A cluster that is disrupted
    /// already costs nothing more.
    pub fn exceeded(&self, rollout: &str, cluster: &str) -> Option<(&'a str, usize, bool)> {
        let value = self.group(rollout, cluster)?;
        let group = self.groups.get(value)?;
        let Some(holders) = group.holders.get(cluster) else {
            return group.limit.filter(|limit| group.holders.len() >= *limit).map(|limit| (value, limit, true));
        };
        let most = self.budget.spec.max_rollouts_per_cluster?.max(1) as usize;
        (holders.iter().filter(|holder| holder.locks_out(rollout)).count() >= most).then_some((value, most, false))
    }

    fn refusal(&self, rollout: &str, cluster: &str) -> Option<NoPlace> {
        let (value, most, is_of_group) = self.exceeded(rollout, cluster)?;
        let group = self.groups.get(value)?;
        let all = group.holders.iter().flat_map(|(name, holders)| holders.iter().map(move |holder| (*name, holder)));
        let in_the_way = all.filter(|(name, holder)| is_of_group || (*name == cluster && holder.locks_out(rollout)));
        let (holders, ahead): (Vec<&Holder>, Vec<_>) =
            in_the_way.map(|(_, holder)| holder).partition(|it| it.occupant.is_some());
        let mut ahead: Vec<_> = ahead.iter().map(|holder| holder.rollout.to_owned()).collect();
        ahead.sort();
        ahead.dedup();
        let stuck = Vec::from_iter(group.stuck(rollout).filter(|_| is_of_group).map(str::to_owned));
        Some(NoPlace {
            budget: self.budget.metadata.name.clone().unwrap_or_default(),
            limit: match is_of_group {
                true => {
                    BudgetLimit::Disrupted { most, group: self.budget.spec.per.clone().zip(Some(value.to_owned())) }
                }
                false => BudgetLimit::RolloutsPerCluster(most),
            },
            holders: holders.iter().filter_map(|holder| Some(holder.occupant?.disruption.clone())).collect(),
            ahead,
            stuck: if stuck.len() >= most { stuck } else { Vec::new() },
        })
    }
}

impl<'a> GroupAccount<'a> {
    /// The clusters that are unhealthy, or wait for this rollout.
    pub fn stuck(&self, rollout: &str) -> impl Iterator<Item = &'a str> {
        let is_stuck = move |holder: &Holder| holder.why().is_unhealthy() || holder.awaits(rollout);
        self.holders.iter().filter(move |(_, holders)| holders.iter().any(is_stuck)).map(|(cluster, _)| *cluster)
    }
}

impl Holder<'_> {
    pub fn why(&self) -> DisruptionCause {
        self.occupant.map_or(DisruptionCause::InProgress, |occupant| occupant.disruption.why)
    }

    fn awaits(&self, rollout: &str) -> bool {
        self.occupant.is_some_and(|occupant| occupant.awaits.as_deref() == Some(rollout))
    }

    fn locks_out(&self, rollout: &str) -> bool {
        self.rollout != rollout && self.occupant.is_none_or(|occupant| occupant.locks) && !self.awaits(rollout)
    }
}
