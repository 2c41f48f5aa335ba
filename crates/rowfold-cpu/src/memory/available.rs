//! How much memory the process can still get without being killed.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// Asking the system takes about 0.1 ms, which is a hundredth of the time to write this much.
const ASKED_FROM: u128 = 256 << 20;

/// Whether the machine and the process's container both have room for `bytes` more, swap included.
pub fn holds(bytes: u128) -> bool {
    if bytes < ASKED_FROM {
        return true;
    }
    let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::everything());
    let Some(system) = System::new_with_specifics(wanted).ok().filter(|system| system.total_memory() > 0) else {
        return true;
    };
    // A container's own figure for free memory leaves out the cached files that it would drop.
    let in_container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    bytes <= u128::from(system.available_memory().min(in_container) + system.free_swap())
}
