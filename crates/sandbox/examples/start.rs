//! Times the start of a hub and six members.

use std::time::Instant;

use tranche_sandbox::{Error, Sandbox, SandboxOptions};

fn main() -> Result<(), Error> {
    let start = Instant::now();
    let sandbox =
        Sandbox::start(SandboxOptions { members: (1..=6).map(|n| format!("edge-{n}")).collect(), audit: false })?;
    println!("Ready after {:.1?}, in {}. Press Enter to stop.", start.elapsed(), sandbox.dir().display());
    let _ = std::io::stdin().read_line(&mut String::new());
    Ok(())
}
