//! The thresholds of the kernels that all operations share, each with the reason for its value.

crate::thresholds::table! {
    KernelTuning;

    /// Counts that one thread of a scan takes. Odd, so that the threads of a warp use different banks.
    scan_depth: 15, shrunk 1;
    /// The most blocks in a launch whose blocks can loop, which then costs less than starting more.
    most_blocks: 1 << 15, shrunk 3;
}
