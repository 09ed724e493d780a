//! The request that each kind of receiver is sent. Whatever a cluster or a user has written goes only into fields that the
//! receiver shows as plain text.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::{FleetNotifier, Notification, NotifierEvent, NotifierType, digest, one_line};

use super::{commit, receiver::ReceiverKeys, text};

/// One request to a receiver.
pub struct ReceiverRequest {
    /// The message's id.
    pub id: String,
    /// Where it goes.
    pub url: String,
    /// Its headers, which may hold a token.
    pub headers: Vec<(&'static str, String)>,
    /// What is posted. With none, it is a GET.
    pub body: Option<Value>,
}

struct Letter<'a> {
    notifier: &'a FleetNotifier,
    namespace: &'a str,
    notification: &'a Notification,
    title: String,
    /// For the CloudEvent's type.
    event: String,
    link: Option<String>,
}

/// The request for one message. It is the same at every try.
pub fn request(notifier: &FleetNotifier, keys: &ReceiverKeys, notification: &Notification) -> ReceiverRequest {
    Letter::new(notifier, notification).request(keys)
}

/// The requests of a trial. A pager's incident is resolved at once, and a Git host is only asked for the repository.
pub fn trial(notifier: &FleetNotifier, keys: &ReceiverKeys, id: &str, now: Timestamp) -> Vec<ReceiverRequest> {
    let name = notifier.metadata.name.as_deref().unwrap_or_default();
    let of = |event| {
        let mut notification = text::plain(event, &format!("{name}:test"), "Nothing has happened to any rollout.", now);
        notification.id = digest(&(&notifier.metadata.uid, id));
        let letter = Letter::new(notifier, &notification);
        let title = format!("A test of the FleetNotifier {}/{name}", letter.namespace);
        Letter { title, event: "test".into(), link: notifier.spec.page_url.clone(), ..letter }.request(keys)
    };
    match notifier.spec.type_ {
        NotifierType::PagerDuty => vec![of(NotifierEvent::Halted), of(NotifierEvent::Recovered)],
        NotifierType::GitHub | NotifierType::GitLab => {
            vec![ReceiverRequest { url: keys.url.clone(), body: None, ..of(NotifierEvent::Started) }]
        }
        NotifierType::Slack | NotifierType::Teams | NotifierType::Webhook => vec![of(NotifierEvent::Started)],
    }
}

impl<'a> Letter<'a> {
    fn new(notifier: &'a FleetNotifier, notification: &'a Notification) -> Self {
        let namespace = notifier.metadata.namespace.as_deref().unwrap_or_default();
        let page = notifier.spec.page_url.as_ref().map(|page| page.trim_end_matches('/'));
        let link = page.map(|page| format!("{page}/#/{namespace}/{}", notification.rollout));
        let (title, event) = (text::title(namespace, notification), notification.event.to_string().to_lowercase());
        Self { notifier, namespace, notification, title, event, link }
    }

    fn request(&self, ReceiverKeys { url, token }: &ReceiverKeys) -> ReceiverRequest {
        let (mut url, mut content_type) = (url.clone(), "application/json");
        let bearer = (!token.is_empty()).then(|| ("authorization", format!("Bearer {token}")));
        let (body, mut headers) = match self.notifier.spec.type_ {
            NotifierType::Slack => (self.slack(), Vec::new()),
            NotifierType::Teams => (self.teams(), Vec::new()),
            NotifierType::PagerDuty => (self.pager_duty(token), Vec::new()),
            NotifierType::Webhook => {
                content_type = "application/cloudevents+json; charset=utf-8";
                (self.cloud_event(), Vec::from_iter(bearer))
            }
            type_ @ (NotifierType::GitHub | NotifierType::GitLab) => {
                url += &format!("/statuses/{}", commit::sha(self.notification).unwrap_or_default());
                let own = match type_ == NotifierType::GitHub {
                    true => bearer.into_iter().chain([("accept", "application/vnd.github+json".into())]).collect(),
                    false => vec![("private-token", token.clone())],
                };
                (self.commit_status(type_ == NotifierType::GitHub), own)
            }
        };
        headers.push(("content-type", content_type.into()));
        ReceiverRequest { id: self.notification.id.clone(), url, headers, body: Some(body) }
    }

    fn paragraphs(&self) -> Vec<String> {
        text::paragraphs(self.namespace, self.notification)
    }

    /// `text` is what a phone's notification shows. It has names alone, which cannot hold Slack's `<`, `>` or `&`.
    fn slack(&self) -> Value {
        let plain = |text: &str| json!({"type": "plain_text", "text": text, "emoji": false});
        let header = json!({"type": "header", "text": plain(&one_line(&self.title, 150))});
        // Slack reads `<!channel>` and `<@U1>` even in some plain text, and shows these three escapes as their characters.
        let section = |text: &String| {
            let escaped = one_line(text, 2900).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            json!({"type": "section", "text": plain(&escaped)})
        };
        let link = self.link.iter().map(
            |link| json!({"type": "section", "text": {"type": "mrkdwn", "text": format!("<{link}|Open the page>")}}),
        );
        let blocks: Vec<_> = [header].into_iter().chain(self.paragraphs().iter().map(section)).chain(link).collect();
        json!({"text": self.title, "mrkdwn": false, "blocks": blocks, "unfurl_links": false, "unfurl_media": false})
    }

    /// An Adaptive Card. Unlike a `TextBlock`, a `TextRun` is not read as Markdown.
    fn teams(&self) -> Value {
        let block = |run: Value| json!({"type": "RichTextBlock", "inlines": [run]});
        let color = if self.notification.event.is_trouble() { "Attention" } else { "Default" };
        let title =
            block(json!({"type": "TextRun", "text": self.title, "weight": "Bolder", "size": "Medium", "color": color}));
        let paragraphs = self.paragraphs().into_iter().map(|text| block(json!({"type": "TextRun", "text": text})));
        let actions =
            self.link.iter().map(|link| json!({"type": "Action.OpenUrl", "title": "Open the page", "url": link}));
        let body: Vec<_> = [title].into_iter().chain(paragraphs).collect();
        let card = json!({
            "type": "AdaptiveCard",
            "version": "1.4",
            "body": body,
            "actions": actions.collect::<Vec<_>>(),
            "msteams": {"width": "Full"},
        });
        json!({"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]})
    }

    /// One `dedup_key` for each rollout makes one incident of all its trouble.
    fn pager_duty(&self, routing_key: &str) -> Value {
        let (notification, source) = (self.notification, format!("{}/{}", self.namespace, self.notification.rollout));
        let mut event =
            json!({"routing_key": routing_key, "dedup_key": format!("tranche/{source}"), "event_action": "resolve"});
        if notification.event.is_trouble() {
            event["event_action"] = "trigger".into();
            event["links"] = self.link.iter().map(|link| json!({"href": link, "text": "Open the page"})).collect();
            event["payload"] = json!({
                "summary": one_line(&format!("{}: {}", self.title, notification.message), 1024),
                "source": source,
                "severity": if notification.phase.is_some() { "error" } else { "info" },
                "timestamp": notification.time,
                "class": self.event,
                "custom_details": self.data(),
            });
        }
        event
    }

    /// GitHub takes 140 characters of description, and none from beyond Unicode's first plane. GitLab takes 255.
    fn commit_status(&self, is_github: bool) -> Value {
        let [github, gitlab] = commit::state(self.notification.event).unwrap_or_default();
        let words = self.notification.message.replace(|c: char| c.len_utf16() > 1, "?");
        let name = format!("tranche/{}/{}", self.namespace, self.notification.rollout);
        let mut status = match is_github {
            true => json!({"state": github, "context": name, "description": one_line(&words, 140)}),
            false => json!({"state": gitlab, "name": name, "description": one_line(&words, 255)}),
        };
        self.link.iter().for_each(|link| status["target_url"] = link.as_str().into());
        status
    }

    fn cloud_event(&self) -> Value {
        json!({
            "specversion": "1.0",
            "id": self.notification.id,
            "type": format!("dev.tranche.rollout.{}", self.event),
            "source": format!("/apis/tranche.dev/v1alpha1/namespaces/{}/clustergrouprollouts", self.namespace),
            "subject": self.notification.rollout,
            "time": self.notification.time,
            "datacontenttype": "application/json",
            "data": self.data(),
        })
    }

    fn data(&self) -> Value {
        let mut data = json!(self.notification);
        (data["namespace"], data["title"], data["url"]) =
            (self.namespace.into(), self.title.as_str().into(), json!(self.link));
        data.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        data
    }
}
