//! The fuzz targets, briefly: each on its seeds, and on seeded damage to them.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// Damaged inputs for each target. `EVAPS_FUZZ_ROUNDS` asks for more.
const ROUNDS: u64 = 400;
const EDGES: [&[u8]; 10] = [
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\0\0\xc0\x7f",
    b"-1",
    b"1e999",
    b"nan",
    b"\"",
    b"\xc3\xa9",
    b"\n\t",
];

fn damage(seeds: &[Vec<u8>], rng: &mut Xoshiro256PlusPlus) -> Vec<u8> {
    let mut bytes = seeds.choose(rng).unwrap().clone();
    for _ in 0..rng.random_range(1..=3) {
        let start = rng.random_range(0..=bytes.len());
        let (donor, edge) = (seeds.choose(rng).unwrap(), *EDGES.choose(rng).unwrap());
        let gift = &donor[rng.random_range(0..donor.len())..];
        let (removed, added) = match rng.random_range(0..6) {
            0 => (1, vec![rng.random()]),
            1 => (edge.len(), edge.to_vec()),
            2 => (0, edge.to_vec()),
            3 => (rng.random_range(1..16), Vec::new()),
            4 => (0, gift[..gift.len().min(rng.random_range(1..32))].to_vec()),
            _ => (bytes.len(), Vec::new()),
        };
        bytes.splice(start..bytes.len().min(start + removed), added);
    }
    bytes
}

#[test]
fn every_parser_takes_its_seeds_and_survives_damage_to_them() {
    let rounds =
        std::env::var("EVAPS_FUZZ_ROUNDS").map_or(ROUNDS, |rounds| rounds.parse().unwrap());
    let only = std::env::var("EVAPS_FUZZ_TARGET").unwrap_or_default();
    let targets =
        Vec::from_iter(evaps_fuzzing::TARGETS.iter().filter(|it| it.0.starts_with(&only)));
    assert!(!targets.is_empty(), "no target is named {only}");
    for (name, check, seeds) in targets {
        assert!(evaps_testkit::checkout().join(format!("fuzz/fuzz_targets/{name}.rs")).is_file());
        let seeds = seeds();
        for (index, seed) in seeds.iter().enumerate() {
            assert_eq!(check(seed), Ok(()), "seed {index} of {name}");
        }
        let accepted = (0..rounds).filter(|round| {
            let bytes = damage(&seeds, &mut Xoshiro256PlusPlus::seed_from_u64(*round));
            let survived = std::panic::catch_unwind(|| evaps_fuzzing::check(name, &bytes));
            survived.unwrap_or_else(|_| panic!("{name} fails on b\"{}\"", bytes.escape_ascii()))
        });
        assert!((1..rounds).contains(&(accepted.count() as u64)), "{name} takes all or nothing");
    }
}
