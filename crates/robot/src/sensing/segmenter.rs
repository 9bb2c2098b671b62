//! Cutting a stream of velocities into steps.
//!
//! Progress is counted in steps of the action under way. A step begins at each whole number, and
//! counts once it is half done. A rest keeps the progress, and another action drops it.

use std::time::Duration;

use evaps_core::domain::Action;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cut {
    /// A step may be beginning: what is seen now is what it was taken under.
    Begin,
    /// The step that last began is half done.
    Count(Action),
}

#[derive(Clone, Copy)]
struct Command {
    action: Action,
    steps_a_second: f64,
    until: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Due,
    Begun,
    Counted,
}

#[derive(Clone, Copy)]
struct Step {
    action: Action,
    progress: f64,
    stage: Stage,
}

#[derive(Default)]
pub(super) struct Segmenter {
    now: Duration,
    command: Option<Command>,
    step: Option<Step>,
}

impl Segmenter {
    /// The command from `now` on. Take every cut up to `now` first.
    pub(super) fn command(
        &mut self,
        now: Duration,
        motion: Option<(Action, f64)>,
        timeout: Duration,
    ) {
        self.now = now;
        let Some((action, steps_a_second)) = motion else {
            self.command = None;
            return;
        };
        let until = now.saturating_add(timeout);
        let resumed = self.command.replace(Command { action, steps_a_second, until }).is_none();
        match &mut self.step {
            // What made the driver go on is what is seen now, not what was seen before the rest.
            Some(step) if step.action == action && resumed && step.stage == Stage::Begun => {
                step.stage = Stage::Due;
            }
            Some(step) if step.action == action => {}
            step => *step = Some(Step { action, progress: 0.0, stage: Stage::Due }),
        }
    }

    /// Forgets all progress, but not a command that is still in force.
    pub(super) fn restart(&mut self, now: Duration) {
        let command = self.command.filter(|command| command.until > now);
        let step =
            command.map(|Command { action, .. }| Step { action, progress: 0.0, stage: Stage::Due });
        *self = Self { now, command, step };
    }

    /// The next cut that is no later than `limit`, with its time.
    pub(super) fn next_cut(&mut self, limit: Duration) -> Option<(Duration, Cut)> {
        while let (Some(command), Some(step)) = (self.command, &mut self.step) {
            let (goal, stage, cut) = match step.stage {
                Stage::Due => (0.0, Stage::Begun, Cut::Begin),
                Stage::Begun => (0.5, Stage::Counted, Cut::Count(step.action)),
                Stage::Counted => (1.0, Stage::Begun, Cut::Begin),
            };
            let horizon = limit.min(command.until).max(self.now);
            let reach = (horizon - self.now).as_secs_f64() * command.steps_a_second;
            let to_go = (goal - step.progress).max(0.0);
            if to_go <= reach {
                self.now += Duration::from_secs_f64(to_go / command.steps_a_second);
                step.progress =
                    if step.stage == Stage::Counted { 0.0 } else { step.progress + to_go };
                step.stage = stage;
                return Some((self.now, cut));
            }
            step.progress += reach;
            self.now = horizon;
            if limit <= command.until {
                return None;
            }
            self.command = None;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each command is (milliseconds, action, steps a second), with 0 steps a second for a stop.
    /// Returns each counted step's action, and when it began.
    fn steps(commands: &[(u64, u8, f64)], timeout: u64) -> Vec<(u8, u128)> {
        let (mut segmenter, mut began, mut steps) =
            (Segmenter::default(), Duration::ZERO, Vec::new());
        for &(time, action, rate) in commands {
            let now = Duration::from_millis(time);
            while let Some((time, cut)) = segmenter.next_cut(now) {
                match cut {
                    Cut::Begin => began = time,
                    Cut::Count(action) => steps.push((action.0, (began.as_micros() + 500) / 1000)),
                }
            }
            let motion = (rate > 0.0).then_some((Action(action), rate));
            segmenter.command(now, motion, Duration::from_millis(timeout));
        }
        steps
    }

    #[test]
    fn a_run_is_rounded_to_whole_steps() {
        assert_eq!(steps(&[(0, 0, 1.0), (2400, 0, 0.0)], u64::MAX), [(0, 0), (0, 1000)]);
        assert_eq!(steps(&[(0, 0, 1.0), (2600, 0, 0.0)], u64::MAX), [(0, 0), (0, 1000), (0, 2000)]);
    }

    #[test]
    fn distance_counts_and_not_time_or_the_rate_of_messages() {
        let slowly: Vec<_> = (0..=40).map(|tick| (tick * 100, 0, 0.5)).collect();
        assert_eq!(steps(&slowly, 500), [(0, 0), (0, 2000)]);
    }

    #[test]
    fn a_brief_correction_makes_no_step() {
        let commands = [(0, 0, 1.0), (1000, 1, 1.0), (1200, 0, 1.0), (2200, 0, 0.0)];
        assert_eq!(steps(&commands, u64::MAX), [(0, 0), (0, 1200)]);
    }

    #[test]
    fn taps_add_up_and_a_command_times_out() {
        let taps = [(0, 0, 1.0), (2000, 0, 1.0), (4000, 0, 1.0), (9000, 0, 0.0)];
        assert_eq!(steps(&taps, 300), [(0, 2000)]);
    }
}
