//! What the environment asks of the tests.

/// Whether `ROWFOLD_TEST_ALL=1` asks for the long form of the tests: more seeds, and every combination of types.
pub fn run_all() -> bool {
    std::env::var("ROWFOLD_TEST_ALL").is_ok_and(|value| value == "1")
}

/// The kinds of device that `ROWFOLD_TEST_DEVICES` names, if it is set.
pub fn named_devices() -> Option<Vec<String>> {
    let list = std::env::var("ROWFOLD_TEST_DEVICES").ok()?;
    Some(list.split(',').map(|kind| kind.trim().into()).collect())
}
