//! What a notifier's Secret must have, and what a receiver's answer means. No message here quotes the Secret or the answer.

use tranche_api::NotifierType;

use super::commit;

/// Where a notifier sends, and with which token.
pub struct ReceiverKeys {
    /// For a Git host, the repository's address in its API.
    pub url: String,
    pub(super) token: String,
}

impl ReceiverKeys {
    /// From the Secret's `url` and `token`, either of which may be empty. The error says what the Secret lacks.
    pub fn new(type_: NotifierType, url: &str, token: &str) -> Result<Self, &'static str> {
        let url = match type_ {
            NotifierType::PagerDuty if token.is_empty() => {
                return Err("needs the key token, with the service's integration key");
            }
            NotifierType::PagerDuty if url.is_empty() => "https://events.pagerduty.com/v2/enqueue".into(),
            NotifierType::GitHub | NotifierType::GitLab if token.is_empty() => return Err("needs the key token"),
            NotifierType::GitHub | NotifierType::GitLab => commit::repository(type_, url).ok_or(
                "needs the key url, with the repository's address, such as https://git.example.com/team/fleet",
            )?,
            _ if url.is_empty() => return Err("needs the key url"),
            NotifierType::PagerDuty | NotifierType::Slack | NotifierType::Teams | NotifierType::Webhook => {
                url.to_owned()
            }
        };
        Ok(Self { url, token: token.trim_start_matches("Bearer ").to_owned() })
    }
}

/// Why a receiver has not taken a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeliveryError {
    /// In words.
    pub message: String,
    /// Whether it may take others all the same.
    pub is_of_the_message: bool,
}

/// What the receiver's answer says, in words.
pub fn read_answer(type_: NotifierType, code: u16, body: &str) -> Result<String, DeliveryError> {
    // GitLab refuses the state that a commit already has.
    let is_repeat = type_ == NotifierType::GitLab && code == 400 && body.contains("Cannot transition status");
    if (200..300).contains(&code) || is_repeat {
        return Ok(format!("The receiver answers with status {code}"));
    }
    let is_slacks_word = type_ == NotifierType::Slack
        && (1..=50).contains(&body.len())
        && body.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let meaning = match code {
        _ if is_slacks_word => body,
        300..400 => "a redirect, which is not followed",
        401 | 403 => "it does not accept the credentials",
        404 | 410 => "it does not know the address",
        400 if type_ == NotifierType::PagerDuty => "check the integration key",
        422 if type_ == NotifierType::GitHub => "check that tranche.dev/source has a whole hash of this repository",
        429 => "it limits the rate of requests",
        500.. => "it fails",
        _ => "it refuses the message",
    };
    let is_of_the_message = matches!(code, 400 | 413 | 422) || (type_ == NotifierType::GitLab && code == 404);
    Err(DeliveryError { message: format!("The receiver answers with status {code}: {meaning}"), is_of_the_message })
}
