//! Each kernel over 5,000 rows, beside its scalar twin.

// The kernels are private to the engine, and depend on nothing else in it.
#[path = "../engine/src/kernels/mod.rs"]
#[allow(unused)]
mod kernels;

use std::hint::black_box;

use criterion::Criterion;
use kernels::{Ask, Bits, Isa, Room, Shares};

const ROWS: usize = 5056;

fn twins(criterion: &mut Criterion, name: &str, mut kernel: impl FnMut(Isa)) {
    let mut group = criterion.benchmark_group(name);
    for (twin, isa) in [("scalar", Isa::Scalar), ("vector", Isa::default())] {
        group.bench_function(twin, |bencher| bencher.iter(|| kernel(black_box(isa))));
    }
}

fn column<T>(modulus: usize, convert: impl Fn(usize) -> T) -> Vec<T> {
    (0..ROWS).map(|row| convert(row * 7919 % modulus)).collect()
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    let (all, mut flags) = (Bits::of(ROWS, 0..ROWS), Bits::none(ROWS));
    let [free, other] = [32_000, 64_000].map(|most| column(most, |free| free as f32));
    let percent = [32_000.0, 64_000.0].map(|most| vec![100.0 / most; ROWS]);
    let (both, percent) = ([&free[..], &other[..]], [&percent[0][..], &percent[1][..]]);
    let room = Room { free: both, scored_free: both, percent, ceiling: &[] };
    let mut narrow = Shares::new(ROWS, false);
    for row in 0..ROWS {
        narrow.resize(percent, row);
        narrow.refresh(row, percent.map(|column| column[row]), [both.map(|column| column[row]); 2], 0.0);
    }
    // No sweep can be faster than reading its columns, which for the usual ask have as many bytes as these two.
    criterion.bench_function("read_columns", |bencher| {
        let read = |column: &[f32]| {
            Isa::default().vectorize(
                #[inline(always)]
                || column.iter().fold(0, |any, it| any | it.to_bits()),
            )
        };
        bencher.iter(|| black_box(both).map(read));
    });
    let (needed, shares) = ([250.0, 500.0], [0.5; 2]);
    let ask = Ask {
        exact: [[250, 500]; 2],
        needed,
        amounts: needed,
        scored_amounts: needed,
        shares,
        fit_weight: 1.0,
        imbalance: 0.5,
        balance_weight: 1.0,
        packs: false,
        scores_change: false,
        needs_others: false,
    };
    let (mut scores, mut maxima) = (vec![0; ROWS], vec![0; kernels::maxima_len(ROWS)]);
    twins(criterion, "bound_scores", |isa| {
        kernels::bound_scores(isa, room, &ask, all.clone().words_mut(), flags.words_mut(), &mut scores);
    });
    twins(criterion, "usual_scores", |isa| {
        narrow.bound_scores(isa, room, &ask, [all.clone().words_mut(), flags.words_mut()], &mut scores);
    });
    twins(criterion, "rows_below", |isa| {
        kernels::rows_below(isa, &free, 250.0, all.clone().words_mut(), flags.words_mut());
    });

    let scores = column(199, |score| score as u16);
    kernels::block_maxima(Isa::Scalar, &scores, all.words(), &mut maxima);
    twins(criterion, "block_maxima", |isa| kernels::block_maxima(isa, &scores, all.words(), &mut maxima));
    twins(criterion, "leader", |isa| _ = black_box(kernels::leader(isa, &scores, all.words(), &mut maxima, None)));
    twins(criterion, "rows_scoring", |isa| {
        kernels::rows_scoring(isa, &scores, all.words(), &maxima, 198, flags.words_mut());
    });
    criterion.final_summary();
}
