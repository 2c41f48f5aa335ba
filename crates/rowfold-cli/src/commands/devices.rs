//! `rowfold devices`

use crate::Result;
use crate::output::Destination;
use crate::report::say;

/// The devices go to standard output. Why a maker's cards are missing goes to standard error.
pub fn run() -> Result<()> {
    for device in rowfold::devices() {
        match device {
            Ok(found) => {
                Destination::standard().write_bytes(format!("{:<8}{}\n", found.name, found.description).as_bytes())?
            }
            Err(reason) => say(format_args!("unavailable: {reason}")),
        }
    }
    Ok(())
}
