//! Checks the layout of the workspace: that no files or folders of a crate import each other in a circle, and that no two
//! types of the product share a name. It takes the crates' root files, and prints each fault.

mod cycles;
mod modules;

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};

use crate::modules::ModuleTree;

fn main() -> Result<ExitCode> {
    let roots: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    ensure!(!roots.is_empty(), "give each crate's lib.rs or main.rs");
    let (mut faults, mut definitions) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for root in roots {
        let tree = ModuleTree::read(&root)?;
        faults.extend(
            cycles::find(&tree).iter().map(|circle| format!("A circle of imports:\n  {}", circle.join("\n  "))),
        );
        for module in tree.0.values().filter(|module| {
            module.file.starts_with("crates") && root.parent().is_some_and(|folder| folder.ends_with("src"))
        }) {
            for name in &module.types {
                definitions.entry(name.clone()).or_default().push(module.file.display().to_string());
            }
        }
    }
    let shared = definitions.iter().filter(|(_, files)| files.len() > 1);
    faults.extend(shared.map(|(name, files)| format!("Several types are named {name}: {}", files.join(", "))));
    faults.iter().for_each(|fault| println!("{fault}"));
    Ok(if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
