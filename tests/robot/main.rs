//! A real robot: its sensors, its recordings, ROS 2, teaching and running.

mod bag_formats;
mod bags;
mod base;
mod cable;
mod calls;
mod distances;
mod doom;
mod driving;
mod faces;
mod init;
mod lockstep;
mod network;
mod recorder;
mod recordings;
mod ros;
mod rover;
mod rules_guide;
mod running;
mod running_skills;
mod sensors;
mod servers;
mod teaching;
mod teaching_calls;
