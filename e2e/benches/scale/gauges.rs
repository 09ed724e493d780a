//! What a step costs. Requests are counted by the servers, and time and memory by the kernel.

use std::{fs, time::Instant};

use tranche_e2e::{Wire, members::COUNTS};

/// Totals so far, or the difference of two.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    cpu: f64,
    /// In MiB, since the process began.
    peak: f64,
    hub_cpu: f64,
    hub_reads: f64,
    pub hub_writes: f64,
    member_reads: f64,
    member_writes: f64,
}

pub struct Gauges {
    pub hub: Wire,
    /// One member of each process.
    pub members: Vec<Wire>,
}

/// A process's CPU seconds, and its peak memory.
fn usage(process: u32) -> (f64, f64) {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let times = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    (times.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0, mebibytes(process, "VmHWM:"))
}

/// One of the kernel's measures of a process's memory.
pub fn mebibytes(process: u32, measure: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status.split_whitespace().skip_while(|word| *word != measure).nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

impl Gauges {
    async fn read(&self) -> [f64; 5] {
        let metrics = self.hub.call("GET", "/metrics", "").await;
        let lines = || std::str::from_utf8(&metrics).unwrap().lines();
        let value = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
        let is_ours = |line: &&str| {
            let kinds =
                ["group=\"tranche.dev\"", "resource=\"events\"", "resource=\"secrets\"", "resource=\"configmaps\""];
            line.starts_with("apiserver_request_total{") && kinds.iter().any(|kind| line.contains(kind))
        };
        let mut totals = [
            lines().find(|line| line.starts_with("process_cpu_seconds_total ")).map_or(0.0, value),
            0.0,
            0.0,
            0.0,
            0.0,
        ];
        for line in lines().filter(is_ours) {
            let is_read = ["GET", "LIST", "WATCH"].iter().any(|verb| line.contains(&format!("verb=\"{verb}\"")));
            totals[if is_read { 1 } else { 2 }] += value(line);
        }
        for member in &self.members {
            let counts = member.get(COUNTS).await;
            (3..5).for_each(|index| totals[index] += counts[index - 3].as_f64().unwrap());
        }
        totals
    }

    /// What `work` costs. `before` is the process that does it, if that runs already, and `work` returns it.
    pub async fn cost_of(&self, before: Option<u32>, work: impl Future<Output = u32>) -> Cost {
        let (first, cpu_before, began) = (self.read().await, before.map_or(0.0, |it| usage(it).0), Instant::now());
        let process = work.await;
        let (seconds, (cpu, peak), last) = (began.elapsed().as_secs_f64(), usage(process), self.read().await);
        let [hub_cpu, hub_reads, hub_writes, member_reads, member_writes] =
            std::array::from_fn(|it| last[it] - first[it]);
        Cost { seconds, cpu: cpu - cpu_before, peak, hub_cpu, hub_reads, hub_writes, member_reads, member_writes }
    }
}

impl Cost {
    pub const TITLES: &str = "                                     time s   CPU s  peak MiB  hub CPU s  hub reads  hub writes  member reads  member writes";

    /// The one with the median time, but with the most memory and writes of any.
    pub fn median(mut costs: Vec<Self>) -> Self {
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let most = |of: fn(&Self) -> f64| costs.iter().map(of).fold(0.0, f64::max);
        let (peak, hub_writes, member_writes) =
            (most(|it| it.peak), most(|it| it.hub_writes), most(|it| it.member_writes));
        Self { peak, hub_writes, member_writes, ..costs[costs.len() / 2] }
    }

    pub fn print(&self, what: &str) {
        let Self { seconds, cpu, peak, hub_cpu, hub_reads, hub_writes, member_reads, member_writes } = self;
        println!(
            "{what:<34}{seconds:>9.2}{cpu:>8.2}{peak:>10.0}{hub_cpu:>11.1}{hub_reads:>11}{hub_writes:>12}{member_reads:>14}{member_writes:>15}"
        );
    }
}
