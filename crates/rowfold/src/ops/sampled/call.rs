//! The sampled product on addresses.

use crate::matrix::check_extent;
use crate::{Device, ElementType, Error, Result};
use rowfold_core::backend::{Format, RawFactor, RawPlaces, Sampling};
use rowfold_core::raw::{Address, Scalar};

/// S(i,j) = α·(X·Y)(i,j) + β·S(i,j) at each stored place of S, in place. It never waits for a GPU, and allocates
/// only within [`Sampling::budget`]. `docs/sampled.md` has the details.
///
/// The CPU reports a bad index at once, before it changes anything. A GPU stays in bounds, makes all of S's values
/// NaN, and reports it at the next wait.
///
/// # Safety
/// Each array is on `device`, is aligned for its type, has the extent that `sampling` gives it, and stays valid until
/// the work has run. S's values overlap nothing else. Places that are marked as checked are valid.
pub unsafe fn sample(device: &Device, sampling: &Sampling) -> Result<()> {
    check_sampling(sampling)?;
    if sampling.places.entries == 0 || sampling.batches.count == 0 {
        return Ok(());
    }
    check_not_null(sampling)?;
    // SAFETY: the shapes and types were just checked, and the caller vouches for the memory.
    unsafe { device.backend().sample(sampling) }
}

/// Checks that the arguments go together, and follows no address.
pub fn check_sampling(sampling: &Sampling) -> Result<()> {
    let Sampling { places, value_type, batches, .. } = *sampling;
    let RawPlaces { rows, cols, entries, index_type, base, .. } = places;
    let (x, y) = (sampling.x.matrix, sampling.y.matrix);
    let (element, sum) = (x.element_type, ElementType::of(x.element_type.sum_type()));
    let is_complex = |scalar| matches!(scalar, Scalar::Known(value) if value.im != 0.0);
    let cause = if x.cols != y.rows {
        format!("X is {}×{} and Y is {}×{}, so their inner sizes differ", x.rows, x.cols, y.rows, y.cols)
    } else if (x.rows, y.cols) != (rows, cols) {
        format!("X·Y is {}×{}, but S is {rows}×{cols}", x.rows, y.cols)
    } else if y.element_type != element {
        format!("X has {element} elements, but Y has {}", y.element_type)
    } else if value_type != element && value_type != sum {
        format!("S has {value_type} values, but X and Y have {element} elements, which are summed in {sum}")
    } else if !element.sum_type().is_complex() && (is_complex(sampling.alpha) || is_complex(sampling.beta)) {
        format!("α or β is complex, but X and Y have {element} elements")
    } else if places.format == Format::Ell && !entries.is_multiple_of(rows) {
        format!("S has {entries} slots, which its {rows} rows cannot share equally")
    } else if batches.count > 1 && batches.values_stride < entries {
        format!("S has {entries} entries, but the values of its batches are only {} apart", batches.values_stride)
    } else {
        check_extent("S", (rows, cols), entries, index_type, base)?;
        let stride = batches.values_stride.max(batches.outer_stride).max(batches.indices_stride);
        check_span("S", value_type, [(batches.count, stride), (entries, 1), (0, 0)])?;
        return [("X", sampling.x), ("Y", sampling.y)].into_iter().try_for_each(|(name, factor)| {
            let RawFactor { matrix, batch_stride, .. } = factor;
            let directions =
                [(matrix.rows, matrix.row_stride), (matrix.cols, matrix.col_stride), (batches.count, batch_stride)];
            check_span(name, element, directions.map(|(len, stride)| (len, stride.unsigned_abs())))
        });
    };
    Err(Error::Argument(cause))
}

/// Checks the arrays that a call with entries follows.
fn check_not_null(sampling: &Sampling) -> Result<()> {
    let (places, x, y) = (sampling.places, sampling.x.matrix, sampling.y.matrix);
    let reads_factors = !sampling.alpha.is_zero() && !x.is_empty() && !y.is_empty();
    let has_outer = !matches!(places.format, Format::InterleavedCoo | Format::Ell);
    let arrays = [
        ("X", x.address, reads_factors),
        ("Y", y.address, reads_factors),
        ("the array of S's offsets or rows", places.outer, has_outer),
        ("the array of S's indices", places.indices, true),
        ("the array of S's values", sampling.values, true),
    ];
    let null = arrays.into_iter().find(|&(_, address, is_followed)| is_followed && address == Address::NULL);
    null.map_or(Ok(()), |(name, ..)| Err(Error::Argument(format!("{name} is null"))))
}

/// Checks that an array with these lengths and strides could exist, even with a stride of 1 for each of 0.
fn check_span(name: &str, element: ElementType, directions: [(usize, usize); 3]) -> Result<()> {
    let distances = directions.map(|(len, stride)| len.saturating_sub(1).saturating_mul(stride.max(1)));
    if distances.into_iter().fold(1, usize::saturating_add) <= isize::MAX as usize / element.bytes() {
        return Ok(());
    }
    Err(Error::Argument(format!("with its sizes and strides, {name} is larger than any memory")))
}
