//! The rowfold command.
fn main() {}
