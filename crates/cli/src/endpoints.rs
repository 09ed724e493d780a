//! The operator's flags for the endpoints that gates ask and notifiers send to. The sandbox takes them too.

use std::path::PathBuf;

use tranche_operator::Installation;
use tranche_source::AllowedSources;

#[derive(clap::Args)]
#[command(next_help_heading = "Endpoints for gates (each may be repeated)")]
pub struct EndpointArguments {
    /// Let notifiers send only to addresses that begin so, such as https://hooks.slack.com. Plain HTTP needs such a prefix. May be
    /// repeated [default: any https:// address]
    #[arg(long, value_name = "PREFIX", value_parser = address_prefix, help_heading = None)]
    allow_notify: Vec<String>,
    /// A Prometheus that gates can ask, such as default=http://prometheus.monitoring:9090
    #[arg(long, value_name = "NAME=URL", value_parser = url)]
    prometheus: Vec<(String, String)>,
    /// A file with the bearer token for that Prometheus. It is read again for each request
    #[arg(long, value_name = "NAME=FILE", value_parser = file)]
    prometheus_token_file: Vec<(String, PathBuf)>,
    /// A file with the certificate authority of that Prometheus, in PEM [default: the system's]
    #[arg(long, value_name = "NAME=FILE", value_parser = file)]
    prometheus_ca_file: Vec<(String, PathBuf)>,
    /// A file with a client certificate for that Prometheus, in PEM
    #[arg(long, value_name = "NAME=FILE", value_parser = file)]
    prometheus_cert_file: Vec<(String, PathBuf)>,
    /// A file with that certificate's key, in PEM
    #[arg(long, value_name = "NAME=FILE", value_parser = file)]
    prometheus_key_file: Vec<(String, PathBuf)>,
    /// A header for that Prometheus, such as 'default=X-Scope-OrgID: shop'
    #[arg(long, value_name = "NAME=HEADER", value_parser = header)]
    prometheus_header: Vec<(String, String)>,
    /// A webhook that gates can ask, such as change-desk=https://desk.example.com/check
    #[arg(long, value_name = "NAME=URL", value_parser = url)]
    webhook: Vec<(String, String)>,
    /// A file with the bearer token for that webhook. It is read again for each request
    #[arg(long, value_name = "NAME=FILE", value_parser = file)]
    webhook_token_file: Vec<(String, PathBuf)>,
    /// A file with the certificate authority of that webhook, in PEM [default: the system's]
    #[arg(long, value_name = "NAME=FILE", value_parser = file)]
    webhook_ca_file: Vec<(String, PathBuf)>,
    /// A file with a client certificate for that webhook, in PEM
    #[arg(long, value_name = "NAME=FILE", value_parser = file)]
    webhook_cert_file: Vec<(String, PathBuf)>,
    /// A file with that certificate's key, in PEM
    #[arg(long, value_name = "NAME=FILE", value_parser = file)]
    webhook_key_file: Vec<(String, PathBuf)>,
    /// A header for that webhook, such as 'change-desk=X-Team: shop'
    #[arg(long, value_name = "NAME=HEADER", value_parser = header)]
    webhook_header: Vec<(String, String)>,
    /// A file with the secret that signs the requests to that webhook, as whsec_BASE64
    #[arg(long, value_name = "NAME=FILE", value_parser = file)]
    webhook_secret_file: Vec<(String, PathBuf)>,
}

impl EndpointArguments {
    /// An installation with these endpoints, and defaults for all else.
    pub fn installation(self) -> anyhow::Result<Installation> {
        let mut installation = Installation::default();
        installation.allow_notify = AllowedSources::new(&self.allow_notify).map_err(anyhow::Error::msg)?;
        let (queries, webhooks) = (&mut installation.prometheus, &mut installation.webhooks);
        (queries.urls, queries.headers) = (self.prometheus, self.prometheus_header);
        (queries.token_files, queries.ca_files) = (self.prometheus_token_file, self.prometheus_ca_file);
        (queries.cert_files, queries.key_files) = (self.prometheus_cert_file, self.prometheus_key_file);
        (webhooks.urls, webhooks.headers) = (self.webhook, self.webhook_header);
        (webhooks.token_files, webhooks.ca_files) = (self.webhook_token_file, self.webhook_ca_file);
        (webhooks.cert_files, webhooks.key_files) = (self.webhook_cert_file, self.webhook_key_file);
        webhooks.secret_files = self.webhook_secret_file;
        Ok(installation)
    }
}

pub fn address_prefix(text: &str) -> Result<String, String> {
    AllowedSources::new(&[text.to_owned()]).map(|_| text.to_owned())
}

fn named(text: &str) -> Option<(String, String)> {
    let (name, value) = text.split_once('=').filter(|(name, value)| !name.is_empty() && !value.is_empty())?;
    Some((name.to_owned(), value.to_owned()))
}

fn url(text: &str) -> Result<(String, String), &'static str> {
    let pair = named(text).filter(|(_, url)| url.starts_with("http://") || url.starts_with("https://"));
    pair.ok_or("give a name and a URL, such as default=http://prometheus.monitoring:9090")
}

fn file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let pair = named(text).map(|(name, file)| (name, file.into()));
    pair.ok_or("give the name of a --prometheus or a --webhook, and a file, such as default=/var/run/secrets/token")
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    named(text)
        .ok_or("give the name of a --prometheus or a --webhook, and a header, such as 'default=X-Scope-OrgID: shop'")
}
