//! Fills a card's memory, and keeps it busy from many threads. Other devices run what they can, at a small size.
//!
//! These tests need a card to themselves, so they are a program of their own and take turns. They choose devices as
//! the conformance tests do.

mod large;
mod mixed;
#[path = "../conformance/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the conformance tests use the rest")]
mod support;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}
