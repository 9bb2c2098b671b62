//! Training in the grid world, which is not Doom.

use evaps_core::domain::Domain;
use evaps_core::example::Engine;
use evaps_core::synthesis::Settings;
use evaps_core::world::Pictures;
use evaps_neural::model::{Bundle, Networks};
use evaps_train::dataset::{Index, Split};
use evaps_train::export::cpu_runtime;
use evaps_train::generate::generate;
use evaps_train::run::Stage;

use crate::bench::{Bench, TINY, checkpoint, same, text};

const STAGES: [Stage; 2] = [Stage::Synthesizer, Stage::Repair];

/// How many test tasks the networks alone solve in 100 actions.
fn solved(bench: &mut Bench, bundle: &str) -> usize {
    let bundle = Bundle::load(&bench.path(bundle), &cpu_runtime().unwrap()).unwrap();
    let mut pipeline =
        evaps_neural::pipeline(bench.dataset.domain().clone(), Some(Box::new(bundle)));
    let mut settings = Settings { engine: Engine::Evaps, budget: 100, ..Settings::default() };
    (settings.networks.beam, settings.networks.wide_beam, settings.networks.max_candidates) =
        (5, 5, 5);
    (settings.networks.repair_rounds, settings.networks.repair_width) = (1, 2);
    let tasks = bench.dataset.tasks(Split::Test);
    let solved = tasks.iter().filter(|entry| {
        let examples = bench.dataset.examples(entry, Pictures::Context).unwrap();
        let found =
            pipeline.synthesize(&examples, &settings, Some(bench.dataset.world()), &|| false);
        found.unwrap().programs[0].verified
    });
    solved.count()
}

fn export(bench: &Bench, name: &str) -> String {
    let (bundle, output) =
        (format!("{name}-bundle"), bench.export(name, &format!("{name}-bundle")));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    bundle
}

#[test]
fn a_trained_bundle_solves_tasks_that_an_untrained_one_cannot() {
    let mut bench = Bench::new(240);
    bench
        .train("untrained", &["--preset", TINY, "--samples", "0", "0", "--only", "synthesizer"])
        .unwrap();
    let run = bench.train("trained", &["--preset", TINY]).unwrap();
    for stage in STAGES {
        let progress = checkpoint(&run, stage).progress;
        assert!(
            progress.best().unwrap().loss < 0.75 * progress.validations[0].loss,
            "{progress:?}"
        );
    }
    let repair = checkpoint(&run, Stage::Repair).progress.validations.pop().unwrap().others;
    for head in ["edits", "choice"] {
        assert_ne!(repair[&format!("{head}, no pictures")], repair[head]);
    }

    let [before, after] = ["untrained", "trained"].map(|name| {
        let bundle = export(&bench, name);
        solved(&mut bench, &bundle)
    });
    assert!(after >= before + 4, "{before} solved before training, and {after} after");
}

#[test]
fn more_scenes_are_rendered_while_both_networks_train() {
    let mut bench = Bench::new(36);
    let flags = ["--preset", TINY, "--samples", "640", "12", "--loaders", "2"];
    let scenes = ["--scenes", "40", "--steps-per-scene", "60"];
    let run = bench.train("explored", &[&flags[..], &scenes].concat()).unwrap();
    let progress = checkpoint(&run, Stage::Synthesizer).progress;
    assert!(progress.best().unwrap().loss < 0.8 * progress.validations[0].loss, "{progress:?}");
    assert!(checkpoint(&run, Stage::Repair).progress.samples >= 12);
    // The data set's own scenes end at 23.
    let cached = bench.dataset.world().memo().paths(Split::Train).unwrap();
    assert!(cached.iter().filter(|(seed, ..)| *seed == 24).count() > 5);
}

#[test]
fn a_bundle_gains_a_perception_network_that_learns_the_percepts() {
    let mut bench = Bench::new(12);
    bench
        .train("blind", &["--preset", TINY, "--samples", "0", "0", "--only", "synthesizer"])
        .unwrap();
    let blind = bench.path(&export(&bench, "blind"));
    let run = bench.train("seeing", &["--from", text(&blind), "--only", "perception"]).unwrap();
    let progress = checkpoint(&run, Stage::Perception).progress;
    assert!(progress.best().unwrap().loss < 0.8 * progress.validations[0].loss, "{progress:?}");
    assert!(bench.path(&export(&bench, "seeing")).join("perception.onnx").exists());
}

#[test]
fn a_look_ahead_learns_what_the_actions_do_and_the_bundle_hands_it_to_the_search() {
    let mut bench = Bench::with_map(12, true);
    bench.train("run", &["--preset", TINY, "--samples", "0", "--only", "synthesizer"]).unwrap();
    let run = bench.train("run", &["--only", "look-ahead"]).unwrap();
    let best = checkpoint(&run, Stage::LookAhead).progress.best().unwrap().others.clone();
    for part in ["percepts", "deviations"] {
        assert!(best[part] < 0.9 * best[&format!("{part}, no input")], "{best:?}");
    }
    let folder = bench.path(&export(&bench, "run"));
    let mut bundle = Bundle::load(&folder, &cpu_runtime().unwrap()).unwrap();
    let network = bundle.take_look_ahead().unwrap().for_domain(bench.dataset.domain()).unwrap();
    // The numbers are the angle, what is carried, x and y.
    let usual = |action: usize, number: usize| network.typical().changes[action][number].usual;
    assert_eq!(
        [usual(0, 2), usual(0, 3), usual(1, 0), usual(2, 0)].map(f64::round),
        [1.0, 0.0, 90.0, -90.0]
    );

    let flags = ["--from", text(&folder), "--without", "frames", "--only", "look-ahead"];
    let blind = checkpoint(&bench.train("blind", &flags).unwrap(), Stage::LookAhead).progress;
    let (first, last) = (&blind.validations[0].others, &blind.best().unwrap().others);
    assert!(first["percepts"] > best["percepts, no map"], "it began from weights that saw maps");
    assert!(last["percepts"] == last["percepts, no map"] && last["percepts"] < first["percepts"]);
    let refusal = bench.export("blind", "blind-bundle").stderr;
    assert!(String::from_utf8_lossy(&refusal).contains("trained without frames"));
}

#[test]
fn a_resumed_run_ends_with_the_weights_of_an_unbroken_one() {
    let mut bench = Bench::new(36);
    // The number of loaders changes no batch either.
    let flags = ["--preset", TINY, "--samples", "384", "36", "--loaders", "2"];
    let whole = bench.train("whole", &flags).unwrap();
    bench
        .train("broken", &["--preset", TINY, "--samples", "352", "0", "--only", "synthesizer"])
        .unwrap();
    bench.train("broken", &["--samples", "384", "12"]).unwrap();
    let resumed = bench.train("broken", &["--samples", "384", "36"]).unwrap();
    for stage in STAGES {
        let [whole, resumed] = [&whole, &resumed].map(|run| checkpoint(run, stage));
        assert!(same(&whole.latest, &resumed.latest), "{stage:?}");
    }
    let flags = ["--preset", TINY, "--seed", "2", "--samples", "384", "0", "--only", "synthesizer"];
    let reseeded = bench.train("reseeded", &flags).unwrap();
    let [whole, reseeded] = [&whole, &reseeded].map(|run| checkpoint(run, Stage::Synthesizer));
    assert!(!same(&whole.latest, &reseeded.latest));
}

#[test]
fn a_run_goes_on_from_a_bundle_and_repair_must_follow_its_synthesizer() {
    let mut bench = Bench::new(36);
    let plain = bench.preset("plain", &[("appraisal = 16\n", "")]);
    let first = bench.train("first", &["--preset", text(&plain), "--samples", "96", "12"]).unwrap();
    let bundle = bench.path(&export(&bench, "first"));
    let flags = [
        "--from",
        text(&bundle),
        "--preset",
        TINY,
        "--only",
        "synthesizer",
        "--samples",
        "320",
        "0",
    ];
    let second = bench.train("second", &flags).unwrap();
    let [first, second] = [&first, &second].map(|run| checkpoint(run, Stage::Synthesizer).progress);
    assert!((second.validations[0].loss - first.best().unwrap().loss).abs() < 0.02);
    assert!(second.best_samples() > 0);

    let refused = bench.export("second", "second-bundle");
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("train --only repair"));
    bench.train("second", &["--only", "repair", "--samples", "0", "12"]).unwrap();
    let has_head = |bundle: &std::path::Path| bundle.join("appraisal.onnx").exists();
    assert!(!has_head(&bundle) && has_head(&bench.path(&export(&bench, "second"))));
}

#[test]
fn wrong_settings_and_damaged_files_are_named() {
    let mut bench = Bench::new(12);
    let run = bench
        .train("run", &["--preset", TINY, "--only", "synthesizer", "--minutes", "0.001", "0"])
        .unwrap();
    assert!(checkpoint(&run, Stage::Synthesizer).progress.seconds >= 0.06);
    std::fs::write(run.path(Stage::Synthesizer), b"cut off").unwrap();
    let odd = bench.preset("odd", &[("batch = 32", "batch = 0")]);
    let narrow = bench.preset("narrow", &[("trace_width = 8", "trace_width = 0")]);
    let short = bench.path("short.toml");
    let whole = std::fs::read_to_string(TINY).unwrap();
    std::fs::write(&short, whole.split("[baselines").next().unwrap()).unwrap();
    let cases: [(&str, &[&str], &str); 14] = [
        ("run", &["--method", "lgrl"], "those of evaps"),
        (
            "new",
            &["--preset", text(&narrow)],
            "baselines.inferred_trace.shape.trace_width: give a size",
        ),
        ("new", &["--preset", text(&short), "--method", "SED"], "`baselines` that sed needs"),
        (
            "lgrl",
            &["--preset", TINY, "--method", "lgrl", "--only", "repair"],
            "has no repair stage",
        ),
        ("run", &[], "synthesizer.safetensors is damaged"),
        ("run", &["--without", "frames"], "began with other inputs"),
        ("new", &["--without", "repair"], "--without: give `frames`"),
        ("run", &["--seed", "7"], "another preset or seed"),
        ("blind", &["--preset", TINY, "--only", "look-ahead"], "needs `map_bounds`"),
        ("new", &["--preset", "gpu"], "there is no preset"),
        ("new", &["--preset", text(&odd)], "odd.toml: schedule: give a `batch`"),
        ("new", &["--alike", "Demon,Imp"], "--alike"),
        ("new", &["--from", "nowhere"], "nowhere/manifest.json"),
        ("new", &["--preset", TINY, "--only", "repair"], "train the synthesizer first"),
    ];
    for (name, flags, wanted) in cases {
        let error = bench.train(name, flags).err().unwrap();
        assert!(error.message.contains(wanted), "{flags:?}: {error}");
    }
}

#[test]
fn a_data_set_goes_on_only_under_the_domain_that_it_began_with() {
    let bench = Bench::new(6);
    let again = |(old, new): (&str, &str)| {
        let Index { domain, recipe, .. } = Index::load(&bench.path("data")).unwrap();
        let edited = Domain::parse(&domain.source.replace(old, new)).unwrap();
        generate(&bench.path("data"), edited.into(), recipe, Vec::new()).map(drop)
    };
    assert_eq!(again(("max_actions = 8", "max_actions = 8 # A remark.")), Ok(()));
    for edit in ["max_actions = 9", "max_actions = 8\nmap_bounds = { x = [0, 1], y = [0, 1] }"] {
        let refusal = again(("max_actions = 8", edit)).unwrap_err();
        assert!(refusal.message.contains("differs from this one"), "{refusal}");
    }
}
