//! A real Prometheus, and a page of samples for it to scrape.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tranche_sandbox::Prometheus;

use crate::{Scenario, eventually, repository};

/// A Prometheus that scrapes and evaluates at least once a second.
pub struct Monitoring {
    /// The server.
    pub prometheus: Prometheus,
    page: Arc<Mutex<String>>,
}

impl Monitoring {
    /// It scrapes what [`Self::publish`] is given, and the scenario's present operator, and has the shipped alert rules.
    pub fn start(scenario: &Scenario) -> Self {
        let (listener, page) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<String>>::default());
        let job = json!({"job_name": "samples", "static_configs": [{"targets": [listener.local_addr().unwrap().to_string()]}]});
        let served = page.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .for_each(drop);
                let _ = write!(
                    stream,
                    "HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n{}",
                    served.lock()
                );
            }
        });
        let operator = json!({"job_name": "tranche", "scrape_interval": "1s", "static_configs": [{"targets": [scenario.operator.address]}]});
        let configuration = json!({
            "global": {"scrape_interval": "100ms", "evaluation_interval": "1s"},
            "rule_files": [repository().join("monitoring/alerts.yaml")],
            "scrape_configs": [job, operator],
        });
        Self { prometheus: scenario.hub.sandbox.prometheus(&configuration.to_string()).unwrap(), page }
    }

    /// Replaces the samples, and waits until Prometheus has them.
    pub fn publish(&self, samples: &str) {
        let edition = fastrand::u32(1..);
        *self.page.lock() = format!("{samples}\nedition {edition}\n");
        eventually(|| self.query(&format!("edition == {edition}")).pop().ok_or("it has not been scraped".to_owned()));
    }

    /// The series that a query gives.
    pub fn query(&self, query: &str) -> Vec<Value> {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let answer = agent.post(format!("{}/api/v1/query", self.prometheus.url())).send_form([("query", query)]);
        let answer: Value = serde_json::from_reader(answer.unwrap().into_body().into_reader()).unwrap();
        answer["data"]["result"].as_array().unwrap().clone()
    }
}
