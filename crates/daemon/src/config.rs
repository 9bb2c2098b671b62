//! The daemon's config file. `config/evaps.toml` describes every key.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::example::{Engine, TaskOptions};
use evaps_core::skill::Setup;
use evaps_core::synthesis::Settings;
use evaps_core::text::{self, Version};
use evaps_host::files;
use evaps_neural::model::Choice;
use evaps_neural::runtime::RuntimeOptions;
use evaps_robot::bus::{Key, RobotName, WORLD_TIMEOUT, ZenohSettings, ros};
use evaps_robot::sensing::SkillName;
use evaps_vision::privacy::PrivacyOptions;
use serde::Deserialize;

use super::teaching::Keys;

const FORMAT: u32 = 1;
const DAY_MS: u64 = 24 * 60 * 60 * 1000;

/// A checked config, with its paths counted from its own folder.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    format: u32,
    pub robot: RobotName,
    /// A shipped name or a path; see [`Self::load_domain`].
    #[serde(default = "default_domain")]
    pub domain: String,
    #[serde(default = "default_state_dir")]
    pub state_dir: PathBuf,
    pub world: Option<Key>,
    #[serde(default = "default_world_timeout_ms")]
    pub world_timeout_ms: u64,
    /// Whether the page and the `run` key may move the robot.
    #[serde(default)]
    pub allow_motion: bool,
    /// The skill whose approved version's conditions are published as `Bool` topics.
    pub publish_conditions: Option<SkillName>,
    /// A bundle's folder.
    pub models: Option<PathBuf>,
    #[serde(default)]
    pub zenoh: ZenohSettings,
    #[serde(default)]
    pub inference: RuntimeOptions,
    #[serde(default)]
    pub privacy: PrivacyOptions,
    pub ros: Option<ros::Settings>,
    /// The robot's topics and mountings, where they are not to be found by listening.
    #[serde(default)]
    pub sensing: Setup,
    #[serde(default)]
    pub motion: evaps_robot::executor::Settings,
    #[serde(default)]
    pub keys: Keys,
    #[serde(default)]
    pub synthesis: Defaults,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub fleet: Fleet,
    #[serde(default)]
    pub metrics: Metrics,
    #[serde(default)]
    pub web: crate::web::Settings,
    #[serde(skip)]
    folder: PathBuf,
}

/// `[synthesis]`: what a task gets where it says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Defaults {
    pub engine: Engine,
    pub top: usize,
    pub budget: u64,
    pub deadline_ms: u64,
    pub tolerate: usize,
}

/// `[limits]`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub message_mib: u64,
    /// Besides the one that is running.
    pub queued_jobs: u64,
    pub budget: u64,
    pub deadline_ms: u64,
    pub store_mib: u64,
}

/// `[fleet]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fleet {
    /// The daemon that gets this one's jobs first.
    pub offload_to: Option<RobotName>,
    /// Whether to take the jobs of other daemons.
    pub assist: bool,
    /// The worlds that those jobs may move, besides `world`.
    pub worlds: Vec<Key>,
}

/// `[metrics]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Metrics {
    pub listen: Option<SocketAddr>,
}

fn default_domain() -> String {
    Domain::DEFAULT.to_owned()
}

fn default_state_dir() -> PathBuf {
    "state".into()
}

fn default_world_timeout_ms() -> u64 {
    WORLD_TIMEOUT.as_millis() as u64
}

impl Default for Defaults {
    fn default() -> Self {
        let Settings { engine, top, budget, tolerate, .. } = Settings::default();
        // zenoh clients give up at 10 s.
        Self { engine, top, budget, tolerate, deadline_ms: 8000 }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_mib: 64,
            queued_jobs: 16,
            budget: 1_000_000,
            deadline_ms: 3_600_000,
            store_mib: 1024,
        }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let folder = path.parent().unwrap_or(Path::new(""));
        Self::parse(&files::read_text(path)?, folder).map_err(|error| error.at(path.display()))
    }

    /// Reads the text of a config that lies in `folder`.
    pub fn parse(source: &str, folder: &Path) -> Result<Self> {
        // A newer format's unknown keys are not the writer's mistake.
        if let Ok(Version { format }) = text::from_toml(source) {
            text::check_format("config", format, FORMAT)?;
        }
        let mut config: Self = text::from_toml(source)?;
        config.anchor(folder);
        config.check()?;
        Ok(config)
    }

    pub fn load_domain(&self) -> Result<Domain> {
        files::load_domain_from(&self.folder, &self.domain).map_err(|error| error.at("domain"))
    }

    /// The bundle for `domain`, which only the engine `evaps` cannot do without.
    pub fn find_bundle(&self, domain: &Domain) -> Result<Option<Choice>> {
        match Choice::find(self.models.as_deref(), domain).map_err(|error| error.at("models"))? {
            None if self.synthesis.engine == Engine::Evaps => Err(Error::bad_input(format!(
                "synthesis.engine: `evaps` needs a bundle for the domain {:?}; name one in `models`",
                domain.name
            ))),
            choice => Ok(choice),
        }
    }

    pub(crate) fn check_motion(&self) -> Result<()> {
        let refusal = "this daemon may not move the robot; set `allow_motion = true` in its config";
        if self.allow_motion { Ok(()) } else { Err(Error::bad_input(refusal)) }
    }

    pub fn world_timeout(&self) -> Duration {
        Duration::from_millis(self.world_timeout_ms)
    }

    /// Puts back what a running daemon cannot change, and names the keys that differed.
    pub(super) fn keep_fixed(&mut self, running: &Self) -> Vec<&'static str> {
        fn keep<T: Clone + PartialEq>(new: &mut T, running: &T) -> bool {
            std::mem::replace(new, running.clone()) != *running
        }
        let differed = [
            ("robot", keep(&mut self.robot, &running.robot)),
            ("state_dir", keep(&mut self.state_dir, &running.state_dir)),
            ("zenoh", keep(&mut self.zenoh, &running.zenoh)),
            ("metrics", keep(&mut self.metrics, &running.metrics)),
            ("web", keep(&mut self.web, &running.web)),
        ];
        differed.into_iter().filter_map(|(key, differed)| differed.then_some(key)).collect()
    }

    fn anchor(&mut self, folder: &Path) {
        let optional = [&mut self.models, &mut self.inference.library, &mut self.privacy.model];
        for path in optional.into_iter().flatten().chain([&mut self.state_dir]) {
            *path = folder.join(&path);
        }
        self.zenoh.anchor(folder);
        self.web.anchor(folder);
        self.folder = folder.to_owned();
    }

    fn check(&self) -> Result<()> {
        self.zenoh.check()?;
        self.web.check()?;
        self.inference.check().map_err(|error| error.at("inference"))?;
        self.privacy.check().map_err(|error| error.at("privacy"))?;
        self.ros.iter().try_for_each(ros::Settings::check)?;
        self.motion.check()?;
        self.keys.check(&self.robot)?;
        let ranges = [
            ("world_timeout_ms", self.world_timeout_ms, 1, DAY_MS),
            ("limits.message_mib", self.limits.message_mib, 1, files::MAX_FILE_BYTES >> 20),
            ("limits.queued_jobs", self.limits.queued_jobs, 0, 1000),
            ("limits.deadline_ms", self.limits.deadline_ms, 1, DAY_MS),
            ("limits.store_mib", self.limits.store_mib, 1, 1 << 30),
            ("synthesis.deadline_ms", self.synthesis.deadline_ms, 1, self.limits.deadline_ms),
            ("synthesis.budget", self.synthesis.budget, 0, self.limits.budget),
        ];
        for (key, value, low, high) in ranges {
            if !(low..=high).contains(&value) {
                return Err(Error::bad_input(format!("`{key}` is {value}; give {low} to {high}")));
            }
        }
        self.synthesis.options().check().map_err(|error| error.at("synthesis"))?;
        if self.fleet.offload_to.as_ref() == Some(&self.robot) {
            return Err(Error::bad_input("fleet.offload_to: name another robot than this one"));
        }
        if !self.fleet.assist && !self.fleet.worlds.is_empty() {
            return Err(Error::bad_input("fleet.worlds: it counts only with `assist = true`"));
        }
        Ok(())
    }
}

impl Defaults {
    pub fn options(&self) -> TaskOptions {
        TaskOptions {
            top: Some(self.top),
            budget: Some(self.budget),
            deadline_ms: Some(self.deadline_ms),
            engine: Some(self.engine),
            tolerate: Some(self.tolerate),
            ..TaskOptions::default()
        }
    }
}

impl Limits {
    pub fn message_bytes(&self) -> usize {
        (self.message_mib << 20) as usize
    }

    pub fn store_bytes(&self) -> u64 {
        self.store_mib << 20
    }

    pub fn check_message(&self, bytes: usize) -> Result<()> {
        if bytes <= self.message_bytes() {
            return Ok(());
        }
        Err(Error::too_large(format!(
            "a message of {bytes} bytes is over the limit of {} MiB; send less, or raise \
             `limits.message_mib`",
            self.message_mib
        )))
    }

    pub fn check_options(&self, options: &TaskOptions) -> Result<()> {
        let asked = [
            ("budget", options.budget, self.budget),
            ("deadline_ms", options.deadline_ms, self.deadline_ms),
        ];
        for (key, value, limit) in asked {
            if let Some(value) = value.filter(|value| *value > limit) {
                return Err(Error::too_large(format!(
                    "{key}: {value} is over the limit of {limit}; ask for less, or raise `limits.{key}`"
                )));
            }
        }
        options.check()
    }
}
