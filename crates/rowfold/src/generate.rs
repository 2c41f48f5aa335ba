//! Test matrices: stencils on grids, R-MAT graphs and uniformly random rows.
//!
//! ```
//! use rowfold::generate::{Neighbours, stencil};
//! use rowfold::{Csr, Device};
//!
//! let laplacian: Csr<f64> = stencil(&Device::cpu(), [3, 1, 1], Neighbours::Faces)?;
//! assert_eq!(laplacian.values()?, [2.0, -1.0, -1.0, 2.0, -1.0, -1.0, 2.0]);
//! # Ok::<(), rowfold::Error>(())
//! ```
//!
//! Rows are sorted and have no repeats. A seed gives the same matrix whatever the device and its threads.

use crate::zeroed::zeroed;
use crate::{Csr, Device, Error, Index, IndexBase, Offset, Result, Value};
use fastrand::Rng;
use rayon::prelude::*;

/// Rows or edges that one task makes, from one stream of random numbers.
const BATCH: usize = 1 << 12;

/// Graph500's chances, in hundredths, that an edge falls in or before the first, second and third quadrant.
const QUADRANT_LIMITS: [u8; 3] = [57, 76, 95];

/// Which points of a grid a stencil joins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Neighbours {
    /// Those one step away along one axis: 3, 5 or 7 points, the centre included.
    Faces,
    /// Those at most one step away along each axis: 3, 9 or 27 points.
    All,
}

/// The Laplacian of a grid whose first axis runs fastest: −1 for each neighbour, and on the diagonal the number of
/// neighbours that an inner point has. An axis of length 1 does not count.
pub fn stencil<T: Value, O: Offset<I>, I: Index>(
    device: &Device,
    grid: [usize; 3],
    neighbours: Neighbours,
) -> Result<Csr<T, O, I>> {
    let [nx, ny, nz] = grid;
    let points = nx.saturating_mul(ny).saturating_mul(nz);
    let steps: Vec<[isize; 3]> = (0..27)
        .map(|step| [step % 3 - 1, step / 3 % 3 - 1, step / 9 - 1])
        .filter(|step| step.iter().zip(grid).all(|(&along, length)| along == 0 || length > 1))
        .filter(|step| neighbours == Neighbours::All || step.iter().filter(|&&along| along != 0).count() <= 1)
        .collect();
    let centre = (steps.len() - 1) as f64;
    let row = |point: usize| {
        let at = [point % nx, point / nx % ny, point / nx / ny];
        steps.iter().filter_map(move |step| {
            let moved = |axis: usize| at[axis].checked_add_signed(step[axis]).filter(|&to| to < grid[axis]);
            Some(moved(0)? + nx * (moved(1)? + ny * moved(2)?))
        })
    };
    by_rows(device, (points, points), &|point| row(point).count(), 0, |point, _, columns: &mut [I], values| {
        for (slot, column) in row(point).enumerate() {
            (columns[slot], values[slot]) = (I::from_usize(column), real(if column == point { centre } else { -1.0 }));
        }
    })
}

/// Each row has `degree` different columns, all equally likely, with values between 0.5 and 1.5.
pub fn uniform<T: Value, O: Offset<I>, I: Index>(
    device: &Device,
    (rows, cols): (usize, usize),
    degree: usize,
    seed: u64,
) -> Result<Csr<T, O, I>> {
    if degree > cols {
        return Err(Error::Argument(format!("a row cannot have {degree} entries in {cols} columns")));
    }
    by_rows(device, (rows, cols), &|_| degree, seed, |_, random, columns: &mut [I], values| {
        choose(random, cols, columns);
        values.fill_with(|| random_value(random));
    })
}

/// A directed Graph500 R-MAT graph on 2^`scale` shuffled vertices, with values between 0.5 and 1.5. It draws `degree`
/// edges for each vertex, and keeps an edge that is drawn twice once.
pub fn rmat<T: Value, O: Offset<I>, I: Index>(
    device: &Device,
    scale: u32,
    degree: usize,
    seed: u64,
) -> Result<Csr<T, O, I>> {
    if scale > 32 {
        return Err(Error::Argument(format!("an R-MAT graph's scale is at most 32, but {scale} was asked for")));
    }
    let vertices = 1 << scale;
    let edges = device.install(|| rmat_edges(scale, degree, !seed))?;
    let row = |row: usize| {
        let rest = &edges[edges.partition_point(|edge| (edge[0] as usize) < row)..];
        &rest[..rest.iter().take_while(|edge| edge[0] as usize == row).count()]
    };
    by_rows(device, (vertices, vertices), &|number| row(number).len(), seed, |number, random, columns, values| {
        for (slot, edge) in row(number).iter().enumerate() {
            (columns[slot], values[slot]) = (I::from_usize(edge[1] as usize), random_value(random));
        }
    })
}

/// Sorted, different edges.
fn rmat_edges(scale: u32, degree: usize, seed: u64) -> Result<Vec<[u32; 2]>> {
    let mut edges = zeroed::<[u32; 2]>(degree.saturating_mul(1 << scale))?;
    let mut labels = zeroed::<u32>(1 << scale)?;
    labels.iter_mut().enumerate().for_each(|(vertex, label)| *label = vertex as u32);
    Rng::with_seed(seed).shuffle(&mut labels);
    edges.par_chunks_mut(BATCH).enumerate().for_each(|(batch, edges)| {
        let mut random = stream(seed, batch);
        edges.fill_with(|| {
            let descend = |[from, to]: [usize; 2], _| {
                let draw = random.u8(..100);
                let quadrant = QUADRANT_LIMITS.iter().filter(|&&limit| draw >= limit).count();
                [2 * from + quadrant / 2, 2 * to + quadrant % 2]
            };
            (0..scale).fold([0, 0], descend).map(|vertex| labels[vertex])
        });
    });
    edges.par_sort_unstable_by_key(|&[from, to]| u64::from(from) << 32 | u64::from(to));
    edges.dedup();
    Ok(edges)
}

/// Fills `chosen` with different numbers below `count`, in ascending order.
fn choose<I: Index>(random: &mut Rng, count: usize, chosen: &mut [I]) {
    let mut found = 0;
    if chosen.len() > count / 8 {
        // Repeats would be common, so each number in turn gets its fair chance.
        for number in 0..count {
            if random.usize(..count - number) < chosen.len() - found {
                chosen[found] = I::from_usize(number);
                found += 1;
            }
        }
    }
    while found < chosen.len() {
        chosen[found..].fill_with(|| I::from_usize(random.usize(..count)));
        chosen.sort_unstable();
        found = 1;
        for next in 1..chosen.len() {
            if chosen[next] != chosen[found - 1] {
                chosen[found] = chosen[next];
                found += 1;
            }
        }
    }
}

fn real<T: Value>(value: f64) -> T {
    T::from_complex64(value.into())
}

fn random_value<T: Value>(random: &mut Rng) -> T {
    real(0.5 + random.f64())
}

/// Random numbers for one batch. The seed is scrambled first, or neighbouring seeds would share batches.
fn stream(seed: u64, batch: usize) -> Rng {
    Rng::with_seed(Rng::with_seed(seed).u64(..) ^ batch as u64).fork()
}

/// A matrix whose rows have the given lengths, and are filled in parallel.
fn by_rows<T: Value, O: Offset<I>, I: Index>(
    device: &Device,
    shape @ (rows, cols): (usize, usize),
    length: &(dyn Fn(usize) -> usize + Sync),
    seed: u64,
    fill: impl Fn(usize, &mut Rng, &mut [I], &mut [T]) + Sync,
) -> Result<Csr<T, O, I>> {
    let most = O::TYPE.max_dimension();
    if rows.max(cols) as u64 > most {
        return Err(Error::Argument(format!("the matrix would have more than {most} rows or columns")));
    }
    let mut offsets = zeroed::<O>(rows + 1)?;
    let (columns, values) = device.install(|| {
        let measure = |(row, slot): (usize, &mut O)| {
            *slot = O::from_usize(length(row));
            slot.to_usize() as u64
        };
        let entries = offsets[1..].par_iter_mut().enumerate().map(measure).reduce(|| 0, u64::saturating_add);
        O::TYPE.check_entries(IndexBase::Zero, entries)?;
        let (mut columns, mut values) = (zeroed::<I>(entries as usize)?, zeroed::<T>(entries as usize)?);
        for row in 0..rows {
            offsets[row + 1] = O::from_usize(offsets[row].to_usize() + offsets[row + 1].to_usize());
        }
        let mut free = (&mut columns[..], &mut values[..]);
        let mut batches = Vec::new();
        for first in (0..rows).step_by(BATCH) {
            let bounds = &offsets[first..=rows.min(first + BATCH)];
            let len = bounds[bounds.len() - 1].to_usize() - bounds[0].to_usize();
            let (columns, values);
            ((columns, free.0), (values, free.1)) = (free.0.split_at_mut(len), free.1.split_at_mut(len));
            batches.push((first, bounds, columns, values));
        }
        batches.into_par_iter().for_each(|(first, bounds, columns, values)| {
            let mut random = stream(seed, first);
            for (row, ends) in (first..).zip(bounds.windows(2)) {
                let [start, end] = [ends[0], ends[1]].map(|end| end.to_usize() - bounds[0].to_usize());
                fill(row, &mut random, &mut columns[start..end], &mut values[start..end]);
            }
        });
        Ok::<_, Error>((columns, values))
    })?;
    Csr::new_on(device, shape, IndexBase::Zero, offsets, columns, values)
}
