//! The names of the methods.

/// How a fill computes a row. The count stores one for each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Method {
    /// Each product is added at the slot that the row's record gives.
    SlotMap,
    /// The row's record is a set of slots for each row of B, so the sums can stay in vector registers.
    SlotMapInRegisters,
    /// The row is one row of B, scaled, or is empty.
    RowCopy,
    /// The row is A's, with its columns scaled and renumbered.
    ColumnScaling,
    /// In ranges of columns, most often one, each by a dense accumulator or by expand-sort-compress.
    Panels,
    /// By one dense accumulator, whose bitmap is the row's record.
    DenseAccumulatorSaved,
    /// Each run of the row is a task of its own.
    SplitK,
    /// The first row of a group whose rows have equal patterns.
    RowGroupEqual,
    /// The first row of a group in which each row is the one above moved a column to the right.
    RowGroupShifted,
    /// A further row of the group above.
    RowGroupMember,
    /// Under a mask, from the products that fall on it.
    Masked,
    /// Under a mask, from the list of those products that is the row's record.
    MaskedSaved,
    /// Under a mask on which no product falls.
    MaskedEmpty,
    /// The entries that a threshold or top-k keeps are the row's record.
    SelectionSaved,
}
