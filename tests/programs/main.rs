//! Programs from demonstrations, what they leave open, and their exports and reports.

mod export;
mod export_skills;
mod fixtures;
mod look_ahead;
mod networks;
mod outcomes;
mod perceive;
mod questions;
mod report;
mod search;
mod tasks;
mod tolerate;
