//! An integer result is exact, or an error that says where it would not be.

use crate::support::{arrays, matrix, message, targets};
use rowfold::raw::{DeviceAllocator, IntegerType};
use rowfold::{Csr, Semiring, product, sum};

const LIMIT: f64 = (1_u64 << 53) as f64;

#[test]
fn an_entry_is_exact_up_to_the_limit_and_refused_beyond() {
    for target in targets() {
        let square = |x| {
            let a = matrix(&target.device, 2, &[&[], &[(1, x)]]);
            product(&a, &a).run_exact()
        };
        assert_eq!(arrays(&square(94_906_265.0).unwrap()).2[0] as i64, 94_906_265_i64.pow(2));
        assert!(message(square(94_906_267.0)).starts_with("the result at row 1, column 1 (counted from 0) has"));
    }
}

#[test]
fn terms_that_cancel_count_by_their_magnitudes() {
    for target in targets() {
        let a = matrix(&target.device, 2, &[&[(0, LIMIT / 2.0), (1, -LIMIT / 2.0)]]);
        let ones = matrix(&target.device, 1, &[&[(0, 1.0)], &[(0, 1.0)]]);
        assert!(message(product(&a, &ones).run_exact()).contains("exact only below"));
        assert!(message(sum(&a, &a).scale(1.0, -1.0).run_exact()).contains("exact only below"));
        assert_eq!(arrays(&product(&a, &ones).semiring(Semiring::MinPlus).run_exact().unwrap()).2, [1.0 - LIMIT / 2.0]);
    }
}

#[test]
fn repeats_that_may_cancel_by_rounding_are_refused_even_where_only_zero_matters() {
    for target in targets() {
        let one = matrix(&target.device, 1, &[&[(0, 1.0)]]);
        let reach = |row| product(&matrix(&target.device, 1, &[row]), &one).semiring(Semiring::OrAnd).run_exact();
        assert!(message(reach(&[(0, LIMIT), (0, 1.0), (0, -LIMIT)])).contains("exact only below"));
        assert_eq!(arrays(&reach(&[(0, 4.0 * LIMIT)]).unwrap()).2, [1.0]);
    }
}

#[test]
fn the_least_and_the_greatest_of_many_entries_must_fit_the_type() {
    const LEN: usize = 700;
    for target in targets() {
        for (name, extreme, fits) in
            [("int8", 127, true), ("int8", 128, false), ("int8", -128, true), ("uint16", -1, false)]
        {
            let mut values = vec![3.0; LEN];
            values[LEN - 2] = extreme.into();
            let row = Csr::<f64>::new((1, LEN), vec![0, LEN as i32], (0..LEN as i32).collect(), values).unwrap();
            let row = row.into_device(&target.device).unwrap();
            let operation = sum(&row, &row).scale(1.0, 0.0).erase().unwrap();
            let outcome = operation.run_exact(name.parse::<IntegerType>().unwrap(), &mut DeviceAllocator);
            let refusal =
                format!("the result at row 0, column 698 is {extreme}, which {name} cannot hold; convert the operands");
            assert_eq!(outcome.err().map(|error| error.to_string()), (!fits).then_some(refusal));
        }
    }
}
