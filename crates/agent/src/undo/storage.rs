//! Keeps an undo in Secrets. A later agent must be able to read them.
//!
//! Format 1: the Secret `undo.ROLLOUT` has an [`UndoHead`] as JSON. The saved objects are gzipped JSON, cut into the Secrets
//! `undo.ROLLOUT.BATCH.PART`. The head is written last and deleted first, so an undo exists only while it is whole.

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tranche_api::{
    Labels, ServiceAccountRef, marks, names,
    tunnel::{UndoObject, UndoOrder, UndoTurn},
};

use crate::secrets::{AgentSecrets, data, text};

/// A Secret holds 1 MiB.
const PART_BYTES: usize = 900 << 10;
const HEAD_KEY: &str = "undo";
const PART_KEY: &str = "objects";
const HEAD_LABEL: &str = "tranche.dev/undo-format";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndoHead {
    pub turn: UndoTurn,
    /// The rollout, as the marks on its objects have it.
    pub owner: String,
    pub after_millis: u64,
    pub service_account: Option<ServiceAccountRef>,
    /// Since when no new connection has succeeded.
    pub failing_since: Option<Timestamp>,
    /// Present from the moment that it begins to be carried out.
    pub outcome: Option<UndoOutcome>,
    parts: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct UndoOutcome {
    pub cause: String,
    pub left: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedObject {
    pub object: UndoObject,
    /// `None` if it did not exist.
    pub copy: Option<Value>,
}

impl UndoHead {
    pub fn new(fleet: &str, order: UndoOrder, failing_since: Option<Timestamp>) -> Self {
        let UndoOrder { turn, after_millis, service_account, .. } = order;
        let owner = format!("{fleet}/{}", turn.rollout);
        Self { turn, owner, after_millis, service_account, failing_since, outcome: None, parts: Vec::new() }
    }

    pub fn failing_for(&self) -> SignedDuration {
        self.failing_since.map(|since| Timestamp::now().duration_since(since)).unwrap_or_default()
    }
}

pub struct UndoStorage(pub AgentSecrets);

fn head_name(rollout: &str) -> String {
    format!("undo.{}", names::target_prefix(rollout).trim_end_matches('.'))
}

fn labels(rollout: &str) -> Labels {
    [(marks::UNDO.into(), rollout.into())].into()
}

impl UndoStorage {
    pub async fn heads(&self) -> Result<Vec<UndoHead>, String> {
        let mut heads = Vec::new();
        for name in self.0.names(&format!("{HEAD_LABEL}=1")).await? {
            match serde_json::from_str(&text(&self.0.read(&name).await?.unwrap_or_default(), HEAD_KEY)) {
                Ok(head) => heads.push(head),
                Err(_) => tracing::warn!("the Secret {name} holds no undo that can be read"),
            }
        }
        Ok(heads)
    }

    pub async fn objects(&self, head: &UndoHead) -> Result<Vec<SavedObject>, String> {
        let mut packed = Vec::new();
        for name in &head.parts {
            let part = self.0.read(name).await?.and_then(|mut data| data.remove(PART_KEY));
            packed.extend(part.ok_or_else(|| format!("the agent's Secret {name} is missing"))?.0);
        }
        let json = std::io::BufReader::new(GzDecoder::new(&packed[..]));
        serde_json::from_reader(json).or(Err("the agent's saved objects cannot be read".into()))
    }

    pub async fn update(&self, head: &UndoHead) -> Result<(), String> {
        let (mut labels, json) = (labels(&head.turn.rollout), serde_json::json!(head).to_string());
        labels.insert(HEAD_LABEL.into(), "1".into());
        self.0.write(&head_name(&head.turn.rollout), labels, data([(HEAD_KEY, &json)])).await
    }

    /// Stores an undo in place of the rollout's last, which stays whole until this one is.
    pub async fn replace(&self, mut head: UndoHead, objects: &[SavedObject]) -> Result<UndoHead, String> {
        let mut packed = GzEncoder::new(Vec::new(), Compression::default());
        let written = serde_json::to_writer(std::io::BufWriter::new(&mut packed), objects).map_err(Into::into);
        let packed = written.and_then(|()| packed.finish()).map_err(|error| error.to_string())?;
        let (rollout, batch) = (head.turn.rollout.clone(), fastrand::u32(..));
        for (part, bytes) in packed.chunks(PART_BYTES).enumerate() {
            let name = format!("{}.{batch:08x}.{part}", head_name(&rollout));
            self.0.write(&name, labels(&rollout), [(PART_KEY.into(), ByteString(bytes.into()))].into()).await?;
            head.parts.push(name);
        }
        self.update(&head).await?;
        self.sweep(&rollout, &head.parts).await;
        Ok(head)
    }

    pub async fn delete(&self, rollout: &str) -> Result<(), String> {
        self.0.delete(&head_name(rollout)).await?;
        self.sweep(rollout, &[]).await;
        Ok(())
    }

    /// Deletes the rollout's other parts. What a failure leaves goes with its next undo.
    async fn sweep(&self, rollout: &str, kept: &[String]) {
        let sweep = async {
            let names = self.0.names(&format!("{}={rollout},!{HEAD_LABEL}", marks::UNDO)).await?;
            for name in names.iter().filter(|name| !kept.contains(name)) {
                self.0.delete(name).await?;
            }
            Ok(())
        };
        sweep.await.unwrap_or_else(|error: String| tracing::warn!("{error}"));
    }
}
