//! What every method is given in the count, and in a fill.

use crate::product::epilogue::{EpiloguePatterns, RowWriter};
use crate::product::shared::{
    ArenaCursor, BitmapScratch, EncodedSemiring, Factors, RowRecords, Tally, Values, ZeroedScratch,
};
use crate::simd::Level;

/// The count of one chunk of rows. It is used only for the tally's rows, and it alone uses their records.
pub struct CountContext<'a, I> {
    pub level: Level,
    pub factors: &'a Factors<'a, I>,
    pub epilogue: EpiloguePatterns<'a, I>,
    pub tally: Tally<'a>,
    pub records: &'a RowRecords,
    pub cursor: &'a mut ArenaCursor,
    pub bitmap: &'a mut BitmapScratch,
}

/// The fill of one task.
pub struct FillContext<'a, I, T> {
    pub level: Level,
    pub factors: &'a Factors<'a, I>,
    /// `None` where only the pattern matters.
    pub values: Option<Values<'a, T>>,
    pub writer: RowWriter<'a, I, T>,
    pub records: &'a RowRecords,
    pub bitmap: &'a mut BitmapScratch,
    pub sums: &'a mut ZeroedScratch,
}

impl<I, T: Copy> FillContext<'_, I, T> {
    /// The semiring of the values. Work on the pattern alone takes the code for plus-times.
    #[inline(always)]
    pub fn semiring(&self) -> EncodedSemiring {
        self.values.map_or(EncodedSemiring::PLUS_TIMES, |values| values.semiring)
    }
}
