//! A fault on one rank is the same error on all, and the team works on.

use crate::allocator::refusing;
use crate::launch::{RANK_COUNTS, on_ranks};
use crate::samples::{assert_same, cut, evenly, matrix};
use fastrand::Rng;
use rowfold::{Csr, Device, Triplets, reference};
use rowfold_mpi::{Distributed, ErrorKind, Result, Team, product, sum};

#[track_caller]
fn assert_refused<V>(outcome: Result<V>, message: &str) {
    let error = outcome.err().expect(message);
    assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::Argument, message));
}

#[test]
fn arguments_that_are_wrong_on_one_rank_are_refused_on_all() {
    on_ranks(&RANK_COUNTS[1..], |world| {
        let (team, random) = (Team::new(world, &Device::cpu()), &mut Rng::with_seed(1));
        let is_culprit = team.rank() == 1;
        let (whole, wide) = (matrix::<f64>(random, (9, 9), 3, 2), evenly(&team, &matrix(random, (9, 12), 3, 2)));
        let (a, twin) = (evenly(&team, &whole), evenly(&team, &whole));

        let band = Csr::<f64>::from_triplets((1, 4 + usize::from(is_culprit)), &[], &[], &[]).unwrap();
        assert_refused(Distributed::new(&team, &band), "rank 0's band has 4 columns, but rank 1's has 5");
        let malformed = Csr::<f64>::new((1, 2), vec![0, 1], vec![if is_culprit { 2 } else { 1 }], vec![1.0]);
        let message = "rank 1: the matrix: row 0 stores column 2, but there are 2 columns, numbered from 0";
        assert_refused(team.agree(malformed), message);
        let triplets = Triplets { rows: &[if is_culprit { -1 } else { 0 }], columns: &[0], values: &[1.0] };
        let message = "rank 1: triplet 0 is at (-1, 0), outside the 2×2 matrix";
        assert_refused(Distributed::from_triplets(&team, (2, 2), triplets), message);
        assert_refused(
            a.redistribute(usize::from(is_culprit)),
            "the ranks ask for 1 rows in all, but the matrix has 9",
        );

        let message = "A is 9×12 and B is 9×9, but a product needs as many columns on the left as rows on the right";
        assert_refused(product(&wide, &a).run(), message);
        assert_refused(wide.balanced_rows(&a), message);
        assert_refused(sum(&a, &wide).count(), "A is 9×9 and B is 9×12, but a sum needs equal shapes");
        let message = "rank 1: the formula, or an operand's shape or split, is not that of rank 0";
        assert_refused(product(&a, if is_culprit { &wide } else { &a }).run(), message);
        let lopsided = cut(&team, &whole, &vec![0; team.size() - 1]);
        assert_refused(product(&a, if is_culprit { &lopsided } else { &a }).run(), message);
        let foreign = evenly(&Team::new(world, &Device::cpu()), &whole);
        assert_refused(product(&a, &foreign).run(), "the operands belong to different teams");
        let message = "a threshold or top-k depends on the values, so it cannot be planned";
        assert_refused(product(&a, &a).top_k(2).plan(), message);

        let (mut plan, mut c) = product(&a, &a).plan().unwrap();
        let message = "rank 1: B is not the matrix that was planned; change that one's values, or make a new plan";
        assert_refused(plan.refill(&mut c, product(&a, if is_culprit { &twin } else { &a })), message);
        assert_refused(plan.refill(&mut c, sum(&a, &a)), "the plan is for a product, not a sum");
        assert_refused(plan.refill(&mut c, product(&a, &a).plus(1.0, &a)), "the plan was made without D");
        assert_refused(
            plan.refill(&mut c, product(&a, &a).above(0.0)),
            "the plan was made without a threshold or top-k",
        );
        let mut other = product(&a, &a).run().unwrap();
        assert_refused(plan.refill(&mut other, product(&a, &a)), "C is not the matrix that came with the plan");
        plan.refill(&mut c, product(&a, &a)).unwrap();
        assert_same(&c, &reference::product(1.0, &whole, &whole, None), "after the errors");
    });
}

#[test]
fn each_allocation_may_fail_on_one_rank() {
    on_ranks(&RANK_COUNTS, |world| {
        let (team, random) = (Team::new(world, &Device::cpu_with_threads(1).unwrap()), &mut Rng::with_seed(2));
        let (whole, culprit) = (matrix::<f64>(random, (3000, 3000), 5, 4), team.size() - 1);
        let (a, d) = (evenly(&team, &whole), cut(&team, &whole, &vec![100; culprit]));
        let work = || product(&a.redistribute(a.balanced_rows(&a)?)?, &a).plus(1.0, &d).plan();
        for number in 1.. {
            match refusing(if team.rank() == culprit { number } else { 0 }, work) {
                Err(error) => {
                    assert_eq!(
                        (error.kind(), error.rank()),
                        (ErrorKind::OutOfMemory, (culprit > 0).then_some(culprit))
                    );
                    assert_eq!(team.broadcast(0, error.to_string().into()), error.to_string().as_bytes());
                }
                Ok((_, c)) => {
                    assert!(number > 10, "only {number} allocations were tried");
                    return assert_same(&c, &reference::product(1.0, &whole, &whole, Some((1.0, &whole))), "at last");
                }
            }
        }
    });
}
