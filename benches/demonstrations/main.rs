//! How often demonstrations teach the program that was meant. docs/listing-results.md has
//! the method.

mod attempt;
mod lesson;
mod suggestions;

use std::sync::Arc;

use clap::{Parser, ValueEnum};
use evaps_core::domain::Domain;
use evaps_robot::bus::{self, RemoteWorld};
use evaps_testkit::doom;
use evaps_testkit::grid::{self, Grid};
use evaps_testkit::teacher::{self, Teacher};
use evaps_vision::privacy::Gate;
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use self::attempt::Tally;
use self::lesson::{Course, Lesson};

#[derive(Parser)]
struct Args {
    /// What to measure [default: all]
    parts: Vec<Part>,
    #[arg(long, default_value_t = 200)]
    programs: usize,
    /// The published figures are those of the default. Tune on others
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Print each program that was not learned, and what was found instead
    #[arg(long)]
    misses: bool,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// With suggested demonstrations against random ones
    Doom,
    Grid,
    Examples,
    Steps,
    Tolerate,
}

impl Args {
    fn wants(&self, part: Part) -> bool {
        self.parts.is_empty() || self.parts.contains(&part)
    }
}

fn main() {
    let args = Args::parse();
    println!("{}", Tally::HEADER);
    on_grid(&args);
    if args.wants(Part::Doom) {
        in_doom(&args);
    }
}

fn on_grid(args: &Args) {
    let (domain, mut teacher) = (Arc::new(grid::domain()), Teacher::new(Grid::default()));
    let course = Course::grid();
    let lessons = course.draw(&mut teacher, args.programs, args.seed);
    let measure = |name, lessons: &[Lesson], tolerate| {
        println!("{}", Tally::measure(&domain, lessons, tolerate, args.misses).row(name));
    };
    let rng = || ChaCha8Rng::seed_from_u64(u64::from(args.seed) + (1 << 32));
    if args.wants(Part::Grid) {
        measure("grid, 10 demonstrations", &lessons, 0);
    }
    if args.wants(Part::Examples) {
        let mut rng = rng();
        let extend = |lesson: &Lesson| {
            let more = course.demonstrations(&mut teacher, &lesson.truth, &mut rng).take(90);
            Lesson { shown: lesson.shown.iter().cloned().chain(more).collect(), ..lesson.clone() }
        };
        measure("ten times the examples", &lessons.iter().map(extend).collect::<Vec<_>>(), 0);
    }
    if args.wants(Part::Steps) {
        let mut teacher = Teacher::new(Grid::scaled(Course::LONG));
        let long = Course::long_grid(&lessons).draw(&mut teacher, args.programs, args.seed);
        measure("ten times the steps", &long, 0);
    }
    if args.wants(Part::Tolerate) {
        let mut rng = rng();
        let flip = |lesson: &Lesson| {
            let mut flipped = lesson.clone();
            if let Some(&(example, step, percept)) = lesson.decisive_readings().choose(&mut rng) {
                teacher::flip(&mut flipped.shown[example], step, percept);
            }
            flipped
        };
        let flipped: Vec<Lesson> = lessons.iter().map(flip).collect();
        measure("one reading flipped, tolerate 1", &flipped, 1);
    }
}

fn in_doom(args: &Args) {
    let simulator = doom::Doom::start().expect("ViZDoom is needed; run `make build`");
    let domain = Arc::new(Domain::shipped("vizdoom").unwrap());
    let session = bus::connect(std::slice::from_ref(&simulator.endpoint)).unwrap();
    let world = RemoteWorld::new(&session, doom::KEY, domain.clone(), Gate::dropping()).unwrap();
    let (course, mut teacher) = (Course::doom(&domain), Teacher::new(world));
    let lessons = course.draw(&mut teacher, args.programs, args.seed);
    let tally = Tally::measure(&domain, &lessons, 0, args.misses);
    println!("{}", tally.row("ViZDoom, 25 demonstrations"));

    let mut rng = ChaCha8Rng::seed_from_u64(args.seed.into());
    suggestions::compare(&domain, &lessons, |truth| {
        let (code, scenes) = (truth.compile(), course.scenes(2 * u64::from(args.seed), &mut rng));
        let run = |scene| teacher.demonstrate(&code, scene, domain.max_actions);
        scenes.into_iter().filter_map(run).collect()
    });
}
