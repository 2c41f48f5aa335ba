//! What the ranks send each other.

use crate::launch::{RANK_COUNTS, on_ranks};
use crate::samples::evenly;
use rowfold::reference::Matrix;
use rowfold::{Csr, Device};
use rowfold_mpi::{Distributed, Team, product, sum};

fn sent_during<R>(team: &Team, work: impl FnOnce() -> R) -> (u64, R) {
    let (before, outcome) = (team.sent_bytes(), work());
    (team.sent_bytes() - before, outcome)
}

#[test]
fn a_tridiagonal_product_sends_each_neighbour_one_row_and_a_refill_its_values() {
    on_ranks(&RANK_COUNTS, |world| {
        let team = Team::new(world, &Device::cpu());
        let places = (0..1000usize).flat_map(|i| (i.saturating_sub(1)..1000.min(i + 2)).map(move |j| (i, j, 1.0)));
        let a = evenly(&team, &Matrix::from_triplets(1000, 1000, places));
        let neighbours = u64::from(team.rank() > 0) + u64::from(team.rank() + 1 < team.size());
        let (request, length, columns, values) = (16, 8, 3 * 8, 3 * 8);

        let (sent, (mut plan, mut c)) = sent_during(&team, || product(&a, &a).plan().unwrap());
        assert_eq!(sent, neighbours * (request + length + columns + values));
        assert_eq!(sent_during(&team, || product(&a, &a).top_k(1).run().unwrap()).0, sent);
        assert_eq!(sent_during(&team, || plan.refill(&mut c, product(&a, &a)).unwrap()).0, neighbours * values);
        assert_eq!(sent_during(&team, || sum(&a, &c).run().unwrap()).0, 0);
    });
}

#[test]
#[ignore = "needs 10 GB of memory"]
fn a_row_of_more_than_two_gigabytes_is_fetched() {
    on_ranks(&[2], |world| {
        let (team, len) = (Team::new(world, &Device::cpu()), (1 << 28) + 1000);
        let value = |column: i32| (column % 1021) as f32;
        // Rank 0 has B's only row, and rank 1 has A's.
        let band = |owner: usize, len: i32| {
            let (rows, own) = if team.rank() == owner { (1, len) } else { (0, 0) };
            let (offsets, values) = ([0, own][..=rows].to_vec(), (0..own).map(|column| value(column + 2)).collect());
            let band = Csr::<f32>::new((rows, len as usize), offsets, (0..own).collect(), values).unwrap();
            Distributed::new(&team, &band).unwrap()
        };
        let (a, b) = (band(1, 1), band(0, len));
        let (sent, c) = sent_during(&team, || product(&a, &b).run().unwrap());
        assert_eq!((sent, c.entries()), ([8 + 12 * len as u64, 16][team.rank()], len as usize));
        let mut entries = c.local_columns().iter().zip(c.local_values()).zip(0..);
        assert!(entries.all(|((&column, &x), place)| column == i64::from(place) && x == 2.0 * value(place + 2)));
    });
}
