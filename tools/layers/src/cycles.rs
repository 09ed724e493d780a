//! Finds the files and folders that import each other in a circle.
//!
//! Within a folder, each file and each subfolder is one node, and the folder's own `mod.rs` is another. So two folders are in
//! a circle as soon as each has any file that imports from the other.

use std::collections::BTreeMap;

use petgraph::{algo::tarjan_scc, graphmap::DiGraphMap};

use crate::modules::ModuleTree;

/// Each circle, as one line for each import that is part of it.
pub fn find(tree: &ModuleTree) -> Vec<Vec<String>> {
    let imports: Vec<_> = tree.0.keys().map(|module| (module, tree.imports(module))).collect();
    let mut edges = BTreeMap::new();
    for (from, to) in imports.iter().flat_map(|(from, all)| all.iter().map(move |to| (*from, to))) {
        let shared = from.iter().zip(to).take_while(|(one, other)| one == other).count();
        // A folder as a whole, and its own file, are different nodes.
        let [source, sink] = [from, to].map(|path| (&path[..shared], path.get(shared)));
        edges.entry((source, sink)).or_insert((from, to));
    }
    let graph: DiGraphMap<_, ()> = edges.keys().copied().collect();
    let file = |module| tree.0.get(module).map(|module| module.file.display().to_string()).unwrap_or_default();
    let describe = |circle: Vec<_>| {
        let within = edges.iter().filter(|((source, sink), _)| circle.contains(source) && circle.contains(sink));
        within.map(|(_, (from, to))| format!("{} imports {}", file(*from), file(*to))).collect()
    };
    tarjan_scc(&graph).into_iter().filter(|circle| circle.len() > 1).map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn circles(files: &[(&str, &str)]) -> Vec<Vec<String>> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = folder.path().join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        let (found, prefix) = (find(&ModuleTree::read(&folder.path().join("lib.rs")).unwrap()), folder.path().join(""));
        let relative = |line: &String| line.replace(prefix.to_str().unwrap(), "");
        found.iter().map(|circle| circle.iter().map(relative).collect()).collect()
    }

    #[test]
    fn a_reexport_is_followed_and_is_no_import_itself() {
        let (root, a) = (("lib.rs", "mod a; mod b; pub use {a::A, b::B};"), ("a.rs", "use crate::B; pub struct A(B);"));
        assert!(circles(&[root, a, ("b.rs", "pub struct B;")]).is_empty());
        let b = ("b.rs", "pub struct B; fn f() { assert!(super::A::is_fine()) }");
        assert_eq!(circles(&[root, a, b]), [["a.rs imports b.rs", "b.rs imports a.rs"]]);
    }

    #[test]
    fn two_folders_are_in_a_circle_though_none_of_their_files_are() {
        let found = circles(&[
            ("lib.rs", "mod a; mod b;"),
            ("a/mod.rs", "pub mod high; pub mod low;"),
            ("a/high.rs", "use crate::b; fn f() { b::g() }"),
            ("a/low.rs", "pub struct Low;"),
            ("b.rs", "use crate::a::low::Low; pub fn g() {}"),
        ]);
        assert_eq!(found, [["a/high.rs imports b.rs", "b.rs imports a/low.rs"]]);
    }

    #[test]
    fn a_file_may_not_use_what_the_parent_that_calls_it_defines_unless_in_a_test() {
        let root = ("lib.rs", "mod a; const LIMIT: u8 = 1; fn f() { a::g() }");
        assert_eq!(circles(&[root, ("a.rs", "pub fn g() -> u8 { super::LIMIT }")]).len(), 1);
        assert!(circles(&[root, ("a.rs", "pub fn g() {} #[cfg(test)] mod tests { use crate::LIMIT; }")]).is_empty());
    }
}
