//! Results beside the serial reference.

use crate::launch::{RANK_COUNTS, devices, on_ranks};
use crate::samples::{anyhow, assert_same, cut, evenly, matrix, value};
use fastrand::Rng;
use rowfold::reference::{self, Matrix};
use rowfold::{Complex32, Complex64, Csr, Device, IndexBase, Op, Triplets, Value};
use rowfold_mpi::mpi::topology::Color;
use rowfold_mpi::mpi::traits::Communicator;
use rowfold_mpi::{Distributed, Team, product, sum};
use std::num::NonZero;
use std::ops::Range;

/// Gives a matrix and its reference the same new values.
fn change<T: Value>(random: &mut Rng, matrix: &mut Distributed<T>, whole: &mut Matrix<T>) {
    whole.rows.iter_mut().flat_map(|row| row.values_mut()).for_each(|old| *old = value(random));
    let own = whole.rows[matrix.local_rows()].iter().flat_map(|row| row.values());
    matrix.local_values_mut().iter_mut().zip(own).for_each(|(old, &new)| *old = new);
}

/// Products and sums of random operands, each split in its own way: once, counted, planned and refilled.
fn check_formulas<T: Value>(team: &Team, seeds: Range<u64>) {
    for seed in seeds {
        let (random, case) = (&mut Rng::with_seed(seed), &format!("seed {seed}"));
        let [m, k, n] = [(); 3].map(|()| if random.u8(..5) == 0 { random.usize(..3) } else { random.usize(..90) });
        let n = if seed % 4 == 3 { n << 50 } else { n };
        let stray = [1, 8, 255][random.usize(..3)];
        let mut whole = [(m, k), (k, n), (m, n)].map(|shape| matrix::<T>(random, shape, 6, stray));
        let mut parts = whole.each_ref().map(|whole| anyhow(team, random, whole));
        let [alpha, beta] = [(); 2].map(|()| value(random));

        let [a, b, d] = &parts;
        let mut plain = reference::product(T::ONE, &whole[0], &whole[1], None);
        let mut ab = product(a, b).run().unwrap();
        assert_same(&ab, &plain, case);
        assert_eq!(product(a, b).count(), Ok(plain.triplets().count()), "{case}");
        let (mut product_plan, mut c) = product(a, b).scale(alpha).plus(beta, d).plan().unwrap();
        assert_same(&c, &reference::product(alpha, &whole[0], &whole[1], Some((beta, &whole[2]))), case);
        assert_same(&sum(d, &ab).run().unwrap(), &reference::sum(T::ONE, &whole[2], T::ONE, &plain), case);
        let (mut sum_plan, mut s) = sum(&ab, d).scale(alpha, beta).plan().unwrap();
        assert_same(&s, &reference::sum(alpha, &plain, beta, &whole[2]), case);

        for _ in 0..2 {
            parts.iter_mut().zip(&mut whole).for_each(|(part, whole)| change(random, part, whole));
            change(random, &mut ab, &mut plain);
            let ([a, b, d], [alpha, beta]) = (&parts, [(); 2].map(|()| value(random)));
            product_plan.refill(&mut c, product(a, b).scale(alpha).plus(beta, d)).unwrap();
            assert_same(&c, &reference::product(alpha, &whole[0], &whole[1], Some((beta, &whole[2]))), case);
            sum_plan.refill(&mut s, sum(&ab, d).scale(alpha, beta)).unwrap();
            assert_same(&s, &reference::sum(alpha, &plain, beta, &whole[2]), case);
        }
    }
}

/// Thresholds and top-k on small whole numbers, among which ties are common.
fn check_selections(team: &Team, seeds: Range<u64>) {
    for seed in seeds {
        let (random, case) = (&mut Rng::with_seed(seed), &format!("seed {seed}"));
        let mut whole = [(); 3].map(|()| matrix::<f64>(random, (70, 70), 7, 6));
        let values = whole.iter_mut().flat_map(|matrix| &mut matrix.rows).flat_map(|row| row.values_mut());
        values.for_each(|value| *value = random.i8(-1..3).into());
        let [a, b, d] = whole.each_ref().map(|whole| anyhow(team, random, whole));
        let (threshold, k) =
            ((seed % 3 != 0).then(|| f64::from(random.i8(-1..3))), (seed % 3 != 1).then(|| random.usize(1..6)));

        let mut expected = reference::product(2.0, &whole[0], &whole[1], Some((-1.0, &whole[2])));
        for row in &mut expected.rows {
            let mut kept: Vec<_> =
                std::mem::take(row).into_iter().filter(|&(_, x)| threshold.is_none_or(|t| x > t)).collect();
            kept.sort_by(|left, right| right.1.partial_cmp(&left.1).unwrap());
            row.extend(kept.into_iter().take(k.unwrap_or(usize::MAX)));
        }
        let mut operation = product(&a, &b).scale(2.0).plus(-1.0, &d);
        operation = threshold.into_iter().fold(operation, |operation, threshold| operation.above(threshold));
        operation = k.into_iter().fold(operation, |operation, k| operation.top_k(k));
        assert_same(&operation.run().unwrap(), &expected, case);
        assert_eq!(operation.count(), Ok(expected.triplets().count()), "{case}");
    }
}

#[test]
fn products_and_sums_have_the_bits_of_the_reference() {
    on_ranks(&RANK_COUNTS, |world| {
        for device in devices() {
            let team = Team::new(world, &device);
            check_formulas::<f64>(&team, 0..24);
            check_formulas::<Complex32>(&team, 24..28);
            if device.is_cpu() {
                check_formulas::<f32>(&team, 28..32);
                check_formulas::<Complex64>(&team, 32..36);
            }
        }
    });
}

#[test]
fn arrays_longer_than_a_message_arrive_whole() {
    on_ranks(&RANK_COUNTS, |world| {
        // The ranks ask for different limits, of which none is a multiple of an element's size.
        let limit = NonZero::new(13 + 6 * world.rank() as usize).unwrap();
        check_formulas::<f64>(&Team::with_message_limit(world, &Device::cpu(), limit), 40..46);
    });
}

#[test]
fn a_threshold_and_top_k_keep_what_one_process_would() {
    on_ranks(&RANK_COUNTS, |world| {
        devices().iter().for_each(|device| check_selections(&Team::new(world, device), 0..12))
    });
}

#[cfg(feature = "gpu")]
#[test]
fn a_rank_on_an_emulated_card_works_with_one_on_the_cpu() {
    on_ranks(&[2], |world| {
        let emulator = || rowfold::gpu::Gpu::new(rowfold_testkit::emulator(32)).unwrap();
        let device = if world.rank() == 1 { emulator().into() } else { Device::cpu() };
        check_formulas::<f64>(&Team::new(world, &device), 0..3);
        check_selections(&Team::new(world, &device), 2..3);
    });
}

#[test]
fn a_long_row_is_folded_in_the_same_runs_wherever_b_is_cut() {
    on_ranks(&RANK_COUNTS, |world| {
        let (random, inner) = (&mut Rng::with_seed(1), 25_000);
        let places = (0..4).flat_map(|row| (row..inner).step_by(row + 1).map(move |k| (row, k)));
        let a = Matrix::<f64>::from_triplets(4, inner, places.map(|(row, k)| (row, k, value(random))));
        let b = matrix(random, (inner, 5), 3, 1);
        let expected = reference::product(1.0, &a, &b, None);
        for device in devices() {
            let team = Team::new(world, &device);
            assert_same(&product(&evenly(&team, &a), &evenly(&team, &b)).run().unwrap(), &expected, "long rows");
        }
    });
}

#[test]
fn the_halves_of_a_split_communicator_each_square_their_own_matrix() {
    on_ranks(&[4], |world| {
        let half = world.split_by_color(Color::with_value(world.rank() % 2)).unwrap();
        let (team, x) = (Team::new(&half, &Device::cpu()), f64::from(world.rank() % 2 + 1));
        // ⎡ x 2 ⎤  in rows that count from 1, and of which the first is unsorted and has a repeat
        // ⎣ 3 . ⎦
        let (columns, values) =
            if team.rank() == 0 { (vec![2, 1, 2], vec![1.5, x, 0.5]) } else { (vec![1], vec![3.0]) };
        let offsets = vec![1, 1 + columns.len() as i32];
        let band = Csr::new_on(&Device::cpu(), (1, 2), IndexBase::One, offsets, columns, values).unwrap();
        let a = Distributed::new(&team, &band).unwrap();
        let c = product(&a, &a).run().unwrap();
        assert_eq!((c.local_offsets(), c.local_columns()), (&[0, 2][..], &[0, 1][..]));
        assert_eq!(c.local_values(), [[x * x + 6.0, 2.0 * x], [3.0 * x, 6.0]][team.rank()]);
    });
}

#[test]
fn triplets_from_all_ranks_are_added_in_order_and_transposed() {
    on_ranks(&RANK_COUNTS, |world| {
        let (team, random) = (Team::new(world, &Device::cpu()), &mut Rng::with_seed(2));
        let all: Vec<(usize, usize, f32)> =
            (0..12_000).map(|_| (random.usize(..90), random.usize(..40), value(random))).collect();
        let own = all.chunks(all.len() / team.size()).nth(team.rank()).unwrap();
        let (rows, columns, values): (Vec<_>, Vec<_>, Vec<_>) =
            own.iter().map(|&(i, j, x)| (i as i64, j as i64, x)).collect();
        let a =
            Distributed::from_triplets(&team, (100, 40), Triplets { rows: &rows, columns: &columns, values: &values })
                .unwrap();
        let expected = Matrix::from_triplets(100, 40, all.iter().copied());
        assert_same(&a, &expected, "triplets");
        assert!(a.local_values().len() < a.entries() / team.size() * 5 / 4);
        assert_same(&a.transpose().unwrap(), &expected.apply(Op::Transpose), "transpose");
    });
}

#[test]
fn balancing_gives_each_rank_the_same_work_to_within_a_row() {
    on_ranks(&RANK_COUNTS, |world| {
        let (team, random) = (Team::new(world, &Device::cpu()), &mut Rng::with_seed(3));
        let whole_a = matrix::<f64>(random, (400, 400), 5, 255);
        let lengths =
            (0..400).flat_map(|row| (0..if row < 40 { 100 } else { 1 }).map(move |column| (row, column, 1.0)));
        let whole_b = Matrix::from_triplets(400, 100, lengths);
        let a = cut(&team, &whole_a, &vec![0; team.size() - 1]);
        let a = a.redistribute(a.balanced_rows(&evenly(&team, &whole_b)).unwrap()).unwrap();
        assert_same(&a, &whole_a, "balanced");

        let work = |row: usize| 1 + whole_a.rows[row].keys().map(|&k| 1 + whole_b.rows[k].len()).sum::<usize>();
        let (own, fair) = (a.local_rows().map(work).sum::<usize>(), (0..400).map(work).sum::<usize>() / team.size());
        assert!(own.abs_diff(fair) <= (0..400).map(work).max().unwrap(), "{own} of {fair}");
    });
}
