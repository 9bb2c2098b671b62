//! Timed syntheses, and their sum.

use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::domain::Domain;
use evaps_core::dsl::Program;
use evaps_core::example::{Demonstration, Example};
use evaps_core::synthesis::traces::Judge;
use evaps_core::synthesis::{Pipeline, Settings, Synthesis};

use crate::lesson::Lesson;

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// This thread's time on a core, which other work on the machine does not lengthen.
fn cpu_time() -> Duration {
    // Yielding brings the kernel's count up to date.
    std::thread::yield_now();
    let counts = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    Duration::from_nanos(counts.split(' ').next().unwrap().parse().unwrap())
}

/// The product's pipeline with no networks, and the time that it took.
pub fn learn(
    domain: &Arc<Domain>,
    shown: &[Demonstration],
    tolerate: usize,
) -> (Synthesis, Duration) {
    let examples: Vec<Example> = shown.iter().cloned().map(Example::Demonstration).collect();
    let settings = Settings { tolerate, ..Settings::default() };
    let (began, spent) = (Instant::now(), cpu_time());
    let expired = || began.elapsed() >= TIME_LIMIT && cpu_time() - spent >= TIME_LIMIT;
    let result =
        Pipeline::new(domain.clone(), None).synthesize(&examples, &settings, None, &expired);
    (result.unwrap(), cpu_time() - spent)
}

#[derive(Default)]
pub struct Tally {
    steps: f64,
    /// Verified, or fitting all that was not set aside.
    fitting: usize,
    learned: usize,
    /// The lessons that show every branch, and those of them that were learned.
    complete: [usize; 2],
    /// The misses in which the true program would have ranked first, had the search found it.
    overlooked: usize,
    times: Vec<Duration>,
}

impl Tally {
    pub const HEADER: &str = "\
        | Task | Programs | Mean steps | Fits | Learned | With every branch shown | Overlooked | Median | Slowest |\n\
        | --- | --- | --- | --- | --- | --- | --- | --- | --- |";

    pub fn measure(domain: &Arc<Domain>, lessons: &[Lesson], tolerate: usize, tell: bool) -> Self {
        let mut tally = Self::default();
        for lesson in lessons {
            let (result, time) = learn(domain, &lesson.shown, tolerate);
            let best = result.programs.first().filter(|best| best.is_accepted());
            let is_learned = best.is_some_and(|best| lesson.is_learned_by(&best.program));
            tally.steps += lesson.mean_steps();
            tally.fitting += usize::from(best.is_some() && time <= TIME_LIMIT);
            tally.learned += usize::from(is_learned);
            if lesson.shows_every_branch() {
                tally.complete =
                    [tally.complete[0] + 1, tally.complete[1] + usize::from(is_learned)];
            }
            let shown = Vec::from_iter(&lesson.shown);
            let judge = Judge::new(domain, &shown, tolerate);
            let judged = |program: &Program| judge.judge(program.clone(), &mut 0).ok();
            let score = |program| judged(program).map_or(f64::MIN, |judged| judged.score);
            let found = best.map_or(f64::MIN, |best| score(&best.program));
            tally.overlooked += usize::from(!is_learned && score(&lesson.truth) > found + 1e-6);
            tally.times.push(time);
            if tell && !is_learned {
                eprintln!("--- missed in {time:.1?}");
                for program in [&lesson.truth].into_iter().chain(best.map(|best| &best.program)) {
                    let (score, aside) = (score(program), judged(program).map(|one| one.set_aside));
                    eprintln!(
                        "score {score:.1}, set aside {aside:?}\n{}",
                        program.indented(domain)
                    );
                }
            }
        }
        tally.times.sort_unstable();
        tally
    }

    pub fn row(&self, name: &str) -> String {
        let count = self.times.len();
        let percent = |part: usize| 100.0 * part as f64 / count as f64;
        format!(
            "| {name} | {count} | {:.1} | {:.1}% | {:.1}% | {} of {} | {} | {:.0} ms | {:.1} s |",
            self.steps / count as f64,
            percent(self.fitting),
            percent(self.learned),
            self.complete[1],
            self.complete[0],
            self.overlooked,
            self.times[count / 2].as_secs_f64() * 1e3,
            self.times[count - 1].as_secs_f64(),
        )
    }
}
