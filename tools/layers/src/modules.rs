//! Reads a crate's source into a tree of modules, one for each file, and says which file each path leads to.
//!
//! A re-export is followed to the file that defines the item, and is no import of its own. Code under `#[cfg(test)]` is
//! left out, since nothing imports a test.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree, Visibility};

/// The segments of a path. A module's own path starts at the crate's root, which is the empty path.
pub type Segments = Vec<String>;

/// Re-exports can lead round in a circle only in code that does not compile, which must not hang the check.
const MAX_HOPS: usize = 16;

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    /// The structs, enums and traits that it defines.
    pub types: Vec<String>,
    /// What each `use` binds, with the path as it is written.
    bindings: BTreeMap<String, Segments>,
    /// The paths in its code and in its private `use` lines, as they are written.
    paths: BTreeSet<Segments>,
}

#[derive(Default)]
pub struct ModuleTree(pub BTreeMap<Segments, Module>);

impl ModuleTree {
    /// `root` is a `lib.rs` or a `main.rs`.
    pub fn read(root: &Path) -> Result<Self> {
        let mut tree = Self::default();
        tree.add(Vec::new(), root, root.parent().unwrap_or(root))?;
        Ok(tree)
    }

    /// `folder` is where the module's children are.
    fn add(&mut self, path: Segments, file: &Path, folder: &Path) -> Result<()> {
        let text = std::fs::read_to_string(file).with_context(|| file.display().to_string())?;
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        for item in syn::parse_file(&text).with_context(|| file.display().to_string())?.items {
            match &item {
                Item::Mod(child) if child.attrs.iter().any(is_for_tests) => {}
                Item::Mod(child) if child.content.is_none() => {
                    let name = child.ident.to_string();
                    let (flat, nested) = (folder.join(format!("{name}.rs")), folder.join(&name));
                    let file = if flat.exists() { flat } else { nested.join("mod.rs") };
                    self.add([&path[..], &[name]].concat(), &file, &nested)?;
                }
                Item::Use(line) => module.bind(Vec::new(), &line.tree, matches!(line.vis, Visibility::Inherited)),
                _ => module.scan(item.to_token_stream()),
            }
            module.types.extend(type_name(&item));
        }
        self.0.insert(path, module);
        Ok(())
    }

    /// The other modules whose items this one uses.
    pub fn imports(&self, from: &Segments) -> BTreeSet<Segments> {
        let paths = self.0.get(from).into_iter().flat_map(|module| &module.paths);
        let items = paths.filter_map(|path| self.resolve(from, path, MAX_HOPS));
        items.filter(|(module, is_item)| *is_item && module != from).map(|(module, _)| module).collect()
    }

    /// The module that a path ends in, and whether it names an item there. `None` if it leads out of the crate.
    fn resolve(&self, from: &Segments, path: &[String], hops: usize) -> Option<(Segments, bool)> {
        let Some((first, rest)) = path.split_first() else { return Some((from.clone(), false)) };
        let child = [&from[..], std::slice::from_ref(first)].concat();
        let (is_child, binding) = (self.0.contains_key(&child), self.0.get(from)?.bindings.get(first));
        match (first.as_str(), binding) {
            ("crate", _) => self.resolve(&Vec::new(), rest, hops),
            ("self", _) => self.resolve(from, rest, hops),
            ("super", _) => self.resolve(&from.split_last()?.1.to_vec(), rest, hops),
            // A function may have the name of the module that it is in.
            _ if is_child && (binding.is_none() || !rest.is_empty()) => self.resolve(&child, rest, hops),
            (_, Some(bound)) => match self.resolve(from, bound, hops.checked_sub(1)?)? {
                (module, _) if module == *from => None,
                (module, false) => self.resolve(&module, rest, hops),
                item => Some(item),
            },
            (_, None) => Some((from.clone(), true)),
        }
    }
}

impl Module {
    fn bind(&mut self, mut path: Segments, tree: &UseTree, is_private: bool) {
        let (ident, name) = match tree {
            UseTree::Path(step) => {
                return self.bind([path, vec![step.ident.to_string()]].concat(), &step.tree, is_private);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.bind(path.clone(), tree, is_private));
            }
            UseTree::Glob(_) => ("*".to_owned(), None),
            UseTree::Name(leaf) => (leaf.ident.to_string(), None),
            UseTree::Rename(leaf) => (leaf.ident.to_string(), Some(leaf.rename.to_string())),
        };
        path.extend((ident != "self").then_some(ident));
        self.paths.extend(is_private.then(|| path.clone()));
        self.bindings.extend(name.or(path.last().cloned()).map(|name| (name, path)));
    }

    /// Notes every path in some code. It works on tokens, so that it also sees those in a macro's arguments.
    fn scan(&mut self, tokens: TokenStream) {
        let (mut path, mut before) = (Segments::new(), String::new());
        for token in tokens {
            match token {
                TokenTree::Punct(punct) => {
                    before.push(punct.as_char());
                    continue;
                }
                TokenTree::Ident(ident) if before == "::" => path.push(ident.to_string()),
                // A field or a method.
                TokenTree::Ident(_) if before.ends_with('.') && !before.ends_with("..") => {}
                TokenTree::Ident(ident) => {
                    self.paths.insert(std::mem::replace(&mut path, vec![ident.to_string()]));
                }
                TokenTree::Group(group) => self.scan(group.stream()),
                TokenTree::Literal(_) => {}
            }
            before.clear();
        }
        self.paths.insert(path);
    }
}

fn is_for_tests(attribute: &syn::Attribute) -> bool {
    attribute.path().is_ident("cfg") && attribute.parse_args::<syn::Ident>().is_ok_and(|condition| condition == "test")
}

fn type_name(item: &Item) -> Option<String> {
    match item {
        Item::Struct(item) => Some(item.ident.to_string()),
        Item::Enum(item) => Some(item.ident.to_string()),
        Item::Trait(item) => Some(item.ident.to_string()),
        _ => None,
    }
}
