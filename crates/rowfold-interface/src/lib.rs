//! The one description of Rowfold's hipSPARSE and rocSPARSE interface, and all that is made from it.
//!
//! `description/` lists the types and functions. From it come the Rust [`exports`] of `rowfold-capi`, the C headers,
//! the Fortran modules, and the small libraries that carry the vendors' names. [`install`] lays those out, with the
//! files under `installed/`.

mod c;
mod fortran;
mod functions;
mod install;
mod rust;
mod types;

pub use install::install;
pub use rust::exports;

use functions::Function;
use types::Types;

/// Whose names and numbers are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Vendor {
    Hip,
    Roc,
}

impl Vendor {
    const BOTH: [Self; 2] = [Self::Hip, Self::Roc];

    /// The owner of a name. Rowfold's own functions are in rocSPARSE's library.
    fn of(name: &str) -> Self {
        if name.starts_with("ro") { Self::Roc } else { Self::Hip }
    }

    fn pick<T>(self, hip: T, roc: T) -> T {
        if self == Self::Hip { hip } else { roc }
    }

    fn library(self) -> &'static str {
        self.pick("hipsparse", "rocsparse")
    }

    /// The release whose interface this is.
    fn version(self) -> [u32; 3] {
        self.pick([3, 1, 2], [3, 3, 0])
    }
}

/// The description, parsed. It is part of this crate, so a mistake in it panics.
struct Interface {
    types: Types,
    functions: Vec<Function>,
}

impl Interface {
    fn new() -> Self {
        let types = Types::parse(include_str!("../description/types.txt"));
        let texts = [include_str!("../description/objects.txt"), include_str!("../description/operations.txt")];
        let functions = texts.into_iter().flat_map(|text| functions::parse(text, &types)).collect();
        Self { types, functions }
    }

    fn functions_of(&self, vendor: Vendor) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(move |function| function.vendor == vendor)
    }
}

/// A description's entries: each unindented line, with the indented ones after it.
fn entries(text: &str) -> Vec<(&str, Vec<&str>)> {
    let mut entries: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
        match entries.last_mut() {
            Some((_, body)) if line.starts_with(' ') => body.push(line.trim()),
            _ => entries.push((line, Vec::new())),
        }
    }
    entries
}

/// What `part` makes of each item, joined.
fn join<T>(items: impl IntoIterator<Item = T>, separator: &str, part: impl FnMut(T) -> String) -> String {
    items.into_iter().map(part).collect::<Vec<_>>().join(separator)
}
