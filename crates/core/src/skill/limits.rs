//! The numbers that are part of a skill's meaning, whether evaps runs it or an export does.

/// Metres and degrees a second, for a skill that names none.
pub const DEFAULT_SPEED: f32 = 0.2;
pub const DEFAULT_TURN_SPEED: f32 = 45.0;
/// Metres that a motion may go in search of its condition, unless the config says otherwise.
pub const LONGEST_SEARCH: f32 = 30.0;
/// Radians that a turn may go in search of its condition: two whole turns, as `newly` may need.
pub const LONGEST_TURN: f32 = 2.0 * std::f32::consts::TAU;
/// Seconds for which a wait's condition must have been false, so that a flicker moves nothing.
pub const ALL_CLEAR: f32 = 0.4;
/// Seconds for which the robot stands and waits for what is unknown.
pub const PATIENCE: f32 = 1.0;
/// Seconds for which a loop may turn without moving.
pub const IDLE_LIMIT: f32 = 60.0;
