//! Moving the robot, which needs the config's `allow_motion`.

use evaps_core::error::{Error, Result};
use evaps_robot::executor::{self, Velocity};
use evaps_robot::sensing::SkillName;

use super::{Kept, Run, RunState, Service, Version, wait};

impl Service {
    /// A stick's position, in metres and radians a second. It holds for a quarter of a second, and
    /// during a run it takes over. This returns at once.
    pub fn drive(&self, client: &str, linear: f32, angular: f32) -> Result<()> {
        if !(linear.is_finite() && angular.is_finite()) {
            self.release(client);
            return Err(Error::bad_input("a speed must be a finite number"));
        }
        let context = self.context();
        context.driving.steer(&context, client, Velocity::new(linear, angular))
    }

    /// Lets go of the stick, if this client holds it.
    pub fn release(&self, client: &str) {
        self.context().driving.release(client);
    }

    /// Makes one of the domain's calls. An open demonstration records it.
    pub fn call(&self, name: &str) -> Result<()> {
        wait(|done| self.teaching.read().call(name, done))
    }

    /// Starts the skill's approved version.
    pub fn run(&self, skill: &SkillName) -> Result<Run> {
        self.run_then(skill, drop)
    }

    /// As [`Self::run`], and tells `done` how a run that began has ended.
    pub fn run_then(
        &self,
        skill: &SkillName,
        done: impl FnOnce(Run) + Send + 'static,
    ) -> Result<Run> {
        let context = self.context();
        context.config.check_motion()?;
        let Version { number: version, text, .. } = context.store.approved(skill)?;
        let parsed = self.parse_skill(&text).and_then(|it| executor::check(&it).map(|()| it));
        let parsed =
            parsed.map_err(|error| error.at(format_args!("version {version} of {skill}")))?;
        if let Some(open) = self.teaching.read().open() {
            let refusal =
                format!("a demonstration of {} is open; end or discard it first", open.skill);
            return Err(Error::busy(refusal));
        }
        let (state, warnings) = (RunState::Running, Vec::new());
        let run = Run { skill: skill.clone(), version, line: None, state, warnings };
        context.driving.run(&context, run.clone(), parsed, done).map(|()| run)
    }

    /// The run under way, or else the last.
    pub fn latest_run(&self) -> Option<Run> {
        self.context().driving.latest_run()
    }

    /// Ties the run under way to its watcher: it pauses whenever this has not been called for a
    /// quarter of a second, and fails a second later. This returns at once.
    pub fn keep_run_alive(&self) {
        self.context().driving.keep_run_alive();
    }

    /// The same for the call under way, which cannot pause and so is cancelled after that second.
    pub fn keep_call_alive(&self) {
        self.context().driving.keep_call_alive();
    }

    /// Stops a run, a call or the stick, and says whether there was one. This returns at once.
    pub fn stop(&self) -> bool {
        self.context().driving.stop()
    }

    /// Makes the correction the next example of its skill, which is then learned again.
    pub fn keep_correction(&self) -> Result<Kept> {
        let context = self.context();
        context.driving.keep_correction(&context)
    }

    pub fn discard_correction(&self) -> Result<()> {
        self.context().driving.discard_correction();
        Ok(())
    }
}
