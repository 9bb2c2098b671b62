//! Learning a skill in the background, when its examples have changed.

use std::sync::Arc;
use std::time::Instant;

use evaps_core::error::Result;
use evaps_core::example::TaskOptions;
use evaps_robot::sensing::SkillName;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::service::Learning;
use crate::{Answer, Context};

/// No client waits for the answer, so it may take longer than a query.
const DEADLINE_MS: u64 = 60_000;

/// Each skill's latest attempt, while it goes on or if it failed.
#[derive(Default)]
pub(crate) struct Attempts(Mutex<Vec<Attempt>>);

struct Attempt {
    skill: SkillName,
    job: Value,
    began: Instant,
    error: Option<String>,
}

impl Attempts {
    /// An attempt that is under way has old examples, and is called off.
    pub fn start(self: &Arc<Self>, context: &Context, skill: &SkillName) {
        self.forget(context, skill);
        let job = json!(format!("learn-{:016x}", rand::random::<u64>()));
        let attempt =
            Attempt { skill: skill.clone(), job: job.clone(), began: Instant::now(), error: None };
        self.0.lock().push(attempt);
        let (defaults, limits) = (context.config.synthesis, context.config.limits);
        let deadline_ms = Some(defaults.deadline_ms.max(DEADLINE_MS).min(limits.deadline_ms));
        let (attempts, options) =
            (self.clone(), TaskOptions { deadline_ms, ..TaskOptions::default() });
        context.jobs.submit_skill(skill.clone(), Some(job.clone()), options, move |outcome| {
            attempts.finish(&job, outcome);
        });
    }

    pub fn forget(&self, context: &Context, skill: &SkillName) {
        let old: Vec<_> = self.0.lock().extract_if(.., |attempt| attempt.skill == *skill).collect();
        old.iter().for_each(|attempt| _ = context.jobs.cancel(Some(&attempt.job)));
    }

    fn finish(&self, job: &Value, outcome: Result<Answer>) {
        let error = match outcome {
            Ok(Answer { skill_version: Some(_), .. }) => None,
            Ok(answer) => Some(answer.not_stored.unwrap_or_else(|| {
                "no program was found for these examples; remove any that went wrong".to_owned()
            })),
            Err(error) => Some(error.message),
        };
        self.0.lock().retain_mut(|attempt| {
            if attempt.job == *job {
                attempt.error.clone_from(&error);
            }
            attempt.job != *job || error.is_some()
        });
    }

    pub fn all(&self) -> Vec<Learning> {
        let told = |Attempt { skill, began, error, .. }: &Attempt| Learning {
            skill: skill.clone(),
            elapsed: began.elapsed(),
            error: error.clone(),
        };
        self.0.lock().iter().map(told).collect()
    }
}
