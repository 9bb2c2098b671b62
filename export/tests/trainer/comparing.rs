//! `compare` in the grid world.

use clap::Parser;
use evaps_core::error::Result;
use evaps_train::compare::{self, Entrant, RateSearch, Trial};
use evaps_train::run::{Run, Stage};

use crate::bench::{Bench, TINY, checkpoint, same, text};

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    args: compare::Args,
}

fn compare(bench: &mut Bench, flags: &str) -> Result<()> {
    let (out, runs) = (bench.path("out"), bench.path("runs"));
    let folders = ["compare", "--out", text(&out), "--runs", text(&runs), "--preset", TINY];
    let flags =
        "--device cpu --pictures 20 --per-bucket 1 --batch 8".split(' ').chain(flags.split(' '));
    compare::compare(&Flags::parse_from(folders.into_iter().chain(flags)).args, &mut bench.dataset)
}

#[test]
fn a_comparison_goes_on_from_its_result_files_alone() {
    let mut bench = Bench::new(24);
    compare(&mut bench, "--samples 128 --seeds 1 --method lgrl,sed,evaps").unwrap();
    let (out, runs) = (bench.path("out"), bench.path("runs"));
    let first = Trial::load_all(&out).unwrap();
    let entrants = [Entrant::Lgrl, Entrant::Sed, Entrant::Evaps, Entrant::EvapsO, Entrant::EvapsS];
    assert_eq!(Vec::from_iter(first.iter().map(|trial| trial.entrant)), entrants);
    assert_eq!([&first[0].samples, &first[1].samples], [&[128][..], &[96, 32]]);
    assert!(RateSearch::load_all(&out).unwrap().iter().all(|search| search.losses.len() == 3));
    for counts in first.iter().flat_map(|trial| trial.orders.as_flattened()) {
        let [exact, semantic, general] = counts.hits;
        assert!(counts.hits.iter().all(|hits| hits.is_sorted()));
        assert!(
            (0..20).all(|top| [exact[top], general[top], semantic[top], counts.tasks].is_sorted())
        );
    }

    let [whole, unaligned, blind] = ["", "-without-alignment", "-without-observations"]
        .map(|name| Run::open(&runs.join(format!("evaps-1{name}"))).unwrap());
    for ablated in [&unaligned, &blind] {
        let same =
            |stage| same(&checkpoint(&whole, stage).latest, &checkpoint(ablated, stage).latest);
        assert!(same(Stage::Synthesizer) && !same(Stage::Repair));
    }

    std::fs::remove_dir_all(&runs).unwrap();
    compare(&mut bench, "--samples 128 --seeds 2 --method lgrl").unwrap();
    let trained = Vec::from_iter(runs.read_dir().unwrap().map(|run| run.unwrap().file_name()));
    assert_eq!(trained, ["lgrl-2"]);
    let both = Trial::load_all(&out).unwrap();
    assert!(both[0] == first[0] && both[1].curve != both[0].curve);
    let read = |name: &str| std::fs::read_to_string(out.join(name)).unwrap();
    assert!(
        read("README.md").contains("tiny.toml` | 2 | 128 |")
            && read("README.md").contains("| EVAPS+S | 7+ |")
    );
    assert!(read("top-k.svg").contains("Verified order") && read("learning.svg").contains("SED"));

    for other in ["--samples 160", "--samples 128 --mirrored"] {
        let refused = compare(&mut bench, &format!("{other} --method lgrl")).unwrap_err();
        assert!(refused.message.contains("lgrl-1.json was made with other flags"), "{refused}");
    }
    compare(&mut bench, "--samples 128 --seeds 1 --method transformer").unwrap();
    std::fs::remove_dir_all(&out).unwrap();
    let refused = compare(&mut bench, "--samples 64 --method transformer").unwrap_err();
    assert!(refused.message.contains("holds a run with other settings"), "{refused}");
}
