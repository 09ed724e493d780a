//! What `tranche join --agent` tells an agent, in the Secret `tranche-agent`.

use tranche_api::{Labels, names};

use crate::secrets::{AgentSecrets, text};

/// Which hub to dial, and as whom.
#[derive(Clone)]
pub struct AgentSettings {
    /// The hub's address for agents.
    pub url: String,
    /// The fleet's certificate authority, in PEM.
    pub authority: String,
    /// The fleet.
    pub fleet: String,
    /// The FleetCluster.
    pub cluster: String,
    /// The join token.
    pub token: String,
}

const KEYS: [&str; 5] = ["url", "ca.crt", "fleet", "cluster", "token"];

impl AgentSettings {
    /// The Secret's `stringData`.
    pub fn into_data(self) -> Labels {
        let values = [self.url, self.authority, self.fleet, self.cluster, self.token];
        KEYS.map(str::to_owned).into_iter().zip(values).collect()
    }

    /// `None` if there is no such Secret.
    pub(crate) async fn read(secrets: &AgentSecrets) -> Result<Option<Self>, String> {
        Ok(secrets.read(names::AGENT).await?.map(|data| {
            let [url, authority, fleet, cluster, token] = KEYS.map(|key| text(&data, key).trim().to_owned());
            Self { url, authority, fleet, cluster, token }
        }))
    }
}
