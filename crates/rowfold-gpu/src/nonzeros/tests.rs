//! The choice of tiles. The `rowfold` crate tests the results on every device.

use super::shape::TileShape;
use super::tuning::NonzerosTuning;
use crate::testing::{download, gpus, upload};
use rowfold_core::dense::{ElementType, RawDense};
use rowfold_core::raw::Address;

fn row_major(rows: usize, cols: usize, leading: usize, element_type: ElementType) -> RawDense {
    RawDense { address: Address(256), rows, cols, row_stride: leading as isize, col_stride: 1, element_type }
}

fn shape(matrix: &RawDense) -> TileShape {
    TileShape::choose(&NonzerosTuning::default(), matrix, 4)
}

#[test]
fn tiles_cover_little_more_than_the_matrix_at_any_shape() {
    for (rows, cols) in [(16384, 16384), (1 << 22, 64), (3, 100_000_000), (1, 1 << 28), (8193, 8193), (65, 1 << 22)] {
        for stored in [row_major(rows, cols, cols, ElementType::F32), row_major(cols, rows, rows, ElementType::F32)] {
            for matrix in [stored, stored.transposed()] {
                let shape = shape(&matrix);
                let (down, across) = shape.tiles(&matrix);
                // A short side may be rounded up to one tile. The excess is not read, and cutting it costs more.
                let spans_short_side = if matrix.rows < matrix.cols { down == 1 } else { across == 1 };
                let most = rows * cols * if spans_short_side { 4 } else { 3 } / 2;
                assert!(down * across * shape.elements() as usize <= most, "{shape:?} for {matrix:?}");
            }
        }
    }
}

#[test]
fn loads_are_as_wide_as_the_alignment_allows() {
    let aligned = row_major(100, 64, 68, ElementType::F32);
    assert_eq!(shape(&aligned).load_words, 4);
    assert_eq!(shape(&RawDense { row_stride: 66, ..aligned }).load_words, 2);
    assert_eq!(shape(&RawDense { cols: 63, ..aligned }).load_words, 1);
    assert_eq!(shape(&RawDense { address: Address(264), element_type: ElementType::C64, ..aligned }).load_words, 2);
}

#[test]
fn every_tile_fits_in_64_kilobytes_with_a_full_list() {
    for element_type in [ElementType::F32, ElementType::F64, ElementType::C64] {
        for cols in (0..14).map(|power| 1 << power) {
            let shape = shape(&row_major(1 << 24, cols, cols, element_type).transposed());
            assert!(shape.shared_bytes(shape.elements() as usize) <= 64_000, "{shape:?}");
        }
    }
}

#[test]
fn a_plain_read_reaches_the_first_word_and_the_last() {
    for gpu in gpus() {
        for marked in [None, Some(0), Some(19_999)] {
            let words: Vec<u32> = (0..20_000).map(|i| if Some(i) == marked { u32::MAX } else { i }).collect();
            let (array, found) = (upload(&gpu, &words), upload(&gpu, &[0u32]));
            // SAFETY: both are on the card, and aligned as every allocation is.
            unsafe { gpu.read_once(array.address(), array.bytes(), found.address()) }.unwrap();
            assert_eq!(download::<u32>(&gpu, &found), [u32::from(marked.is_some())]);
        }
    }
}
