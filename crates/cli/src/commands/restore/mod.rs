//! `tranche restore`. It writes to the member itself, so it works while the operator is down.

mod objects;

use std::{io::IsTerminal, process::ExitCode};

use anyhow::{Context, Result, anyhow, bail};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, api::ListParams};
use tranche_api::{BackupHead, FleetCluster, count, marks, seconds, some_names};
use tranche_delivery::Session;
use tranche_operator::{Backup, BackupError, read_backup};

use self::objects::Saved;
use super::status::fetch;
use crate::{
    connection::{Connection, call},
    files::BadInput,
    hub,
    member::MemberAccess,
    names::{self, Kind},
    output::{Format, agrees, print, remark, say, titled_table},
};

#[derive(clap::Args)]
pub struct RestoreArguments {
    /// The rollout, as NAME, rollout/NAME or rollout NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    name: Vec<String>,
    /// The FleetCluster to restore
    #[arg(long, value_name = "NAME", value_parser = names::resource, required_unless_present = "list")]
    cluster: Option<String>,
    /// Use the backup from before this revision [default: the newest]
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
    /// List the backups, and change nothing
    #[arg(long, group = "mode")]
    list: bool,
    /// Show the diff, and change nothing
    #[arg(long, group = "mode")]
    dry_run: bool,
    /// Do not ask before restoring
    #[arg(long, short, group = "mode")]
    yes: bool,
    /// Hand restored objects back to the rollout, which makes them as it has pinned them
    #[arg(long, group = "mode")]
    resume: bool,
    #[command(flatten)]
    access: MemberAccess,
}

pub async fn run(arguments: RestoreArguments, connection: &Connection, format: Option<Format>) -> Result<ExitCode> {
    let (name, hub) = (&Kind::Rollout.name(&arguments.name)?, connection.client().await?);
    let rollout = fetch::rollout(&hub, name).await?;
    arguments.access.check_names(&hub, |_| false).await?;
    let mut heads = heads(&hub, name, arguments.cluster.as_deref()).await?;
    let revisions = some_names(heads.iter().map(|head| head.revision.to_string()));
    heads.retain(|head| arguments.revision.is_none_or(|revision| revision == head.revision));
    let Some(cluster) = arguments.cluster.as_deref().filter(|_| !arguments.list) else {
        return list(&heads, format).map(|()| ExitCode::SUCCESS);
    };
    let clusters = Api::<FleetCluster>::default_namespaced(hub.clone());
    let found = call("read the FleetCluster", clusters.get_opt(cluster));
    let found = found.await?.with_context(|| format!("there is no FleetCluster {cluster}"))?;
    let connect = async || {
        let session = arguments.access.connect(&hub, &found, rollout.spec.service_account.as_ref()).await;
        session.with_context(|| format!("cannot connect to {cluster}"))
    };
    let Some(head) = heads.last() else {
        match arguments.revision {
            _ if rollout.spec.backup.is_none() && revisions.is_empty() => {
                bail!("the rollout {name} takes no backups: it has no spec.backup")
            }
            Some(revision) if !revisions.is_empty() => {
                bail!("{cluster} has no backup from before revision {revision}, only from before: {revisions}")
            }
            _ => bail!("the rollout {name} has no backup of {cluster}"),
        }
    };
    if arguments.resume {
        let (session, mut resumed) = (connect().await?, 0);
        for head in &heads {
            for saved in Saved::all(&read(&hub, head).await?) {
                resumed += usize::from(saved.resume(&session).await.with_context(|| saved.id.to_string())?);
            }
        }
        let objects = count(resumed, "object");
        say(format_args!(
            "Took the pause off {objects} on {cluster}. Those that {name} holds now go back to its pin."
        ))?;
        return Ok(ExitCode::SUCCESS);
    }
    let backup = read(&hub, head).await?;
    let (revision, time) = (head.revision, seconds(head.time).0);
    say(format_args!("The backup of {cluster} from before revision {revision}, taken at {time}:"))?;
    let stable = rollout.status.as_ref().and_then(|status| status.stable_revision);
    let last_well = stable.and_then(|stable| heads.iter().find(|it| it.revision > stable));
    if let Some(earlier) = last_well.map(|it| it.revision).filter(|earlier| *earlier < revision) {
        say(format_args!(
            "Revision {earlier} had not succeeded either. To undo that too, go on with --revision {earlier}."
        ))?;
    }
    let (fleet, flags) = (hub.default_namespace(), arguments.access.flags());
    let resume = format!("tranche restore {name} -n {fleet} --cluster {cluster}{flags} --resume");
    restore(&*connect().await?, &backup, &arguments, &resume).await
}

async fn restore(session: &Session, backup: &Backup, arguments: &RestoreArguments, resume: &str) -> Result<ExitCode> {
    let (mut due, mut failures) = (Vec::new(), 0);
    for saved in Saved::all(backup) {
        if let Some(reason) = saved.left_alone() {
            say(format_args!("{} is left as it is: {reason}.", saved.id))?;
            continue;
        }
        match saved.diff(session).await {
            Ok(None) => {}
            Ok(Some(diff)) => {
                say(diff)?;
                due.push(saved);
            }
            Err(error) => {
                failures += 1;
                remark(format_args!("{} cannot be restored: {error:#}", saved.id));
            }
        }
    }
    if !backup.added.is_empty() {
        say(format_args!("These were not there before, and are left as they are: {}.", some_names(&backup.added)))?;
    }
    if due.is_empty() {
        say("Nothing to restore.")?;
    } else if !arguments.dry_run && (arguments.yes || confirm(due.len())?) {
        let mut restored = 0;
        for saved in &due {
            match saved.put_back(session).await {
                Ok(()) => restored += 1,
                Err(error) => remark(format_args!("{} is not restored: {error:#}", saved.id)),
            }
        }
        failures += due.len() - restored;
        say(format_args!(
            "Restored {restored} of {}. Each is annotated {}, so no repair or revision touches it until: {resume}",
            count(due.len(), "object"),
            marks::PAUSE_REPAIR,
        ))?;
    }
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn confirm(objects: usize) -> Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Err(BadInput("nothing is changed: there is no terminal to ask on. Give --yes".into()).into());
    }
    agrees(&format!("Restore {}?", count(objects, "object")))
}

async fn heads(hub: &Client, rollout: &str, cluster: Option<&str>) -> Result<Vec<BackupHead>> {
    let cluster = cluster.map(|name| format!(",{}={name}", marks::CLUSTER)).unwrap_or_default();
    let params = ListParams::default().labels(&format!("{},{}={rollout}{cluster}", marks::BACKUP, marks::ROLLOUT));
    let secrets =
        call("list the backups", Api::<Secret>::default_namespaced(hub.clone()).list_metadata(&params)).await?;
    Ok(BackupHead::all(secrets.iter().map(|secret| &secret.metadata)))
}

async fn read(hub: &Client, head: &BackupHead) -> Result<Backup> {
    read_backup(head, |name| hub::secret(hub, name)).await.map_err(|error| match error {
        BackupError::Fetch(error) => error,
        error => anyhow!("{error}"),
    })
}

fn list(heads: &[BackupHead], format: Option<Format>) -> Result<()> {
    let row = |it: &BackupHead| {
        vec![
            it.cluster.clone(),
            it.revision.to_string(),
            seconds(it.time).0.to_string(),
            it.objects.to_string(),
            it.name(),
        ]
    };
    let titles = ["CLUSTER", "BEFORE REVISION", "TAKEN", "OBJECTS", "SECRET"];
    match format {
        Some(format) => print(&heads, format),
        None if heads.is_empty() => say("There is no backup."),
        None => say(titled_table(&titles, heads.iter().map(row)).join("\n")),
    }
}
